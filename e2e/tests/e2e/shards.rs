//! Several controllers, each for the Stacks with its label.

use serde_json::{Value, json};

use crate::harness::{Cluster, ECHO, Run, Space, assert_has, calls, command, inline, until_eq};

fn stack(name: &str, shard: &str, spec: Value) -> Value {
    let mut stack = Space::manifest(name, inline(ECHO, spec));
    stack["metadata"]["labels"] = json!({"furrow.dev/shard": shard});
    stack
}

/// The controllers, by their folders, that have run an engine for the Stack.
fn servers(name: &str) -> Vec<String> {
    let folder =
        |call: &String| call.split("/runners/").next().unwrap().rsplit('/').next().unwrap().into();
    let mut all: Vec<String> = calls(&format!("/stacks/{name}-")).iter().map(folder).collect();
    all.dedup();
    all
}

#[test]
#[ignore = "long"]
fn each_shard_serves_its_own_stacks_which_may_depend_on_anothers_and_move() {
    let cluster = Cluster::own("shards", &[]);
    let (_east, _west) = (cluster.shard("east"), cluster.shard("west"));
    let space = Space::within(&cluster, "shards");
    let reads =
        json!([{"name": "v", "valueFrom": {"stackOutput": {"name": "sharded-a", "output": "o"}}}]);
    space.apply(&stack("sharded-a", "east", json!({"approval": "Auto", "onDelete": "Destroy"})));
    space.apply(&stack("sharded-b", "west", json!({"approval": "Auto", "vars": reads})));
    space.apply(&stack("sharded-c", "north", json!({"approval": "Auto"})));
    let spec = json!({"template": {"spec": inline(ECHO, json!({"approval": "Auto"}))}, "environments": [{"name": "d"}]});
    let metadata = json!({"name": "sharded", "labels": {"furrow.dev/shard": "west"}});
    space.apply(&json!({"apiVersion": "furrow.dev/v1", "kind": "StackSet", "metadata": metadata, "spec": spec}));
    space.ready_after("sharded-b", 1);
    space.set_v("sharded-a", "second");
    assert_eq!(space.ready_after("sharded-b", 2)["status"]["outputs"]["o"], "second");
    space.ready_after("sharded-d", 1);
    assert_eq!(
        ["a", "b", "d"].map(|name| servers(&format!("sharded-{name}"))),
        [["east"], ["west"], ["west"]]
    );
    assert_eq!(space.get("stack", "sharded-c")["status"]["observedGeneration"], -1);

    space.kubectl(&["label", "stack", "sharded-c", "furrow.dev/shard-"]).ok();
    space.ready_after("sharded-c", 1);
    space.kubectl(&["label", "stack", "sharded-c", "furrow.dev/shard=east"]).ok();
    space.set_v("sharded-c", "moved");
    assert_eq!(space.ready_after("sharded-c", 2)["status"]["outputs"]["o"], "moved");
    assert_eq!(servers("sharded-c"), ["shards", "east"]);

    space.kubectl(&["delete", "stack", "sharded-a", "--wait=false"]).ok();
    space.wait_for("sharded-a", "AwaitingDependants");
    space.kubectl(&["delete", "stack", "sharded-b"]).ok();
    until_eq(|| space.get("stack", "sharded-a"), Value::Null);
    assert_has(
        &command("furrow").args(["controller", "--shard", "East"]).run().refused(),
        "lower-case",
    );
}
