//! Runners stay warm, and then go.

use serde_json::json;

use crate::harness::{ECHO, Pods, Space, inline, until_eq};

fn left(space: &Space) -> String {
    space.kubectl(&["get", "jobs,pods,secrets", "-l", "furrow.dev/runner", "-o", "name"]).ok()
}

fn pods_started(space: &Space) -> usize {
    space
        .kubectl(&["get", "events", "--field-selector=reason=SuccessfulCreate", "-o", "name"])
        .ok()
        .lines()
        .count()
}

#[test]
fn a_second_check_starts_no_pod_unless_the_identity_has_changed_and_nothing_is_left_after_the_idle_time()
 {
    // Other tests' runners would take its place under the limits.
    let pods = Pods::alone();
    let space = pods.space("warm");
    space.profile("default", json!({"idleTimeout": "10s"}));
    space.stack("a", inline(ECHO, json!({"approval": "Auto"})));
    space.ready_after("a", 1);
    let first = left(&space);
    space.sync("a");
    assert_eq!((first.lines().count(), left(&space), pods_started(&space)), (3, first.clone(), 1));

    // A pod keeps the cloud identity that its service account had when the pod was created.
    space.kubectl(&["annotate", "serviceaccount", "default", "example.com/role=other"]).ok();
    let pods_after_a_check = || {
        space.sync("a");
        pods_started(&space)
    };
    until_eq(pods_after_a_check, 2);
    until_eq(|| left(&space), "");

    space.profile("default", json!({"isolation": "Run"}));
    until_eq(|| pods_started(&space), 3);
    until_eq(|| left(&space), "");
}

#[test]
fn a_shard_has_its_own_leader_and_runners_and_no_process_outlasts_its_order() {
    let pods = Pods::alone();
    pods.install(&["--set", "shards={east}"]);
    let space = pods.space("warm-shard");
    let hooks = json!({"afterPlan": "setsid sleep 1234 </dev/null >/dev/null 2>&1 &"});
    let mut stack = Space::manifest(
        "a",
        inline("resource \"random_pet\" \"p\" {}", json!({"approval": "Auto", "hooks": hooks})),
    );
    stack["metadata"]["labels"] = json!({"furrow.dev/shard": "east"});
    space.apply(&stack);
    space.ready_after("a", 1);
    let leader = pods
        .kubectl(&["get", "lease", "furrow-leader-east", "-o", "jsonpath={.spec.holderIdentity}"])
        .ok();
    assert!(leader.starts_with("furrow-east-"), "{leader}");
    assert_eq!(space.list("pods", "furrow.dev/shard=east").len(), 1);
    space.sync("a");
    let left = space.exec(&space.runners()[0], "ps -o args").ok();
    assert!(
        !["terraform-provider", "proxy serve", "sleep"].iter().any(|one| left.contains(one)),
        "{left}"
    );
    pods.install(&[]);
}
