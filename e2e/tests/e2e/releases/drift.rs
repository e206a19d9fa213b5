use serde_json::json;

use super::{APP, HOOK, IDLE};
use crate::harness::{SETTINGS, Space, assert_has, chart, chart_folder, message};

#[test]
fn drift_is_reported_or_repaired_with_no_new_revision_and_an_upgrade_by_hand_is_undone() {
    let (space, templates) = (Space::new("chart-drift"), [SETTINGS, IDLE, HOOK].concat());
    space.release(chart(&templates, json!({"approval": "Auto", "drift": "Report"})));
    space.ready_after(APP, 1);
    space.kubectl(&["label", "deployment", "web", "added=by-another"]).ok();
    assert_has(&space.sync(APP), "No drift");

    space.kubectl(&["set", "image", "deployment/web", "web=example.com/web:edited"]).ok();
    space.kubectl(&["delete", "configmap", "app"]).ok();
    assert_has(&space.sync(APP), "Drift found (1 to create, 1 to update)");
    assert_has(
        &space.furrow(&["diff", "app"]).ok(),
        r#"containers[web].image = "example.com/web:edited" -> "example.com/web:1""#,
    );
    space.edit(APP, json!({"drift": "Repair"}));
    space.ready_after(APP, 2);
    assert_eq!((space.setting(), space.revisions().len()), (json!("first"), 1));

    let folder = chart_folder("drift", &templates);
    space.helm(&["upgrade", "app", folder.to_str().unwrap(), "--set", "v=by-hand"]).ok();
    space.sync(APP);
    space.ready_after(APP, 3);
    assert_eq!((space.setting(), space.revisions().len()), (json!("first"), 3));
    assert_eq!(space.runs(APP).pop().unwrap()["spec"]["plan"]["drift"], true);

    space.furrow(&["suspend", "app"]).ok();
    space.helm(&["rollback", "app", "2"]).ok();
    assert_eq!(space.setting(), "by-hand");
    assert_eq!(space.helm(&["list", "-o", "json"]).json()[0]["revision"], "4");
}

#[test]
fn an_ignored_field_is_left_alone_by_a_check_a_repair_and_an_upgrade() {
    let space = Space::new("ignored-field");
    let last = "  text: >\n    one\n      indented\n";
    let ignore = json!([{"kind": "Deployment", "fields": ["spec.replicas"]}]);
    space.release(chart(
        &[SETTINGS, last, IDLE, HOOK].concat(),
        json!({"ignore": ignore, "wait": false}),
    ));
    space.approve(APP);
    space.ready(APP);
    space.kubectl(&["scale", "deployment", "web", "--replicas=5"]).ok();
    assert_has(&space.sync(APP), "No drift");

    space.patch("deployment", "web", json!({"spec": {"minReadySeconds": 9}}));
    space.sync(APP);
    space.approve(APP);
    space.edit(APP, json!({"values": {"tag": 2}}));
    assert_eq!(space.planned().len(), 4);
    space.approve(APP);
    space.ready_after(APP, 3);
    let spec = &space.get("deployment", "web")["spec"];
    assert_eq!([&spec["replicas"], &spec["minReadySeconds"]], [5, 1]);
    assert_eq!(spec["template"]["spec"]["containers"][0]["image"], "example.com/web:2");
    assert_eq!(space.get("configmap", "app")["data"]["text"], "one\n  indented\n");

    space.edit(APP, json!({"ignore": null}));
    assert_has(&space.planned().join("\n"), "~ spec.replicas = 5 -> 0");
}

#[test]
fn a_repair_that_is_not_ready_stays_pending_until_it_is() {
    let space = Space::new("unready-repair");
    let templates = IDLE.replace("replicas: 0", "replicas: 1");
    space.release(chart(
        &templates,
        json!({"approval": "Auto", "wait": false, "retry": {"interval": "1h"}}),
    ));
    space.ready_after(APP, 1);
    space.kubectl(&["delete", "deployment", "web"]).ok();
    space.edit(APP, json!({"wait": true, "timeout": "1s"}));
    assert_has(message(&space.wait_for(APP, "RolloutFailed")), "Deployment/web: 0 of 1 ready");
    space.edit(APP, json!({"approval": "Manual"}));
    assert_has(&space.planned()[0], "its last rollout did not succeed");
}
