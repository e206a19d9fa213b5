use serde_json::json;

use super::{APP, HOOK, HOOK_RUNS, IDLE};
use crate::harness::{Run, SETTINGS, Space, assert_has, chart, chart_folder, inline, message};

const TEMPLATES: [&str; 4] = [
    SETTINGS,
    "  drawn: {{ randAlphaNum 12 }}\n{{ if not .Values.less }}  more: here{{ end }}\n",
    IDLE,
    HOOK,
];

/// The release `app` exists, with `v: theirs`.
fn adopt(space: &Space) {
    let versions = || {
        ["configmap/app", "configmap/hook", "deployment/web"].map(|name| {
            space
                .kubectl(&[
                    "get",
                    name,
                    "-o",
                    "jsonpath={.metadata.uid} {.metadata.generation} {.data}",
                ])
                .ok()
        })
    };
    let before = versions();
    space.release(chart(&TEMPLATES.concat(), json!({"values": {"v": "theirs"}})));
    space.ready(APP);
    assert_eq!((space.runs(APP).len(), space.revisions().len(), versions()), (0, 1, before));

    space.edit(APP, json!({"values": {"tag": 2, "less": true}}));
    let expected = [
        "~ ConfigMap/app (update)",
        "~ data.drawn = (sensitive) -> (differs in every render)",
        r#"- data.more = "here""#,
        "~ Deployment/web (update)",
        r#"~ spec.template.spec.containers[web].image = "example.com/web:1" -> "example.com/web:2""#,
        HOOK_RUNS,
        "2 to update, 1 hook to run",
    ];
    assert_eq!(space.planned(), expected);
    space.approve(APP);
    space.ready_after(APP, 1);
    assert!(space.get("configmap", "app")["data"]["more"].is_null());
}

#[test]
fn a_release_of_helms_is_adopted_as_it_is_and_by_one_release_only() {
    let (space, folder) = (Space::new("adopted"), chart_folder("adopted", &TEMPLATES.concat()));
    space.helm(&["install", "app", folder.to_str().unwrap(), "--set", "v=theirs"]).ok();
    adopt(&space);
    space.apply(&Space::release_manifest(
        "second",
        chart(SETTINGS, json!({"releaseName": "app", "approval": "Auto"})),
    ));
    assert_has(message(&space.wait_for("release/second", "StateConflict")), "adopted/release/app");
}

#[test]
fn a_helm_release_resource_is_forgotten_and_then_adopted_as_it_is() {
    let (space, folder) =
        (Space::new("from-provider"), chart_folder("from-provider", &TEMPLATES.concat()));
    let module = format!(
        "resource \"helm_release\" \"app\" {{\n  name = \"app\"\n  namespace = {:?}\n  chart = {folder:?}\n  values = [\"v: theirs\"]\n}}\n",
        space.name
    );
    space.stack("old", inline(&module, json!({"approval": "Auto"})));
    space.ready_after("old", 1);
    space.edit(
        "old",
        inline(
            "removed {\n  from = helm_release.app\n  lifecycle { destroy = false }\n}\n",
            json!({}),
        ),
    );
    space.ready_after("old", 2);
    adopt(&space);
}

#[test]
fn a_release_that_was_applied_under_fluxs_name_is_adopted_and_loses_what_the_chart_drops() {
    let (space, folder) = (Space::new("from-flux"), chart_folder("from-flux", &TEMPLATES.concat()));
    space.helm(&["install", "app", folder.to_str().unwrap(), "--set", "v=theirs"]).ok();
    let rename = json!([{"op": "replace", "path": "/metadata/managedFields/0/manager", "value": "helm-controller"}]);
    space
        .kubectl(&[
            "patch",
            "configmap/app",
            "deployment/web",
            "--type=json",
            "-p",
            &rename.to_string(),
        ])
        .ok();
    adopt(&space);
}

#[test]
fn what_only_a_merge_on_the_clients_side_lets_pass_is_no_drift_and_is_repaired() {
    let space = Space::new("merged");
    let loose =
        "env: [{name: A, value: a}, {name: A, value: a}]\n          stray: 1\n          resources:";
    let (strategy, templates) =
        ("  strategy: {{ toJson .Values.strategy }}\n", IDLE.replace("resources:", loose));
    let templates =
        [&templates, "---\n", &IDLE.replace("{name: web}", "{name: other}"), strategy].concat();
    let (folder, rolling) = (
        chart_folder("merged", &templates),
        json!({"type": "RollingUpdate", "rollingUpdate": {"maxSurge": 2}}),
    );
    let flags = ["--server-side=false", "--set-json", &format!("strategy={rolling}")];
    space.client("helm", &["install", "app", folder.to_str().unwrap()]).args(flags).run().ok();
    space.release(chart(
        &templates,
        json!({"approval": "Auto", "wait": false, "values": {"strategy": rolling}}),
    ));
    space.ready_after(APP, 0);
    space.kubectl(&["delete", "deployment", "web"]).ok();
    space.sync(APP);
    space.ready_after(APP, 1);
    space.edit(APP, json!({"values": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}));
    space.ready_after(APP, 2);
    assert_eq!(space.get("deployment", "other")["spec"]["strategy"], json!({"type": "Recreate"}));
}
