//! An apply looks again at what its plan assumed of the live objects.

use serde_json::{Value, json};

use super::APP;
use crate::harness::{SETTINGS, Space, assert_has, chart, message, until_eq};

const SECRET: &str = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {owner: of-{{ .Release.Name }}-only}\n";

fn patient(mut spec: Value) -> Value {
    spec["retry"] = json!({"interval": "1h"});
    spec
}

#[test]
fn of_two_releases_that_wait_with_the_same_object_the_second_is_refused() {
    let space = Space::new("same-object");
    for name in ["one", "other"] {
        space.apply(&Space::release_manifest(name, chart(SECRET, patient(json!({})))));
    }
    let id = space.pending("release/other");
    space.approve("release/one");
    space.furrow(&["approve", "other", "--plan", &id]).ok();
    assert_has(
        message(&space.wait_for("release/other", "ApplyFailed")),
        "Secret/db has become the release same-object/one's since the plan. Nothing was changed",
    );
    assert_eq!(space.secret("db")["owner"], "of-one-only");
}

#[test]
fn an_object_that_is_taken_while_a_hook_runs_is_neither_overwritten_nor_uninstalled() {
    let space = Space::new("taken-meanwhile");
    // No pod runs here, so the hook lasts until the test says that it has succeeded.
    let hook = "---\napiVersion: v1\nkind: Pod\nmetadata: {name: slow, annotations: {helm.sh/hook: pre-install}}\n\
                spec: {restartPolicy: Never, containers: [{name: a, image: example.com/a}]}\n";
    let spec = patient(json!({"approval": "Auto", "onDelete": "Destroy"}));
    space.release(chart(&[SETTINGS, SECRET, hook].concat(), spec));
    until_eq(|| space.get("pod", "slow").is_null(), false);
    space.apply(&Space::release_manifest("one", chart(SECRET, json!({"approval": "Auto"}))));
    space.ready("release/one");
    let done = r#"{"status": {"phase": "Succeeded"}}"#;
    space
        .kubectl(&["patch", "pod", "slow", "--subresource=status", "--type=merge", "-p", done])
        .ok();
    assert_has(
        message(&space.wait_for(APP, "ApplyFailed")),
        "Secret/db has become the release taken-meanwhile/one's",
    );
    assert_has(
        &space.furrow(&["diff", "app", "--run", "1"]).ok(),
        "+ Secret/db (create) [not done]",
    );

    space.furrow(&["sync", "app"]).ok();
    assert_has(
        message(&space.wait_for(APP, "PlanFailed")),
        "Secret/db exists, and is of the release taken-meanwhile/one",
    );
    space.kubectl(&["delete", "release", "app"]).ok();
    assert_eq!(space.secret("db")["owner"], "of-one-only");
    assert!(space.setting().is_null());
}

#[test]
fn an_edit_that_the_apply_would_undo_unseen_stops_it_and_any_other_does_not() {
    let space = Space::new("edited-meanwhile");
    let templates =
        [SETTINGS, "  other: same\n{{ if not .Values.less }}", SECRET, "{{ end }}"].concat();
    space.release(chart(&templates, patient(json!({}))));
    space.approve(APP);
    space.edit(APP, json!({"values": {"v": "second", "less": true}}));
    for (kind, name, edit, why) in [
        (
            "configmap",
            "app",
            json!({"data": {"other": "by hand"}}),
            "ConfigMap/app has changed since the plan, in data.other",
        ),
        (
            "secret",
            "db",
            json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}}),
            "Secret/db is now to be kept",
        ),
    ] {
        let id = space.pending(APP);
        space.patch(kind, name, edit);
        space.furrow(&["approve", "app", "--plan", &id]).ok();
        assert_has(message(&space.wait_for(APP, "ApplyFailed")), why);
        assert_eq!(space.setting(), "first");
        space.sync(APP);
    }
    space.pending(APP);
    space.patch("configmap", "app", json!({"data": {"added": "by another"}}));
    space.approve(APP);
    assert_eq!(
        space.get("configmap", "app")["data"],
        json!({"v": "second", "other": "same", "added": "by another"})
    );
}
