//! The seeded fault test. `cargo xtask faults` runs it for longer.

use std::fs;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Resource, Rlimit, Signal, prlimit};
use serde_json::json;

use crate::harness::processes::{child, kill};
use crate::harness::{Cluster, Round, Space, Trial, until};

const VICTIMS: [&str; 4] = ["engine", "runner", "controller", "API server"];
/// A short run has a full disk, the engine and its runner alone and together, the two others, and all four.
const FIRST_ROUNDS: [u8; 6] = [FULL_DISK, 1, 2, 4 | 8, 3, 15];
/// In place of any kill, the engine can write no file from then on.
const FULL_DISK: u8 = 16;

#[test]
#[ignore = "long"]
fn whatever_is_killed_and_whenever_no_resource_is_lost_or_made_twice() {
    let mut cluster = Cluster::own("faults", &["--no-controller"]);
    let mut controller = cluster.controller("cache", &cluster.kubeconfig());
    // The resources are in another cluster than the one that is killed.
    let trial = Trial::new(Space::within(&cluster, "faults"), Space::new("faults-world"));
    trial.run((&FIRST_ROUNDS, FULL_DISK), |trial, Round { name, mut spec, victims, delay }| {
        let note = cluster.folder.join("runner");
        let _ = fs::remove_file(&note);
        spec["env"] =
            json!([{"name": "KUBE_CONFIG_PATH", "value": Cluster::shared().kubeconfig()}]);
        spec["hooks"] = json!({"beforeApply": format!("echo $PPID >'{}'", note.display())});
        let before = trial.real(&name);
        trial.space.stack(&name, spec);
        let runner: i32 = until(|| {
            fs::read_to_string(&note)
                .unwrap_or_default()
                .trim()
                .parse()
                .map_err(|_| "no apply".into())
        });
        if victims == FULL_DISK {
            // A delay could outlast the apply, so the disk fills once the first resource has changed.
            let started = Instant::now();
            while trial.real(&name) == before {
                assert!(started.elapsed() < Duration::from_secs(180), "the apply changes nothing");
                std::thread::sleep(Duration::from_millis(5));
            }
        } else {
            std::thread::sleep(delay);
        }
        let engine = child(runner, "\0apply\0");
        if let Some(engine) = engine.filter(|_| victims == FULL_DISK) {
            let no_room = Rlimit { current: Some(0), maximum: Some(0) };
            trial.count(
                "full disks",
                prlimit(Pid::from_raw(engine), Resource::Fsize, no_room).is_ok().into(),
            );
        }
        let pids =
            [engine, Some(runner), Some(controller.id()), child(cluster.up.id(), "kube-apiserver")];
        trial.count("kills while the engine ran", engine.iter().count());
        for (bit, pid) in pids.into_iter().enumerate().filter(|(bit, _)| victims >> bit & 1 == 1) {
            trial.count(&format!("killed the {}", VICTIMS[bit]), pid.is_some_and(kill).into());
        }
        if victims & 8 != 0 {
            cluster.up.wait();
            cluster.restart(Signal::TERM, &["--no-controller"]);
        }
        if victims & 4 != 0 {
            controller = cluster.controller("cache", &cluster.kubeconfig());
        }
    });
}
