//! Applies that end badly, and what a person then does.

use std::fs;
use std::path::Path;
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::processes::{is_alive, kill, parent, signal};
use crate::harness::{
    ECHO, ENGINES, Gate, Process, Run, Space, assert_has, calls, command, condition, inline,
    message, scratch, until_eq,
};

fn eager(module: &str, engine: &str) -> Value {
    inline(
        module,
        json!({"approval": "Auto", "engine": {"name": engine}, "retry": {"interval": "1s"}}),
    )
}

/// A ConfigMap whose name the API server chooses, so that making it twice makes two.
fn config_map(space: &Space, name: &str, rest: &str) -> String {
    let metadata =
        format!("metadata {{\n generate_name = \"{name}-\"\n namespace = \"{}\"\n}}", space.name);
    format!("resource \"kubernetes_config_map_v1\" \"{name}\" {{\n{metadata}\n{rest}\n}}\n")
}

fn made(space: &Space, prefix: &str) -> Vec<String> {
    let all = space.kubectl(&["get", "configmaps", "-o", "name"]).ok();
    let names = all.lines().map(|line| line.trim_start_matches("configmap/"));
    names
        .filter(|name| name.rsplit_once('-').is_some_and(|(start, _)| start == prefix))
        .map(|name| format!("{}/{name}", space.name))
        .collect()
}

fn in_doubt(stack: &Value) -> Vec<String> {
    let doubts = stack["status"]["inDoubt"].as_array().into_iter().flatten();
    doubts
        .map(|doubt| {
            format!(
                "{} {}",
                doubt["address"].as_str().unwrap(),
                doubt["evidence"].as_str().unwrap()
            )
        })
        .collect()
}

#[test]
fn after_a_kill_with_no_journal_what_can_be_proved_is_imported_and_a_person_settles_the_rest() {
    let (space, gate) = (Space::new("doubt"), Gate::new("doubt"));
    space.profile("default", json!({"providerProxy": false}));
    let slow = format!(
        "depends_on = [kubernetes_config_map_v1.done, random_password.p]\n{}",
        gate.provisioner
    );
    let module = [
        config_map(&space, "done", "data = { a = \"1\" }"),
        config_map(&space, "slow", &slow),
        config_map(&space, "later", "depends_on = [kubernetes_config_map_v1.slow]"),
        "resource \"random_password\" \"p\" { length = 4 }".into(),
    ];
    space.stack("s", eager(&module.concat(), "OpenTofu"));
    kill(gate.entered());
    gate.open();
    let stack = space.wait_for("s", "ResourcesInDoubt");
    assert_eq!(condition(&stack, "Stalled")["status"], "True");
    assert_eq!(
        in_doubt(&stack),
        ["random_password.p Completed", "kubernetes_config_map_v1.slow Started"]
    );
    assert_has(message(&stack), "needs rotating");
    assert!(space.lock_holder("s").is_null());
    assert_has(&space.furrow(&["sync", "s", "--wait"]).refused(), "furrow recover s -n doubt");

    let listed = space.furrow(&["recover", "s"]);
    assert_has(&listed.stdout, "Rotate it");
    assert_has(&listed.refused(), "--import");
    assert_has(
        &space.furrow(&["recover", "s", "--create", "a.b"]).refused(),
        "a.b is not in doubt",
    );
    let tried = space.furrow(&[
        "recover",
        "s",
        "--forget",
        "random_password.p",
        "--import",
        "kubernetes_config_map_v1.slow",
        "doubt/wrong",
    ]);
    assert_has(&tried.stdout, "the module would make it again");
    assert_has(&tried.stdout, "Its import failed");
    tried.refused();

    let answers = format!("create\nimport\n{}\n", made(&space, "slow")[0]);
    assert_has(&space.client("furrow", &["recover", "s"]).feed(&answers).ok(), "is recovered");
    space.ready("s");
    assert_eq!(["done", "slow", "later"].map(|name| made(&space, name).len()), [1; 3]);
    assert_eq!(calls(&made(&space, "done")[0]).len(), 0, "an id is no argument");
}

#[test]
fn with_no_journal_a_replacement_that_was_to_come_first_is_not_imported_over_the_old_one() {
    let (space, gate) = (Space::new("replace-first"), Gate::new("replace-first"));
    space.profile("default", json!({"providerProxy": false}));
    let lifecycle = "lifecycle {\n create_before_destroy = true\n replace_triggered_by = [terraform_data.echo]\n}";
    let map = config_map(&space, "map", lifecycle);
    space.stack("s", eager(&format!("{ECHO}{map}"), "OpenTofu"));
    space.ready("s");
    let waits = format!(
        "resource \"terraform_data\" \"waits\" {{\n input = kubernetes_config_map_v1.map.id\n lifecycle {{ create_before_destroy = true }}\n {}\n}}",
        gate.provisioner
    );
    space.stack("s", eager(&(ECHO.replace("first", "second") + &map + &waits), "OpenTofu"));
    kill(gate.entered());
    let stack = space.wait_for("s", "ResourcesInDoubt");
    assert_has(&stack["status"]["inDoubt"][0].to_string(), "an import would orphan that");
    assert_eq!(made(&space, "map").len(), 2);

    space.edit("s", json!({"onDelete": "Destroy"}));
    space.kubectl(&["delete", "stack", "s", "--wait=false"]).ok();
    space.wait_for("s", "ResourcesInDoubt");
    space
        .furrow(&["recover", "s", "--forget", "kubernetes_config_map_v1.map", "--create-rest"])
        .ok();
    until_eq(|| space.get("stack", "s"), Value::Null);
    assert_eq!(made(&space, "map").len(), 1);
    space.announced("Forgot kubernetes_config_map_v1.map");
}

#[test]
fn an_engine_that_outlives_its_runner_keeps_the_lock_and_its_state_is_taken_over() {
    let space = Space::new("outlives");
    for (engine, name) in ENGINES {
        let gate = Gate::new(&format!("outlives-{name}"));
        space.stack(name, eager(&gate.module, engine));
        kill(parent(gate.entered()));
        let run = space.runs(name)[0]["metadata"]["name"].as_str().unwrap().to_owned();
        space.wait(name, |stack| message(stack).contains("until its engine has ended"));
        assert_eq!(space.lock_holder(name), run);
        assert_has(
            &space.furrow(&["state", "unlock", name, "--lock", &run]).refused(),
            "under way",
        );
        gate.open();
        space.ready_after(name, 1);
        assert_eq!((gate.made(), space.lock_holder(name)), (1, Value::Null));
    }
}

#[test]
fn with_no_proof_that_the_engine_is_dead_the_lock_stays_until_a_person_frees_it() {
    let (space, gate) = (Space::new("no-proof"), Gate::new("no-proof"));
    space.stack("s", eager(&gate.module, "OpenTofu"));
    let engine = gate.entered();
    // What the runner has not passed on of its transcript goes with the folder. The log follows that.
    until_eq(
        || space.furrow(&["logs", "s"]).stdout.contains("terraform_data.gated: Creating"),
        true,
    );
    fs::remove_dir_all(space.working_folder("s")).unwrap();
    kill(parent(engine));
    assert_has(message(&space.wait_for("s", "RunnerLost")), "furrow state unlock s -n no-proof");
    assert!(is_alive(engine) && !space.lock_holder("s").is_null());
    assert_has(&space.furrow(&["recover", "s", "--create-rest"]).refused(), "may still be at work");

    kill(engine);
    gate.open();
    assert_has(
        &space.client("furrow", &["state", "unlock", "s"]).feed("yes\n").ok(),
        "Freed the lock",
    );
    assert_has(
        &in_doubt(&space.wait_for("s", "ResourcesInDoubt")).concat(),
        "terraform_data.gated",
    );
    space.furrow(&["recover", "s", "--create", "terraform_data.gated"]).ok();
    space.ready("s");
    assert_eq!(gate.made(), 1);
}

#[test]
fn a_signal_to_the_runner_or_the_engine_stops_the_apply_in_good_order() {
    let space = Space::new("signals");
    for (name, runner) in [("runner", true), ("engine", false)] {
        let gate = Gate::new(&format!("signal-{name}"));
        space.stack(name, eager(&gate.module, "OpenTofu"));
        let engine = gate.entered();
        signal(if runner { parent(engine) } else { engine }, Signal::TERM);
        until_eq(|| is_alive(engine), false);
        gate.open();
        space.ready_after(name, 2);
        assert_eq!(gate.made(), 1);
    }
}

#[test]
fn an_apply_whose_run_and_stack_are_deleted_by_force_is_still_accounted_for() {
    let (space, gate) = (Space::new("forced"), Gate::new("forced"));
    space.stack("s", eager(&gate.module, "OpenTofu"));
    let engine = gate.entered();
    space.kubectl(&["delete", "stack,runs", "--all", "--wait=false"]).ok();
    space.patch("stack", "s", json!({"metadata": {"finalizers": null}}));
    kill(engine);
    gate.open();
    space.stack("s", eager(&gate.module, "OpenTofu"));
    assert_eq!(
        in_doubt(&space.wait_for("s", "ResourcesInDoubt")),
        ["terraform_data.gated Started"]
    );
}

/// Writes a manifest of the gate's module, and returns a maker of commands that take it.
fn one_shot(gate: &Gate, folder: &Path) -> impl Fn(&[&str]) -> Command {
    fs::write(
        folder.join("s.json"),
        Space::manifest("s", inline(&gate.module, json!({}))).to_string(),
    )
    .unwrap();
    move |args| {
        let mut furrow = command("furrow");
        furrow.args(args).args(["-f", "s.json"]).current_dir(folder);
        furrow
    }
}

#[test]
fn with_no_cluster_a_killed_apply_holds_until_it_is_recovered() {
    let (gate, folder) = (Gate::new("one-shot-kill"), scratch("one-shot-kill"));
    let furrow = one_shot(&gate, &folder);
    let mut first = Process::start(&mut furrow(&["apply", "--yes"]), &folder.join("log"));
    kill(gate.entered());
    gate.open();
    assert_eq!(first.wait(), Some(1));
    assert_has(&furrow(&["apply", "--yes"]).run().refused(), "furrow recover");
    furrow(&["recover", "s", "--create-rest"]).run().ok();
    furrow(&["apply", "--yes"]).run().ok();
    assert_eq!(gate.made(), 1);
}

#[test]
fn with_no_cluster_an_apply_whose_working_folder_is_lost_holds_until_it_is_unlocked() {
    let (gate, folder) = (Gate::new("one-shot-lost"), scratch("one-shot-lost"));
    let furrow = one_shot(&gate, &folder);
    let mut first = Process::start(&mut furrow(&["apply", "--yes"]), &folder.join("log"));
    let engine = gate.entered();
    first.end(Signal::KILL);
    assert!(kill(parent(engine)) && kill(engine));
    fs::remove_dir_all(folder.join(".furrow/default/s/runners")).unwrap();
    assert_has(&furrow(&["apply", "--yes"]).run().refused(), "furrow state unlock");
    assert_has(&furrow(&["state", "unlock", "s"]).feed("y\n").ok(), "Freed");
    assert_has(&furrow(&["apply", "--yes"]).run().refused(), "furrow recover");
}
