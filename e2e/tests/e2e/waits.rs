//! A Stack behind its dependency, and the commands that wait.

use serde_json::{Value, json};

use crate::harness::{ECHO, Gate, Space, assert_has, inline, message};

fn reader(approval: &str) -> Value {
    inline(ECHO, json!({"approval": approval, "dependsOn": [{"name": "base"}]}))
}

#[test]
fn a_stack_behind_a_waiting_dependency_is_planned_and_only_a_person_takes_it_ahead() {
    let space = Space::new("going-ahead");
    space.stack("base", inline(ECHO, json!({})));
    space.stack("hotfix", reader("Auto"));
    space.stack("patient", reader("Auto"));
    let plan = space.pending("hotfix");
    assert_has(
        message(&space.wait_for("hotfix", "AwaitingDependency")),
        "without waiting: furrow approve hotfix",
    );
    space.furrow(&["approve", "hotfix", "--plan", &plan, "--wait"]).ok();
    let run = space.runs("hotfix").remove(0);
    assert_eq!(run["spec"]["decision"]["aheadOf"], json!([{"kind": "Stack", "name": "base"}]));
    assert_has(run["status"]["message"].as_str().unwrap(), "ahead of the Stack \"base\"");

    space.pending("patient");
    let gave_up = space.furrow(&["sync", "patient", "--wait", "--timeout", "3s"]).refused();
    assert_has(&gave_up, "gave up after 3s");
    assert_eq!(space.phases("patient"), ["Waiting"]);
    space.approve("base");
    space.ready_after("patient", 1);
    space.ready_after("hotfix", 1);
}

#[test]
fn a_plan_from_before_its_dependencys_apply_is_not_the_one_that_is_applied() {
    let (space, file) =
        (Space::new("stale-ahead"), crate::harness::scratch("stale-ahead").join("file"));
    std::fs::write(&file, "old").unwrap();
    let writes =
        format!("resource \"local_file\" \"f\" {{\n content = \"new\"\n filename = {file:?}\n}}");
    let reads = format!(
        "data \"local_file\" \"f\" {{ filename = {file:?} }}\noutput \"o\" {{ value = data.local_file.f.content }}"
    );
    space.stack("base", inline(&writes, json!({})));
    space.stack("s", inline(&reads, json!({"approval": "Auto", "dependsOn": [{"name": "base"}]})));
    space.pending("s");
    space.approve("base");
    assert_eq!(space.ready_after("s", 1)["status"]["outputs"]["o"], "new");
}

#[test]
fn a_wait_ends_with_the_cause_when_the_stack_holds_and_lasts_while_a_dependency_works() {
    let (space, gate) = (Space::new("scripted"), Gate::new("scripted"));
    space.stack("base", inline(&gate.module, json!({"approval": "Auto"})));
    gate.entered();
    space.stack("new", inline(ECHO, json!({"state": {"name": "base"}})));
    space.wait_for("new", "StateConflict");
    assert_has(&space.furrow(&["sync", "new", "--wait"]).refused(), "is that of the Stack base");
    assert_has(&space.furrow(&["diff", "new"]).refused(), "has no plan yet");

    space.stack("lost", inline(ECHO, json!({"dependsOn": [{"name": "nowhere"}]})));
    assert_has(&space.furrow(&["sync", "lost", "--wait"]).refused(), "nowhere");

    space.stack("s", reader("Manual"));
    space.wait_for("s", "AwaitingDependency");
    let gave_up = space.furrow(&["sync", "s", "--timeout", "2s"]).refused();
    assert_has(&gave_up, "gave up after 2s: Waiting for the Stack \"base\"");
    gate.open();
    assert_has(&space.sync("s"), "waits for approval");

    let plan = space.pending("s");
    space.furrow(&["suspend", "s"]).ok();
    space.wait_for("s", "Suspended");
    assert_has(&space.furrow(&["approve", "s", "--plan", &plan, "--wait"]).refused(), "Suspended");
}
