//! A runner's pod is evicted, deleted or OOM-killed in the middle of an apply.

use serde_json::json;

use crate::harness::{PodGate, Pods, Run, assert_has, message, until_eq};

#[test]
fn an_eviction_stops_an_apply_in_good_order() {
    let pods = Pods::shared();
    let space = pods.space("evicted");
    space.trust_runners(json!({}));
    let gate = PodGate::enter(&space, "a", json!({}));
    let kept = &space.get("pod", &gate.pod)["metadata"]["annotations"];
    assert_eq!(kept["cluster-autoscaler.kubernetes.io/safe-to-evict"], "false");

    let eviction =
        json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": gate.pod}});
    let path = format!("/api/v1/namespaces/evicted/pods/{}/eviction", gate.pod);
    pods.command("kubectl")
        .args(["create", "--raw", &path, "-f", "-"])
        .feed(&eviction.to_string())
        .ok();
    // An interrupted apply is soon tried again, and that one must not wait.
    gate.open_for_good();
    until_eq(|| space.get("pod", &gate.pod), json!(null));
    until_eq(|| space.runs("a")[0]["status"]["reason"].clone(), "Interrupted");
    assert_has(&space.furrow(&["state", "pull", "a"]).ok(), "evicted/first-");
    space.ready("a");
    assert_eq!(gate.made(), 1);
}

#[test]
fn a_runner_that_is_oom_killed_says_so_and_what_it_made_is_salvaged() {
    let pods = Pods::shared();
    let space = pods.space("starved");
    space.trust_runners(
        json!({"resources": {"requests": {"memory": "8Mi"}, "limits": {"memory": "400Mi"}}}),
    );
    let gate = PodGate::enter(&space, "a", json!({}));
    space.starve(&gate.pod);
    let held = space.wait_for("a", "ResourcesInDoubt");
    assert_has(message(&held), "OOMKilled");
    assert_eq!(space.runs("a")[0]["status"]["reason"], "OutOfMemory");
    assert_eq!(held["status"]["inDoubt"][0]["address"], "terraform_data.gated");
    assert_has(&space.furrow(&["state", "pull", "a"]).ok(), "starved/first-");

    gate.open_for_good();
    space.furrow(&["recover", "a", "--create-rest"]).ok();
    space.ready("a");
    assert_eq!(gate.made(), 1);
    until_eq(|| space.get("pod", &gate.pod), json!(null));
}

#[test]
fn a_pod_that_dies_with_its_folder_is_proved_dead_and_leaves_in_doubt_only_what_was_in_flight() {
    let pods = Pods::shared();
    let space = pods.space("vanished");
    space.trust_runners(json!({}));
    let settings =
        [("secret_suffix", "own"), ("namespace", "vanished"), ("in_cluster_config", "true")];
    let config = settings.map(|(name, value)| json!({"name": name, "value": value}));
    let gate =
        PodGate::enter(&space, "a", json!({"backend": {"type": "kubernetes", "config": config}}));
    assert!(!space.lock_holder("own").is_null());
    // An engine that is stopped can't end in good order.
    space.exec(&gate.pod, "killall -STOP tofu").ok();
    space
        .kubectl(&["delete", "pod", &gate.pod, "--force", "--grace-period=0", "--wait=false"])
        .ok();

    let held = space.wait_for("a", "ResourcesInDoubt");
    assert_has(message(&held), "was deleted");
    let doubts = held["status"]["inDoubt"].as_array().unwrap();
    assert_eq!(Vec::from_iter(doubts.iter().map(|one| &one["address"])), ["terraform_data.gated"]);
    let password = space.list("configmaps", "stack=a")[0]["data"]["password"].take();
    let state = space.furrow(&["state", "pull", "a"]).json();
    let generated =
        state["resources"].as_array().unwrap().iter().find(|one| one["type"] == "random_password");
    assert_eq!(generated.unwrap()["instances"][0]["attributes"]["result"], password);
    assert!(space.lock_holder("own").is_null());
    until_eq(|| space.get("pod", &gate.pod), json!(null));
    gate.open_for_good();
    space.furrow(&["recover", "a", "--create-rest"]).ok();
    space.ready("a");
    assert_eq!(gate.made(), 1);
}
