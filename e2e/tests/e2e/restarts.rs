use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::harness::{
    Cluster, ECHO, Gate, Process, Run, Space, assert_has, calls, condition, inline, message,
    until_eq,
};

#[test]
fn an_apply_outlives_a_killed_furrow_and_is_interrupted_in_good_order_by_a_stopped_one() {
    let mut cluster = Cluster::own("restart", &[]);
    let (space, gate) = (Space::within(&cluster, "restart"), Gate::new("killed"));
    space.stack("waiting", inline(ECHO, json!({})));
    space.stack("resting", inline(ECHO, json!({"approval": "Auto"})));
    let (id, _) = (space.pending("waiting"), space.ready("resting"));
    let idle = || calls("/stacks/resting-").len() + calls("/restart/runners/stacks/waiting-").len();
    let before = idle();

    space.stack("killed", inline(&gate.module, json!({"approval": "Auto"})));
    gate.entered();
    cluster.restart(Signal::KILL, &[]);
    gate.open();
    space.ready("killed");
    assert_eq!((space.phases("killed"), gate.made()), (vec!["Applied".into()], 1));
    assert_eq!(
        space.furrow(&["logs", "killed"]).ok().matches("terraform_data.first: Creating").count(),
        1
    );

    let gate = Gate::new("stopped");
    space.stack("stopped", inline(&gate.module, json!({"approval": "Auto"})));
    gate.entered();
    assert_eq!(cluster.up.end(Signal::TERM), Some(0));
    gate.open();
    cluster.restart(Signal::TERM, &[]);
    space.ready_after("stopped", 2);
    assert_eq!(
        (&space.runs("stopped")[0]["status"]["reason"], gate.made()),
        (&json!("Interrupted"), 1)
    );

    // Due times and saved plans came through both restarts.
    assert_eq!(idle(), before);
    assert_eq!(space.approve("waiting"), id);
}

#[test]
fn an_engine_that_is_killed_in_mid_apply_holds_the_stack_until_a_sync() {
    let (space, gate) = (Space::new("lost"), Gate::new("lost"));
    space.stack("s", inline(&gate.module, json!({"approval": "Auto"})));
    let engine = Pid::from_raw(gate.entered()).unwrap();
    // A sync from before the hold must not lift it.
    space.furrow(&["sync", "s"]).ok();
    // The engine is a descendant of the shared Furrow, and wrote its own id.
    kill_process(engine, Signal::KILL).unwrap();
    let stack = space.wait_for("s", "RunnerLost");
    assert_eq!(condition(&stack, "Stalled")["status"], "True");
    assert_has(message(&stack), "resources may exist that no state records");

    space.edit("s", inline(ECHO, json!({})));
    space.wait_for("s", "RunnerLost");
    assert_eq!(space.phases("s"), ["Failed"]);
    assert_eq!(space.sync("s"), "No drift\n");
}

#[test]
fn the_state_of_an_apply_whose_runner_was_killed_outlasts_the_stack() {
    let (space, gate) = (Space::new("orphan"), Gate::new("orphan"));
    space.stack("orphan", inline(&gate.module, json!({"approval": "Auto"})));
    let process = format!("/proc/{}/status", gate.entered());
    let status = std::fs::read_to_string(&process).unwrap();
    let runner = status.lines().find_map(|line| line.strip_prefix("PPid:")).unwrap();
    kill_process(Pid::from_raw(runner.trim().parse().unwrap()).unwrap(), Signal::KILL).unwrap();
    space.wait_for("orphan", "RunnerLost");

    gate.open();
    until_eq(
        || std::fs::read_to_string(&process).is_ok_and(|status| !status.contains("zombie")),
        false,
    );
    space.kubectl(&["delete", "stack", "orphan"]).ok();
    let rescued = std::fs::read_dir(Cluster::shared().folder.join("runners/rescued")).unwrap();
    let file =
        rescued.flatten().find(|file| file.file_name().to_string_lossy().starts_with("orphan-"));
    assert_has(&std::fs::read_to_string(file.unwrap().path()).unwrap(), "\"gated\"");
}

#[test]
fn the_controller_runs_against_any_cluster_with_the_printed_crds_and_refuses_local_paths() {
    let cluster = Cluster::own("controller", &["--no-controller"]);
    let space = Space::within(&cluster, "tenant");
    space.kubectl(&["delete", "crd", "stacks.furrow.dev", "runs.furrow.dev"]).ok();
    let controller = || {
        let mut command = space.command("furrow");
        command
            .args(["controller", "--runners", "process", "--dir"])
            .arg(cluster.folder.join("cache"));
        command
    };
    assert_has(&controller().run().refused(), "furrow crds");
    assert_has(&space.furrow(&["get"]).refused(), "furrow crds");
    let crds = space.command("furrow").args(["crds", "--with-policy"]).run().ok();
    space.client("kubectl", &["apply", "-f", "-"]).feed(&crds).ok();
    space.kubectl(&["wait", "--for=condition=Established", "crd", "--all"]).ok();

    let _controller = Process::start(&mut controller(), &cluster.folder.join("controller.log"));
    space.stack("inline", inline(ECHO, json!({"approval": "Auto"})));
    space.stack("local", json!({"source": {"git": {"url": "file:///srv/infra"}}}));
    space.ready("inline");
    assert_has(message(&space.wait_for("local", "InvalidSpec")), "local path");

    let repository = crate::harness::Repository::new("served", &[("main.tf", ECHO)]);
    let port = crate::harness::free_port();
    // Run as `git daemon`, the server would be a child that a signal to git does not reach.
    let daemon = format!("{}/git-daemon", repository.git(&["--exec-path"]).ok().trim());
    let mut daemon = space.command(&daemon);
    daemon
        .args(["--listen=127.0.0.1", "--export-all", &format!("--port={port}")])
        .arg(format!("--base-path={}", repository.folder.display()));
    let _daemon = Process::start(&mut daemon, &cluster.folder.join("git.log"));
    space.edit("local", json!({"approval": "Auto", "source": {"git": {"url": format!("git://127.0.0.1:{port}/.git"), "interval": "1s"}}}));
    assert_eq!(space.ready("local")["status"]["revision"], repository.revision());
}
