//! A controller that is killed after each of its writes, and two that both think they lead.

use std::fs;
use std::net::TcpStream;
use std::path::Path;
use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::harness::processes::kill;
use crate::harness::{
    Cluster, Process, Space, condition, free_port, inline, relay, until, until_eq,
};

/// A module that adds its variable to `trace` each time that is applied.
fn traced(trace: &Path) -> String {
    format!(
        "variable \"v\" {{ default = \"0\" }}\nresource \"terraform_data\" \"t\" {{\n triggers_replace = var.v\n \
         provisioner \"local-exec\" {{ command = \"echo ${{var.v}} >>'{}'\" }}\n}}\noutput \"o\" {{ value = terraform_data.t.triggers_replace }}",
        trace.display()
    )
}

fn applied(trace: &Path) -> Vec<usize> {
    fs::read_to_string(trace).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

#[test]
#[ignore = "long"]
fn a_crash_after_each_write_of_an_apply_applies_nothing_twice() {
    let cluster = Cluster::own("crashes", &["--no-controller"]);
    let (space, port, trace) =
        (Space::within(&cluster, "crashes"), free_port(), cluster.folder.join("trace"));
    let _proxy = Process::start(
        space.command("kubectl").args(["proxy", "--port", &port.to_string()]),
        &cluster.folder.join("proxy.log"),
    );
    until(|| TcpStream::connect(("127.0.0.1", port)).map_err(|error| error.to_string()));

    // How many writes the controller has left, its id, and the writes that it was killed after.
    let fuse = Arc::new((AtomicI32::new(0), AtomicI32::new(0), Mutex::new(Vec::<String>::new())));
    let lit = fuse.clone();
    let answered = move |line: &str| {
        let matters =
            !line.starts_with("GET ") && !line.contains("/events") && !line.contains("-log?");
        let last = matters && lit.0.fetch_sub(1, Ordering::SeqCst) == 1;
        if last {
            kill(lit.1.load(Ordering::SeqCst));
            lit.2.lock().unwrap().push(line.into());
        }
        !last
    };
    let server = json!({"server": format!("http://127.0.0.1:{}", relay(port, |_| true, answered))});
    let config = json!({"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c"}}], "clusters": [{"name": "c", "cluster": server}]});
    let kubeconfig = cluster.folder.join("relayed");
    fs::write(&kubeconfig, config.to_string()).unwrap();
    let start = || {
        let controller = cluster.controller("cache", &kubeconfig);
        fuse.1.store(controller.id(), Ordering::SeqCst);
        controller
    };

    let mut controller = start();
    let outputs = json!({"secret": {"name": "out"}});
    space.stack(
        "s",
        inline(
            &traced(&trace),
            json!({"approval": "Auto", "outputs": outputs, "historyLimit": 100}),
        ),
    );
    space.ready("s");
    let is_done = |round: i32| {
        let stack = space.get("stack", "s");
        condition(&stack, "Ready")["reason"] == "NoDrift"
            && stack["status"]["outputs"]["o"] == round.to_string().as_str()
    };
    let mut round = 0;
    while fuse.2.lock().unwrap().len() == round as usize {
        round += 1;
        fuse.0.store(round, Ordering::SeqCst);
        space.set_v("s", &round.to_string());
        until_eq(|| controller.has_ended() || is_done(round), true);
        if controller.has_ended() {
            controller = start();
        }
        until_eq(|| is_done(round), true);
        assert_eq!(
            applied(&trace),
            Vec::from_iter(0..=round as usize),
            "after {:?}",
            fuse.2.lock().unwrap().last()
        );
        assert_eq!(
            (space.lock_holder("s"), &space.secret("out")["o"]),
            (Value::Null, &round.to_string())
        );
    }
    let crashes = fuse.2.lock().unwrap().concat();
    for write in [
        "/leases/",
        "/runs/",
        "/secrets/stack-s-",
        "/secrets/tfstate-",
        "/secrets/out",
        "/stacks/s/status",
    ] {
        assert!(crashes.contains(write), "no crash came after a write to {write}");
    }
}

#[test]
#[ignore = "long"]
fn two_controllers_that_both_think_they_lead_apply_nothing_twice() {
    let cluster = Cluster::own("two-leaders", &["--no-controller"]);
    let space = Space::within(&cluster, "two-leaders");
    let _controllers = ["one", "other"].map(|name| cluster.controller(name, &cluster.kubeconfig()));
    let names = ["a", "b", "c"];
    for name in names {
        space.stack(name, inline(&traced(&cluster.folder.join(name)), json!({"approval": "Auto"})));
    }
    for round in 0..4 {
        names.iter().for_each(|name| space.set_v(name, &round.to_string()));
        for name in names {
            space.wait(name, |stack| {
                condition(stack, "Ready")["reason"] == "NoDrift"
                    && stack["status"]["outputs"]["o"] == round.to_string().as_str()
            });
            assert_eq!(applied(&cluster.folder.join(name)), Vec::from_iter(0..=round));
            until_eq(|| space.lock_holder(name), Value::Null);
        }
    }
}
