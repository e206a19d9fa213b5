//! What is done to Furrow itself: an older etcd, a lost store, and its CRDs deleted.

use std::fs;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{
    Cluster, ECHO, Run, Space, assert_has, command, inline, message, scratch, sha256, until_eq,
};

#[test]
#[ignore = "long"]
fn an_older_etcd_a_lost_store_and_deleted_crds_lose_destroy_and_repeat_nothing() {
    let flags = ["--compat", "flux"];
    let (mut cluster, folder) = (Cluster::own("uninstall", &flags), scratch("uninstall-files"));
    let (space, log) = (Space::within(&cluster, "uninstall"), folder.join("log"));
    let resource = |name: &str| {
        let note = |word: &str| format!("command = \"echo {word} {name} >>'{}'\"", log.display());
        format!(
            "resource \"terraform_data\" \"{name}\" {{\n provisioner \"local-exec\" {{ {} }}\n provisioner \"local-exec\" {{\n when = destroy\n {}\n }}\n}}\n",
            note("made"),
            note("destroyed")
        )
    };
    let destroying =
        |module: &str| inline(module, json!({"approval": "Auto", "onDelete": "Destroy"}));
    let noise = Vec::from_iter(
        (0..40_000u32).flat_map(|number| hex::decode(sha256(&number.to_be_bytes())).unwrap()),
    );
    fs::write(folder.join("noise"), noise).unwrap();
    let large = format!(
        "{ECHO}resource \"terraform_data\" \"large\" {{ triggers_replace = filebase64({:?}) }}",
        folder.join("noise")
    );
    space.stack("large", destroying(&large));
    space.stack("s", destroying(&resource("a")));
    space.ready_after("large", 1);
    space.ready_after("s", 1);

    let copy = |from: &str, to: &str, cluster: &mut Cluster| {
        cluster.up.end(Signal::TERM);
        let _ = fs::remove_dir_all(cluster.folder.join(to));
        command("cp").current_dir(&cluster.folder).args(["-a", from, to]).run().ok();
        cluster.restart(Signal::TERM, &flags);
    };
    copy("etcd", "backup", &mut cluster);
    let both = resource("a") + &resource("b");
    space.edit("s", destroying(&both));
    space.ready_after("s", 2);
    let newer = space.furrow(&["state", "pull", "s"]).ok();
    copy("backup", "etcd", &mut cluster);
    space.edit("s", destroying(&both));
    assert_has(message(&space.wait_for("s", "StateConflict")), "after a restore from a backup");
    space.client("furrow", &["state", "push", "s", "-"]).feed(&newer).ok();
    space.ready_after("s", 1);

    let state = space.furrow(&["state", "pull", "large"]).ok();
    cluster.restart(Signal::TERM, &["--no-controller"]);
    space.home().kubectl(&["delete", "secrets", "--all"]).ok();
    fs::remove_dir_all(cluster.folder.join("serials")).unwrap();
    cluster.restart(Signal::TERM, &flags);
    assert_eq!(space.sync("large"), "No drift\n");
    assert!(space.furrow(&["state", "pull", "large"]).ok() == state);

    let template = json!({"spec": destroying(&resource("member"))});
    let set = json!({"template": template, "environments": [{"name": "prod"}]});
    space.apply(&json!({"apiVersion": "furrow.dev/v1", "kind": "StackSet", "metadata": {"name": "app"}, "spec": set}));
    let repository =
        crate::harness::Repository::new("uninstall", &[("main.tf", &resource("front"))]);
    space.flux_source("source", &repository);
    let source = json!({"kind": "GitRepository", "name": "source"});
    space.flux("front", json!({"approvePlan": "auto", "interval": "1h", "destroyResourcesOnDeletion": true, "sourceRef": source})).ready();
    space.ready_after("app-prod", 1);
    let delete = |crd: &str| space.kubectl(&["delete", "crd", crd, "--timeout=180s"]).ok();
    delete("terraforms.infra.contrib.fluxcd.io");
    delete("stacksets.furrow.dev");
    for name in ["front", "app-prod"] {
        assert_eq!(space.get("stack", name)["metadata"]["deletionTimestamp"], Value::Null);
    }
    delete("runs.furrow.dev");
    delete("stacks.furrow.dev");
    assert!(!fs::read_to_string(&log).unwrap().contains("destroyed"));

    cluster.restart(Signal::TERM, &flags);
    let listed =
        || space.furrow(&["get", "-o", "json"]).json()["unmanagedStates"].as_array().map(Vec::len);
    until_eq(listed, Some(4));
    space.furrow(&["recover", "s", "--restore"]).ok();
    space.ready_after("s", 0);
    assert_eq!(fs::read_to_string(&log).unwrap().lines().count(), 4);
}
