//! `furrow doctor`

use serde_json::json;

use crate::harness::{Cluster, ECHO, Run, Space, assert_has, command, helm, inline};

#[test]
fn a_sound_install_passes_and_each_fault_is_named_with_its_remedy() {
    let mut cluster = Cluster::own("doctor", &[]);
    let space = Space::within(&cluster, "doctor");
    let sound = space.furrow(&["doctor"]).ok();
    assert!(
        sound.lines().count() == 10 && sound.lines().all(|line| line.starts_with("ok ")),
        "{sound}"
    );
    assert_has(&space.with_verbs("viewer", &["list"]).furrow(&["doctor"]).ok(), "unknown  Kinds");

    space.stack("s", inline("output \"o\" { value = var.none }", json!({})));
    space.wait_for("s", "PlanFailed");
    space.policy("p", json!({"rules": [{"name": "r", "expression": "1 +"}]}));
    space.home().put_secret("chat", json!({"url": "example.com/secret-path"}));
    space.home().kubectl(&["label", "secret", "chat", "furrow.dev/notify=slack"]).ok();
    space.kubectl(&["delete", "validatingadmissionpolicybindings", "--all"]).ok();
    let field = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/policy";
    let older = json!([{"op": "remove", "path": field}]).to_string();
    space.kubectl(&["patch", "crd", "releases.furrow.dev", "--type=json", "-p", &older]).ok();
    let found = space.furrow(&["doctor"]);
    assert_eq!(found.code, Some(1));
    for part in [
        "broken   Kinds: older than this furrow: releases.furrow.dev\n         Upgrade the chart",
        "broken   Admission: an approver could give any name",
        "warning  Stacks: failing: doctor/s",
        "broken   Policies: doctor/p: spec.rules[0].expression",
        "broken   Notifications: chat: its key url must be",
    ] {
        assert_has(&found.stdout, part);
    }
    assert!(!found.stdout.contains("secret-path"));

    let kinds = space.command("furrow").args(["crds", "--with-policy"]).run().ok();
    space
        .command("kubectl")
        .args(["apply", "--server-side", "--force-conflicts", "-f", "-"])
        .feed(&kinds)
        .ok();
    space.kubectl(&["delete", "policy", "p"]).ok();
    space.home().kubectl(&["delete", "secret", "chat"]).ok();
    assert_eq!(space.furrow(&["doctor", "-o", "json"]).json()["findings"][1]["level"], "Ok");

    assert_has(&sound, "Only a bucket (store.bucket) keeps earlier versions");
    space.home().stack("inside", inline(ECHO, json!({"approval": "Auto"})));
    space.home().ready_after("inside", 1);
    let install = |template: &str, values: &[&str]| {
        let objects = helm("template", &["--show-only", template]).args(values).run().ok();
        command("kubectl")
            .env("KUBECONFIG", cluster.kubeconfig())
            .args(["apply", "-f", "-"])
            .feed(&objects)
            .ok();
        space.furrow(&["doctor"]).stdout
    };
    install("templates/deployment.yaml", &[]);
    let exposed = install("templates/network-policies.yaml", &[]);
    assert_has(&exposed, "if furrow-system were deleted: furrow-system/inside");
    assert_has(&exposed, "from the node's metadata address in: doctor\n");
    let covering = ["--set", "networkPolicy.runnerNamespaces={doctor}"];
    assert_has(&install("templates/network-policies.yaml", &covering), "ok       Network");

    cluster.up.end(rustix::process::Signal::TERM);
    assert_eq!(space.furrow(&["doctor"]).code, Some(1));
}
