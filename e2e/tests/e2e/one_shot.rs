use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{
    ECHO, ENGINES, Gate, Process, Repository, Run, Space, assert_has, command, inline, scratch,
};

fn write(folder: &Path, spec: Value) -> PathBuf {
    let file = folder.join("stack.json");
    fs::write(&file, Space::manifest("s", spec).to_string()).unwrap();
    file
}

fn furrow(args: &[&str], file: &Path) -> Command {
    let mut furrow = command("furrow");
    furrow.args(args).arg("-f").arg(file);
    furrow
}

#[test]
fn plan_changes_nothing_and_apply_asks_applies_and_remembers() {
    let (engine, program) = ENGINES[1];
    let folder = scratch(&format!("once-{program}"));
    let spec = json!({"engine": {"name": engine}, "approval": "Auto", "outputs": {"secret": {"name": "out"}}});
    let file = write(&folder, inline(ECHO, spec));
    let state = folder.join(".furrow/default/s/default.tfstate");

    assert_has(&furrow(&["plan"], &file).run().ok(), "+ terraform_data.echo (create)");
    assert_eq!(furrow(&["plan", "-o", "json"], &file).run().json()["summary"]["create"], 1);
    assert_eq!(furrow(&["plan", "--detailed-exitcode"], &file).run().code, Some(2));
    assert_has(&furrow(&["apply"], &file).run().refused(), "--yes");
    furrow(&["apply"], &file).feed("n\n").refused();
    assert!(!state.exists());

    assert_has(&furrow(&["apply"], &file).feed("y\n").ok(), "o = \"first\"");
    assert_eq!(furrow(&["plan", "--detailed-exitcode"], &file).run().ok(), "No changes.\n");
    assert_has(
        &fs::read_to_string(folder.join(".furrow/default/s/secrets/out.json")).unwrap(),
        "Zmlyc3Q=",
    );
    let plain = command(program)
        .current_dir(&folder)
        .args(["output", "-raw"])
        .arg(format!("-state={}", state.display()))
        .arg("o")
        .run();
    assert_has(&plain.ok(), "first");
}

#[test]
fn a_relative_repository_and_a_secret_from_another_file_work_and_stay_masked() {
    let repository = Repository::new("once", &[("app/main.tf", ECHO)]);
    let vars = json!([{"name": "v", "valueFrom": {"secretKeyRef": {"name": "in", "key": "v"}}}]);
    let file = write(
        &repository.folder,
        json!({"source": {"git": {"url": "."}}, "path": "app", "vars": vars}),
    );
    assert_has(&furrow(&["plan"], &file).run().refused(), "no Secret \"in\"");

    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: in}\nstringData: {v: hunter22}\n";
    let output = furrow(&["apply", "--yes", "-f", "-"], &file).feed(secret);
    assert!(!format!("{}{}", output.stdout, output.stderr).contains("hunter22"));
    assert_has(&output.ok(), "o = (withheld)");
    assert_eq!(repository.git(&["status", "--short"]).ok(), "?? stack.json\n");
}

#[test]
fn failures_and_plans_that_may_not_be_applied_exit_with_one() {
    let folder = scratch("once-failing");
    let failing = "resource \"terraform_data\" \"t\" {\n provisioner \"local-exec\" { command = \"false\" }\n}";
    for (spec, cause) in [
        (inline("a = = b", json!({})), "main.tf:1"),
        (inline(ECHO, json!({"approval": "Never"})), "spec.approval is Never"),
        (inline(ECHO, json!({"suspend": true})), "is suspended"),
        (inline(failing, json!({})), "local-exec provisioner error"),
    ] {
        assert_has(&furrow(&["apply", "--yes"], &write(&folder, spec)).run().refused(), cause);
    }
}

#[test]
fn an_apply_that_is_interrupted_or_killed_loses_no_state() {
    for (name, signal) in [("once-interrupted", Signal::INT), ("once-killed", Signal::KILL)] {
        let (folder, gate) = (scratch(name), Gate::new(name));
        let file = write(&folder, inline(&gate.module, json!({})));
        let mut apply =
            Process::start(&mut furrow(&["apply", "--yes"], &file), &folder.join("log"));
        gate.entered();
        assert_has(&furrow(&["plan"], &file).run().refused(), "another furrow");
        assert_ne!(apply.end(signal), Some(0));
        gate.open();
        furrow(&["apply", "--yes"], &file).run().ok();
        assert_eq!(gate.made(), 1, "{name}");
        assert_eq!(furrow(&["plan"], &file).run().ok(), "No changes.\n");
    }
}
