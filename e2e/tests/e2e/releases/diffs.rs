use serde_json::{Value, json};

use super::{APP, HOOK, HOOK_RUNS, IDLE};
use crate::harness::{CHART, Repository, SETTINGS, Space, assert_has, chart, message};

#[test]
fn one_of_200_values_shows_as_one_field_and_no_change_makes_no_run_revision_or_hook() {
    let space = Space::new("one-field");
    let many = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: many}\ndata: {{ toJson .Values.many }}\n";
    let values: Value = (0..200).map(|n| (format!("k{n}"), json!(format!("v{n}")))).collect();
    space.release(chart(&[many, IDLE, HOOK].concat(), json!({"values": {"many": values}})));
    space.approve(APP);
    let status = space.ready(APP)["status"].clone();
    assert_eq!(status["helm"], json!({"revision": 1, "status": "deployed", "chart": "app-1.0.0"}));
    let hook = || space.get("configmap", "hook")["metadata"]["uid"].clone();
    let first = hook();

    space.sync(APP);
    space.edit(APP, json!({"values": {"unused": 1}}));
    space.ready(APP);
    assert_eq!((space.runs(APP).len(), space.revisions().len(), hook()), (1, 1, first.clone()));

    space.edit(APP, json!({"values": {"many": {"k77": "changed"}}}));
    assert_eq!(
        space.planned(),
        [
            "~ ConfigMap/many (update)",
            r#"~ data.k77 = "v77" -> "changed""#,
            HOOK_RUNS,
            "1 to update, 1 hook to run"
        ]
    );
    space.approve(APP);
    space.ready_after(APP, 2);
    assert_eq!(space.revisions(), ["superseded", "deployed"]);
    assert_ne!(hook(), first);
    assert_eq!(space.runs(APP)[1]["spec"]["subject"]["kind"], "Release");
}

#[test]
fn an_edit_of_a_template_or_a_subchart_shows_with_no_new_version() {
    let space = Space::new("edited-chart");
    let named = |name: &str, needs: &str| format!("{}{needs}", CHART.replace("app", name));
    let needs = |name: &str| {
        format!(
            "dependencies: [{{name: {name}, version: 1.0.0, repository: 'file://../{name}'}}]\n"
        )
    };
    let template =
        |name: &str, v: &str| SETTINGS.replace("{{ .Release.Name }}", name).replace("first", v);
    let files = [
        ("app/Chart.yaml", named("app", &needs("shared"))),
        ("app/templates/a.yaml", template("app", "one")),
        ("app/charts/inner/Chart.yaml", named("inner", "")),
        ("app/charts/inner/templates/a.yaml", template("inner", "one")),
        ("shared/Chart.yaml", named("shared", &needs("deep"))),
        ("deep/Chart.yaml", named("deep", "")),
        ("deep/templates/a.yaml", template("deep", "one")),
    ];
    let repository = Repository::new(
        "edited-chart",
        &files.each_ref().map(|(name, text)| (*name, text.as_str())),
    );
    space.release(repository.spec(json!({"path": "app"})));
    for (folder, name) in [("app", "app"), ("app/charts/inner", "inner"), ("deep", "deep")] {
        space.approve(APP);
        space.ready(APP);
        repository.commit(&[(&format!("{folder}/templates/a.yaml"), &template(name, "two"))]);
        assert_eq!(
            space.planned()[..2],
            [&format!("~ ConfigMap/{name} (update)"), r#"~ data.v = "one" -> "two""#]
        );
    }
}

#[test]
fn a_random_value_is_marked_and_neither_voids_an_approval_nor_upgrades_for_ever() {
    let space = Space::new("random-chart");
    let random = r#"  drawn: {{ randAlphaNum 12 }}
  hash: {{ bcrypt (.Values.password | default "a") }}
  at: "{{ now | unixEpoch }}"
  revision: "{{ .Release.Revision }}"
"#;
    space.release(chart(
        &[SETTINGS, random, &HOOK.replace("name: hook", "name: hook-{{ randNumeric 8 }}")].concat(),
        json!({}),
    ));
    let (id, diff) = (space.pending(APP), space.planned().join("\n"));
    assert_has(&diff, "+ data.drawn = (differs in every render)");
    assert_has(&diff, "+ ConfigMap/hook-* (create, a hook for pre-install,pre-upgrade)");
    space.sync(APP);
    assert_eq!(space.approve(APP), id);
    space.ready_after(APP, 1);
    let data = || space.get("configmap", "app")["data"].clone();
    let first = data();

    space.patch("configmap", "app", json!({"data": {"drawn": "edited"}}));
    space.sync(APP);
    space.approve(APP);
    space.ready_after(APP, 2);
    assert_eq!((data(), space.revisions().len()), (first.clone(), 1));

    space.edit(APP, json!({"values": {"password": "b"}}));
    space.approve(APP);
    space.ready_after(APP, 3);
    assert_ne!(data()["hash"], first["hash"]);
    assert_eq!(space.phases(APP), ["Applied"; 3]);
}

#[test]
fn a_chart_that_renders_otherwise_than_was_reviewed_is_not_applied() {
    let space = Space::new("looked-up");
    space.put_config_map("seen", json!({"v": "reviewed"}));
    let template = SETTINGS
        .replace(".Values.v", r#"(lookup "v1" "ConfigMap" .Release.Namespace "seen").data.v"#);
    space.release(chart(&template, json!({"retry": {"interval": "1h"}})));
    let id = space.pending(APP);
    space.put_config_map("seen", json!({"v": "unseen"}));
    space.furrow(&["approve", "app", "--plan", &id]).ok();
    assert_has(message(&space.wait_for(APP, "ApplyFailed")), "ConfigMap/app differs in data.v");
    assert_eq!(space.setting(), Value::Null);
}

#[test]
fn what_the_cluster_would_refuse_or_another_manages_is_in_the_plan() {
    let space = Space::new("refused-plan");
    let kept = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: kept, annotations: {helm.sh/resource-policy: keep}}\n";
    space.put_config_map("app", json!({"v": "by hand"}));
    space.release(chart(&[SETTINGS, IDLE, kept].concat(), json!({})));
    assert_has(
        message(&space.wait_for(APP, "PlanFailed")),
        "ConfigMap/app exists, and is no release's",
    );
    space.edit(APP, json!({"takeOwnership": true}));
    assert_has(
        &space.planned().join("\n"),
        "<- ConfigMap/app (import, takes data.v from the manager kubectl-client-side-apply)",
    );
    space.approve(APP);
    space.ready(APP);

    space.edit(APP, json!({"values": {"label": "other"}}));
    assert_has(
        message(&space.wait_for(APP, "PlanFailed")),
        "Deployment/web would be refused: spec.selector: field is immutable",
    );
    space.edit(APP, chart("{{ fail \"a template's own words\" }}", json!({})));
    assert_has(message(&space.wait_for(APP, "PlanFailed")), "a template's own words");

    space.edit(APP, chart(SETTINGS, json!({"approval": "AutoUnlessDeleting"})));
    assert_eq!(
        space.planned(),
        [". Secret/kept (forget)", "- Deployment/web (delete)", "1 to delete, 1 to forget"]
    );
    space.approve(APP);
    assert!(space.get("deployment", "web").is_null() && !space.get("secret", "kept").is_null());
}
