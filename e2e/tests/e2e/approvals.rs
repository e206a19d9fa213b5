use jiff::{Timestamp, ToSpan};
use serde_json::{Value, json};

use crate::harness::processes::{is_alive, kill};
use crate::harness::{
    ECHO, ENGINES, Repository, Run, Space, assert_has, inline, message, scratch, until_eq,
};

fn run_name(run: &Value) -> &str {
    run["metadata"]["name"].as_str().unwrap()
}

/// Waits until the plan that waits is older than a `maxPlanAge` of a second.
#[track_caller]
pub fn outlast_max_plan_age(space: &Space, name: &str) {
    let check = space.get("stack", name)["status"]["record"]["check"].take();
    let made: Timestamp = check["at"].as_str().unwrap().parse().unwrap();
    until_eq(|| Timestamp::now() > made + 1.second(), true);
}

fn decision(id: &str, by: &str) -> String {
    json!({"spec": {"decision": {"plan": id, "verdict": "Approve", "by": by}}}).to_string()
}

#[test]
fn a_commit_in_the_modules_own_folder_approves_once_with_no_loop() {
    let space = Space::new("git-approval");
    let repository = Repository::new("approval", &[("app/main.tf", ECHO)]);
    // The test plays the part of Flux or Argo CD, which apply what is committed.
    let commit = |spec: Value| {
        let manifest = Space::manifest("s", repository.spec(spec));
        let revision = repository.commit(&[("app/stack.yaml", &format!("{manifest:#}"))]);
        space.wait("s", |stack| stack.is_null() || stack["status"]["revision"] == revision);
        space.apply(&manifest);
        revision
    };
    commit(json!({"path": "app"}));
    let id = space.pending("s");
    let revision = commit(json!({"path": "app", "approvePlan": id}));

    assert_eq!(space.ready("s")["status"]["revision"], revision);
    assert_eq!(space.sync("s"), "No drift\n");
    assert_eq!(space.phases("s"), ["Applied"]);
    let expected = json!({"via": "Spec", "by": "Tester <tester@example.com>", "commit": revision.rsplit(':').next()});
    assert_eq!(space.runs("s")[0]["status"]["approval"], expected);
}

#[test]
fn a_changed_input_supersedes_the_waiting_run_and_approving_that_is_refused() {
    let space = Space::new("supersede");
    // The variable is in no change, so only the pinned inputs tell the plans apart.
    space.stack(
        "s",
        inline("variable \"v\" { default = 1 }\nresource \"terraform_data\" \"t\" {}", json!({})),
    );
    let old = space.pending("s");
    space.set_v("s", "2");
    let new = space.pending_but("s", &old);
    assert_eq!(space.phases("s"), ["Superseded", "Waiting"]);

    assert_has(
        &space.furrow(&["approve", "s", "--plan", &old]).refused(),
        &format!("is superseded; plan {new} waits now"),
    );
    let runs = space.runs("s");
    let patch = |run| {
        space.kubectl(&[
            "patch",
            "run",
            run_name(run),
            "--type=merge",
            "-p",
            &decision(&old, "admin"),
        ])
    };
    assert_has(&patch(&runs[0]).refused(), "does not wait for a decision");
    assert_has(&patch(&runs[1]).refused(), "another plan");
    space.edit("s", json!({"approvePlan": old}));
    space.sync("s");
    assert_eq!(space.phases("s"), ["Superseded", "Waiting"]);
}

#[test]
fn a_plan_with_plantimestamp_can_be_approved_even_when_it_must_be_made_again() {
    let space = Space::new("timestamp");
    let module = "resource \"terraform_data\" \"t\" {\n input = plantimestamp()\n lifecycle { ignore_changes = [input] }\n}";
    for (engine, program) in ENGINES {
        let name = format!("stamp-{program}");
        space.stack(&name, inline(module, json!({"engine": {"name": engine}, "maxPlanAge": "1s"})));
        let id = space.pending(&name);
        outlast_max_plan_age(&space, &name);
        assert_has(
            &space.furrow(&["approve", &name, "--plan", &id, "--wait"]).ok(),
            "so it is made again",
        );
        space.ready(&name);
        assert_eq!(space.phases(&name), ["Applied"]);
    }
}

#[test]
fn auto_unless_deleting_waits_for_a_replace_a_delete_or_a_forget_and_for_nothing_else() {
    let space = Space::new("unless-deleting");
    let resource =
        |name: &str, body: &str| format!("resource \"terraform_data\" \"{name}\" {{ {body} }}\n");
    for (engine, name) in ENGINES {
        space.stack(
            name,
            inline(
                &resource("a", "input = 1"),
                json!({"engine": {"name": engine}, "approval": "AutoUnlessDeleting"}),
            ),
        );
        space.ready_after(name, 1);
        let moved = resource("b", "input = 2")
            + "moved {\n from = terraform_data.a\n to = terraform_data.b\n}";
        space.edit(name, inline(&moved, json!({})));
        space.ready_after(name, 2);
        for (module, summary) in [
            (resource("b", "triggers_replace = 1"), "(1 to replace)"),
            ("locals {}".into(), "(1 to delete)"),
            (
                "removed {\n from = terraform_data.b\n lifecycle { destroy = false }\n}".into(),
                "(1 to forget)",
            ),
        ] {
            space.edit(name, inline(&module, json!({})));
            assert_has(message(&space.wait_for(name, "AwaitingApproval")), summary);
        }
        space.approve(name);
        space.ready_after(name, 3);
    }
}

#[test]
fn under_never_a_plan_is_shown_and_nothing_approves_it() {
    let space = Space::new("never");
    space.stack("s", inline(ECHO, json!({"approval": "Never"})));
    space.wait_for("s", "PlanOnly");
    assert_has(&space.furrow(&["diff", "s"]).ok(), "+ terraform_data.echo (create)");
    let run = space.runs("s").remove(0);
    let id = run["spec"]["plan"]["id"].as_str().unwrap();
    space
        .kubectl(&["patch", "run", run_name(&run), "--type=merge", "-p", &decision(id, "admin")])
        .refused();
    space.edit("s", json!({"approvePlan": id}));
    space.sync("s");
    assert_eq!(space.phases("s"), ["Reported"]);
}

#[test]
fn approving_shows_the_diff_and_asks_and_a_rejected_plan_holds_until_a_sync() {
    let space = Space::new("ask");
    space.stack("s", inline(ECHO, json!({})));
    let id = space.pending("s");
    let ask = |answer| space.client("furrow", &["approve", "s"]).feed(answer);
    assert_has(&ask("").refused(), &format!("--plan {id}"));
    assert_has(&ask("no\n").refused(), "nothing was done");

    space.furrow(&["reject", "s"]).ok();
    assert_has(message(&space.wait_for("s", "Rejected")), "rejected by admin");
    space.sync("s");
    let shown = ask("yes\n").ok();
    assert_has(&shown, "+ input = \"first\"");
    assert!(!shown.contains('\x1b'));
    space.ready("s");
    assert_eq!(space.phases("s"), ["Rejected", "Applied"]);
    assert_eq!(space.runs("s")[1]["status"]["approval"], json!({"via": "Run", "by": "admin"}));
    let coloured =
        space.client("furrow", &["diff", "s", "--run", "2"]).env("CLICOLOR_FORCE", "1").run().ok();
    assert_has(&coloured, "\x1b[32m+");
}

#[test]
fn a_decision_is_written_once_in_the_users_own_name_and_only_the_controller_makes_runs() {
    let space = Space::new("policy");
    space.stack("s", inline(ECHO, json!({})));
    let id = space.pending("s");
    space.furrow(&["suspend", "s"]).ok();
    space
        .kubectl(&[
            "create",
            "role",
            "approver",
            "--verb=get,patch,create",
            "--resource=runs.furrow.dev",
        ])
        .ok();
    space
        .kubectl(&["create", "rolebinding", "approver", "--role=approver", "--user=approver"])
        .ok();
    until_eq(
        || space.kubectl(&["auth", "can-i", "patch", "runs.furrow.dev", "--as=approver"]).code,
        Some(0),
    );
    let mut run = space.runs("s").remove(0);
    let patch = |patch: &str| {
        space.kubectl(&[
            "--as=approver",
            "patch",
            "run",
            run_name(&run),
            "--type=merge",
            "-p",
            patch,
        ])
    };

    assert_has(&patch(&decision(&id, "admin")).refused(), "your own name, approver");
    assert_has(
        &patch(r#"{"spec": {"plan": {"summary": {"create": 9}}}}"#).refused(),
        "can't be changed",
    );
    patch(&decision(&id, "approver")).ok();
    assert_has(&patch(r#"{"spec": {"decision": {"verdict": "Reject"}}}"#).refused(), "taken back");

    run["metadata"] = json!({"name": "forged"});
    let create =
        space.client("kubectl", &["--as=approver", "create", "-f", "-"]).feed(&run.to_string());
    assert_has(&create.refused(), "only the controller makes Runs");

    space.furrow(&["resume", "s"]).ok();
    space.ready("s");
    assert_eq!(space.runs("s")[0]["status"]["approval"]["by"], "approver");
}

#[test]
fn a_saved_plan_applies_with_the_files_that_it_was_made_with_after_its_runner_is_gone() {
    let space = Space::new("bundle");
    let out = scratch("bundle").join("out");
    let runner = out.with_file_name("runner");
    let remote = Repository::new(
        "bundle",
        &[
            (
                "main.tf",
                &format!(
                    "resource \"terraform_data\" \"t\" {{\n provisioner \"local-exec\" {{ command = \"cat ${{path.module}}/script planned >'{}'\" }}\n}}",
                    out.display()
                ),
            ),
            ("script", "reviewed"),
        ],
    );
    space.stack(
        "bundle",
        inline(
            &format!("module \"m\" {{ source = \"git::file://{}\" }}", remote.folder.display()),
            json!({"hooks": {"beforePlan": format!("echo ' and planned' >planned; echo $PPID >{runner:?}")}}),
        ),
    );
    space.pending("bundle");
    remote.commit(&[("script", "not reviewed")]);
    // The pool may have ended the idle runner already, to make room for another test's.
    let runner: i32 = std::fs::read_to_string(&runner).unwrap().trim().parse().unwrap();
    kill(runner);
    until_eq(|| is_alive(runner), false);
    std::fs::remove_dir_all(space.working_folder("bundle")).unwrap();
    space.approve("bundle");
    assert_eq!(std::fs::read_to_string(out).unwrap(), "reviewed and planned\n");
}
