use rustix::process::Signal;
use serde_json::json;

use crate::harness::{
    Cluster, ECHO, Gate, Process, Run, Space, assert_has, calls, inline, message,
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
