use serde_json::{Value, json};

use crate::drift::{config_map_module, edit_by_hand, text};
use crate::harness::{ECHO, Repository, Space, assert_has, inline, message};

fn changes(space: &Space, name: &str, number: usize) -> Value {
    space.runs(name)[number - 1]["spec"]["plan"]["changes"].clone()
}

#[test]
fn a_replace_is_one_run_each_time_and_needs_the_usual_approval() {
    let space = Space::new("op-replace");
    let module = "resource \"terraform_data\" \"t\" { for_each = toset([\"a b\", \"c\"]) }";
    let address = "terraform_data.t[\"a b\"]";
    let name = "s";
    space.stack(name, inline(module, json!({"approval": "Auto"})));
    space.ready(name);
    let replace = || space.furrow(&["sync", name, "--replace", address, "--wait"]).ok();
    for _ in 0..3 {
        assert_eq!(replace(), "No drift\n");
    }
    assert_eq!(space.phases(name), ["Applied"; 4]);
    assert_eq!(changes(&space, name, 4), json!([{"address": address, "action": "Replace"}]));

    space.edit(name, json!({"approval": "AutoUnlessDeleting"}));
    assert_has(&replace(), "waits for approval");
    space.furrow(&["reject", name]).ok();
    space.ready_after(name, 4);
    assert_eq!(space.phases(name)[4..], ["Rejected"]);
}

#[test]
fn a_target_applies_only_that_and_then_the_rest_is_offered_again() {
    let space = Space::new("op-target");
    space.stack(
        "s",
        inline(
            "resource \"terraform_data\" \"a\" {}\nresource \"terraform_data\" \"b\" {}",
            json!({}),
        ),
    );
    let whole = space.pending("s");
    space.furrow(&["sync", "s", "--target", "terraform_data.a"]).ok();
    space.pending_but("s", &whole);
    assert_has(&space.furrow(&["diff", "s"]).ok(), "with --target terraform_data.a");
    let targeted = space.approve("s");
    space.pending_but("s", &targeted);
    assert_eq!(space.phases("s"), ["Superseded", "Applied", "Waiting"]);
    assert_eq!(
        changes(&space, "s", 3),
        json!([{"address": "terraform_data.b", "action": "Create"}])
    );

    assert_has(
        &space.furrow(&["sync", "s", "--target", "not an address", "--wait"]).refused(),
        "Invalid target",
    );
    space.furrow(&["cancel", "s"]).ok();
    assert!(!message(&space.wait_for("s", "AwaitingApproval")).contains("One-off"));
}

#[test]
fn a_revision_is_applied_once_and_then_the_branch_is_planned_again() {
    let space = Space::new("op-revision");
    let repository = Repository::new("op-revision", &[("main.tf", ECHO)]);
    repository.git(&["tag", "old"]).ok();
    let head = repository.commit(&[("main.tf", &ECHO.replace("first", "second"))]);
    space.stack("s", repository.spec(json!({"drift": "Ignore"})));
    space.approve("s");
    space.ready("s");
    assert_has(
        &space.furrow(&["sync", "s", "--revision", "none", "--wait"]).refused(),
        "no branch \"none\"",
    );
    space.furrow(&["sync", "s", "--revision", "old", "--wait"]).ok();
    let old = space.approve("s");
    space.pending_but("s", &old);
    let status = &space.get("stack", "s")["status"];
    assert_eq!((&status["outputs"]["o"], &status["revision"]), (&json!("first"), &json!(head)));
    assert_has(space.runs("s")[1]["spec"]["plan"]["revision"].as_str().unwrap(), "old@sha1:");
}

#[test]
fn a_refresh_changes_the_state_and_no_resource_and_reported_drift_stays_reported() {
    let space = Space::new("op-refresh");
    space.stack(
        "s",
        inline(&config_map_module(&space), json!({"approval": "Auto", "drift": "Report"})),
    );
    let serial = space.ready("s")["status"]["state"]["serial"].as_i64();
    edit_by_hand(&space);
    assert_has(&space.furrow(&["sync", "s", "--refresh-only", "--wait"]).ok(), "only reported");
    assert_has(&space.furrow(&["diff", "s", "--run", "2"]).ok(), r#""from Git" -> "by hand""#);
    assert_eq!(space.phases("s"), ["Applied", "Applied", "Reported"]);
    assert!(
        text(&space) == "by hand"
            && space.get("stack", "s")["status"]["state"]["serial"].as_i64() > serial
    );
}

#[test]
fn an_operation_is_not_run_again_by_a_restore_nor_after_a_cancel_nor_widened_by_a_typo() {
    let space = Space::new("op-once");
    let mut manifest = Space::manifest("s", inline(ECHO, json!({"approval": "Auto"})));
    space.apply(&manifest);
    space.ready("s");
    space.furrow(&["sync", "s", "--replace", "terraform_data.echo", "--wait"]).ok();
    let token = space.ready_after("s", 2)["metadata"]["annotations"]["furrow.dev/sync"].clone();

    space.kubectl(&["delete", "stack", "s"]).ok();
    manifest["metadata"]["annotations"] = json!({"furrow.dev/sync": token});
    space.apply(&manifest);
    space.ready_after("s", 0);

    let annotate =
        |annotations| space.patch("stack", "s", json!({"metadata": {"annotations": annotations}}));
    annotate(
        json!({"furrow.dev/sync": r#"2 {"replace": ["terraform_data.echo"]}"#, "furrow.dev/cancel": "2"}),
    );
    space.wait("s", |stack| {
        stack["status"]["lastHandledCancel"] == "2" && stack["status"]["lastHandledSync"] != token
    });
    assert_eq!(
        (space.ready("s")["status"]["record"]["operation"].clone(), space.runs("s").len()),
        (Value::Null, 0)
    );

    annotate(json!({"furrow.dev/sync": r#"3{"targets": ["terraform_data.echo"]}"#}));
    space.set_v("s", "second");
    assert_has(message(&space.wait_for("s", "InvalidSpec")), "unknown field `targets`");
    assert_eq!(space.sync("s"), "No drift\n");
}
