//! An apply outlives the controller that started it.

use serde_json::json;

use crate::harness::{PodGate, Pods, Space, until, until_eq};

#[track_caller]
fn assert_applied_once(space: &Space, name: &str, gate: &PodGate) {
    gate.open();
    space.ready_after(name, 1);
    assert_eq!((space.phases(name), gate.made()), (vec!["Applied".into()], 1));
    assert_eq!(space.runs(name)[0]["status"]["runner"]["name"], gate.pod);
    assert!(space.lock_holder(name).is_null());
    until_eq(|| space.get("pod", &gate.pod), json!(null));
}

#[test]
fn another_replica_follows_the_same_run_after_a_kill_and_through_an_upgrade() {
    let pods = Pods::alone();
    let space = pods.space("failover");
    space.trust_runners(json!({}));

    let gate = PodGate::enter(&space, "killed", json!({}));
    pods.leader_but(&pods.kill_leader());
    assert_applied_once(&space, "killed", &gate);
    pods.settle();

    let (gate, old) = (PodGate::enter(&space, "upgraded", json!({})), pods.leader());
    pods.install(&["--set", "podAnnotations.upgraded=yes"]);
    assert_ne!(pods.leader(), old);
    assert_applied_once(&space, "upgraded", &gate);
}

#[test]
fn a_leader_that_wakes_to_find_another_stops() {
    let pods = Pods::alone();
    let frozen = pods.leader();
    pods.signal(&frozen, "STOP");
    pods.leader_but(&frozen);
    pods.signal(&frozen, "CONT");
    let end = "jsonpath={.status.containerStatuses[0].lastState.terminated.message}";
    until(|| {
        let said = pods.kubectl(&["get", "pod", &frozen, "-o", end]).ok();
        said.contains("no longer the leader").then_some(()).ok_or(said)
    });
    assert_ne!(pods.leader(), frozen);
}
