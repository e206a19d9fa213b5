//! The chart's roles for people.

use serde_json::json;

use crate::harness::{ECHO, Pods, assert_has, inline};

#[test]
fn an_approver_only_approves_in_their_own_name_and_a_viewer_sees_no_state() {
    let pods = Pods::shared();
    let space = pods.space("roles");
    let [viewer, approver, editor] =
        ["viewer", "approver", "editor"].map(|name| space.as_user(name, &format!("furrow-{name}")));
    editor.stack("a", inline(ECHO, json!({})));
    let id = space.pending("a");
    let run = space.runs("a")[0]["metadata"]["name"].as_str().unwrap().to_owned();

    assert_has(&viewer.furrow(&["diff", "a"]).ok(), "terraform_data.echo");
    assert_has(&viewer.furrow(&["logs", "a"]).ok(), "Plan");
    assert_has(&viewer.furrow(&["approve", "a", "--plan", &id]).refused(), "forbidden");
    let patch = |target: &[&str], patch: serde_json::Value| {
        approver
            .kubectl(&[&["patch", "--type=merge", "-p", &patch.to_string()], target].concat())
            .refused()
    };
    let decision = json!({"plan": id, "verdict": "Approve", "by": "admin"});
    assert_has(
        &patch(&["run", &run], json!({"spec": {"decision": decision}})),
        "must be your own name",
    );
    assert_has(
        &patch(&["run", &run], json!({"spec": {"plan": {"revision": "other"}}})),
        "can't be changed",
    );
    let owner = json!({"apiVersion": "v1", "kind": "ConfigMap", "name": "x", "uid": "x"});
    for metadata in [
        json!({"labels": {"furrow.dev/subject-uid": null}}),
        json!({"annotations": {"x": "y"}}),
        json!({"finalizers": ["example.com/x"]}),
        json!({"ownerReferences": [owner]}),
    ] {
        assert_has(&patch(&["run", &run], json!({"metadata": metadata})), "but its decision");
    }
    assert_has(
        &patch(&["run", &run, "--subresource=status"], json!({"status": {"phase": "Applied"}})),
        "forbidden",
    );
    assert_has(&patch(&["stack", "a"], json!({"spec": {"approval": "Auto"}})), "forbidden");
    assert_has(&approver.kubectl(&["delete", "run", &run]).refused(), "forbidden");

    approver.furrow(&["approve", "a", "--plan", &id, "--wait"]).ok();
    assert_eq!(
        space.runs("a")[0]["status"]["approval"]["by"],
        "system:serviceaccount:roles:approver"
    );
    space.ready_after("a", 1);
    for user in [&viewer, &approver] {
        assert_has(&user.furrow(&["state", "pull", "a"]).refused(), "forbidden");
        assert_has(&user.kubectl(&["get", "secret", "tfstate-default-a"]).refused(), "forbidden");
    }
    assert_has(&editor.furrow(&["state", "pull", "a"]).ok(), "terraform_data");
    assert_has(&editor.furrow(&["shell", "a"]).refused(), "stacks/shell");
    let may_create = |kind: &str| editor.kubectl(&["auth", "can-i", "create", kind]).code;
    assert_eq!(["stacks", "runnerprofiles"].map(may_create), [Some(0), Some(1)]);
}

#[test]
fn only_an_overrider_gets_past_a_freeze_which_no_tenants_role_can_lift() {
    let pods = Pods::shared();
    let space = pods.space("frozen");
    let [admin, overrider] =
        ["admin", "overrider"].map(|name| space.as_user(name, &format!("furrow-{name}")));
    space.policy("audit", json!({"freezes": [{"from": "2020-01-01", "until": "2999-01-01"}]}));
    let rules = json!([{"name": "r", "expression": "size(changes) == 1"}]);
    admin.stack("a", inline(ECHO, json!({"approval": "Auto", "policy": {"rules": rules}})));
    space.wait_for("a", "AwaitingWindow");
    let words = ["override", "a", "--reason", "an outage"];
    assert_has(&admin.kubectl(&["delete", "policy", "audit"]).refused(), "forbidden");
    assert_has(&admin.furrow(&words).refused(), "runs/override");
    overrider.furrow(&words).ok();
    space.ready_after("a", 1);
    assert_has(&space.furrow(&["doctor"]).stdout, "ok       Admission");
}
