use serde_json::json;

use crate::harness::{
    ECHO, ENGINES, Gate, Process, Run, Space, assert_has, calls, condition, inline, message,
    scratch, until_eq,
};

#[test]
fn a_suspended_stack_starts_nothing_until_it_is_resumed() {
    let space = Space::new("suspend");
    space.stack("paused", inline(ECHO, json!({"approval": "Auto"})));
    space.ready("paused");
    space.furrow(&["suspend", "paused"]).ok();
    let seen = calls("/stacks/paused-").len();
    space.set_v("paused", "second");
    space.wait_for("paused", "Suspended");
    assert_has(&space.furrow(&["sync", "paused"]).refused(), "furrow resume");
    assert_eq!(calls("/stacks/paused-").len(), seen);
    space.furrow(&["resume", "paused"]).ok();
    assert_eq!(space.ready_after("paused", 2)["status"]["outputs"]["o"], "second");
}

#[test]
fn a_suspension_outlasts_the_manifest_being_applied_again_and_ends_by_itself() {
    let space = Space::new("suspend-for");
    // Flux and Argo CD both take back every field that the manifest has.
    let deploy = |v: &str| {
        let spec = inline(
            ECHO,
            json!({"approval": "Auto", "suspend": false, "vars": [{"name": "v", "value": v}]}),
        );
        let apply = [
            "apply",
            "--server-side",
            "--force-conflicts",
            "--field-manager=kustomize-controller",
            "-f",
            "-",
        ];
        space.client("kubectl", &apply).feed(&Space::manifest("s", spec).to_string()).ok();
    };
    deploy("first");
    space.ready("s");
    space.furrow(&["suspend", "s", "--for", "4h", "--reason", "failover\ndrill"]).ok();
    deploy("second");
    let stack = space.wait_for("s", "Suspended");
    assert_has(message(&stack), "Suspended until 2");
    assert_has(message(&stack), "(failover drill)");
    assert_eq!(stack["status"]["outputs"]["o"], "first");

    space.furrow(&["suspend", "s", "--for", "2s"]).ok();
    assert_eq!(space.ready_after("s", 2)["status"]["outputs"]["o"], "second");
}

#[test]
fn a_cancelled_apply_keeps_what_it_made_and_holds_until_a_sync() {
    let space = Space::new("cancel");
    for (engine, name) in ENGINES {
        let gate = Gate::new(&format!("cancel-{name}"));
        space.stack(
            name,
            inline(&gate.module, json!({"approval": "Auto", "engine": {"name": engine}})),
        );
        gate.entered();
        space.furrow(&["cancel", name]).ok();
        assert_eq!(condition(&space.wait_for(name, "Cancelled"), "Stalled")["status"], "True");
        assert_eq!(space.phases(name), ["Cancelled"]);
        assert!(space.lock_holder(name).is_null());
        gate.open();
        assert_eq!(space.sync(name), "No drift\n");
        assert_eq!(gate.made(), 1);
    }
}

#[test]
fn cancelling_drops_a_waiting_plan() {
    let space = Space::new("cancel-waiting");
    space.stack("s", inline(ECHO, json!({})));
    space.pending("s");
    space.furrow(&["cancel", "s"]).ok();
    assert!(space.wait_for("s", "Cancelled")["status"]["pendingPlan"].is_null());
    assert_eq!(space.phases("s"), ["Cancelled"]);
}

#[test]
fn an_apply_that_takes_too_long_is_interrupted_and_keeps_what_it_made() {
    let (space, gate) = (Space::new("timeout"), Gate::new("timeout"));
    space.stack(
        "s",
        inline(
            &gate.module,
            json!({"approval": "Auto", "timeouts": {"apply": "5s"}, "retry": {"limit": 0}}),
        ),
    );
    assert_has(message(&space.wait_for("s", "TimedOut")), "took over 5s");
    gate.open();
    space.edit("s", json!({"timeouts": {"apply": "1h"}}));
    space.ready_after("s", 2);
    assert_eq!(gate.made(), 1);
}

#[test]
fn a_plan_that_hangs_is_timed_out_and_does_not_block_deletion() {
    let space = Space::new("hang");
    let pipe = scratch("hang").join("pipe");
    assert!(crate::harness::command("mkfifo").arg(&pipe).status().unwrap().success());
    let module = format!("data \"local_file\" \"f\" {{ filename = {pipe:?} }}");
    space
        .stack("hang", inline(&module, json!({"timeouts": {"plan": "3s"}, "retry": {"limit": 0}})));
    assert_has(message(&space.wait_for("hang", "TimedOut")), "spec.timeouts.plan");

    let plans = || calls("/stacks/hang-").iter().filter(|call| call.contains("tofu plan")).count();
    let seen = plans();
    space.edit("hang", json!({"timeouts": {"plan": "1h"}}));
    until_eq(plans, seen + 1);
    space.kubectl(&["delete", "stack", "hang", "--timeout=180s"]).ok();
}

#[test]
fn a_failed_apply_is_retried_up_to_the_limit_and_history_stays_bounded() {
    let space = Space::new("retry");
    let flag = scratch("retry").join("fixed");
    let module = format!(
        "resource \"terraform_data\" \"t\" {{\n provisioner \"local-exec\" {{ command = \"test -e '{}'\" }}\n}}",
        flag.display()
    );
    space.stack(
        "s",
        inline(
            &module,
            json!({"approval": "Auto", "historyLimit": 2, "retry": {"interval": "1s", "limit": 2}}),
        ),
    );
    let stack = space.wait("s", |stack| condition(stack, "Stalled")["status"] == "True");
    assert_has(message(&stack), "local-exec provisioner error");
    assert_eq!(stack["status"]["record"]["applies"], 3);
    assert_has(
        &space.furrow(&["logs", "s"]).ok(),
        "Error: main.tf:2: local-exec provisioner error",
    );

    std::fs::write(flag, "").unwrap();
    assert_eq!(space.sync("s"), "No drift\n");
    until_eq(|| space.phases("s"), ["Failed", "Applied"]);
    // A diff and a log for each Run, and the log of the last plan.
    assert_eq!(
        space
            .kubectl(&["get", "configmaps", "-l", "furrow.dev/subject-uid", "-o", "name"])
            .ok()
            .lines()
            .count(),
        5
    );
}

#[test]
fn logs_are_followed_as_they_come_in_plain_text_when_piped() {
    let (space, gate) = (Space::new("follow"), Gate::new("follow"));
    let file = scratch("follow").join("out");
    space.stack("s", inline(&gate.module, json!({"approval": "Auto"})));
    let mut logs = Process::start(&mut space.client("furrow", &["logs", "-f", "s"]), &file);
    let printed = || std::fs::read_to_string(&file).unwrap();
    until_eq(|| printed().contains("terraform_data.gated: Creating..."), true);
    assert!(!printed().contains("Apply complete"));
    gate.open();
    assert_eq!(logs.wait(), Some(0));
    for line in [
        "terraform_data.first: Plan to create",
        "terraform_data.gated: Creating...",
        "Apply complete",
    ] {
        assert_eq!(printed().matches(line).count(), 1, "{}", printed());
    }
    assert!(!printed().contains('\x1b'));
}
