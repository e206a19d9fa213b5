//! Providers that stay running between checks.

use std::fs;

use serde_json::json;

use crate::harness::processes::{is_alive, kill};
use crate::harness::{Cluster, ENGINES, Repository, Space, assert_has, message, sha256, until_eq};

/// It reads a ConfigMap that only its own account may.
const MODULE: &str = r#"
variable "v" {}
provider "kubernetes" { insecure = true }
data "kubernetes_config_map_v1" "own" {
  metadata {
    name      = var.v
    namespace = "kept"
  }
}
output "o" { value = data.kubernetes_config_map_v1.own.data.text }
"#;
const KEPT: &str = "Checked with running providers";

/// The providers that have this in their environment.
fn holders(token: &str) -> Vec<i32> {
    let holds = |process: fs::DirEntry| {
        let read = |name| fs::read_to_string(process.path().join(name)).ok();
        (read("cmdline")?.contains("terraform-provider-") && read("environ")?.contains(token))
            .then_some(())?;
        process.file_name().to_str()?.parse().ok()
    };
    fs::read_dir("/proc").unwrap().flatten().filter_map(holds).collect()
}

#[test]
#[ignore = "long"]
fn a_provider_is_kept_within_its_bounds_and_no_stack_meets_anothers() {
    // The two Stacks must share their runner.
    let cluster = Cluster::own("kept", &["--max-runners", "1"]);
    let (space, repository) =
        (Space::within(&cluster, "kept"), Repository::new("kept", &[("main.tf", MODULE)]));
    space.profile("default", json!({"keepProviders": {}}));
    let [a, b] = [0, 1].map(|number| {
        let (engine, name) = ENGINES[number];
        space.account(name);
        space
            .kubectl(&[
                "create",
                "role",
                name,
                "--verb=get",
                "--resource=configmaps",
                "--resource-name",
                name,
            ])
            .ok();
        space
            .kubectl(&[
                "create",
                "rolebinding",
                name,
                "--role",
                name,
                &format!("--serviceaccount=kept:{name}"),
            ])
            .ok();
        let token = space.token(name, &[]);
        space.put_config_map(name, json!({"text": name}));
        space.put_secret(
            name,
            json!({"KUBE_TOKEN": token, "KUBE_HOST": space.server().0, "KUBE_CONFIG_PATH": ""}),
        );
        let spec = json!({
            "approval": "Auto", "engine": {"name": engine}, "retry": {"interval": "1h"},
            "vars": [{"name": "v", "value": name}], "envFrom": [{"secretRef": {"name": name}}],
        });
        space.stack(name, repository.spec(spec));
        space.ready_after(name, 1);
        (name, token)
    });
    let check = |name: &str| {
        space.sync(name);
        let uid = space.get("stack", name)["metadata"]["uid"].take();
        let log = format!("{name}-{:.8}-plan-log", sha256(uid.as_str().unwrap().as_bytes()));
        space.get("configmap", &log)["data"]["log"].to_string()
    };
    for ((name, token), (_, others)) in [(&a, &b), (&b, &a), (&a, &b)] {
        assert_has(&check(name), KEPT);
        let first = holders(token);
        assert_has(&check(name), KEPT);
        assert_eq!((first.len(), holders(token), holders(others)), (1, first, Vec::new()));
    }

    let (name, token) = (a.0, &a.1);
    let dead = holders(token)[0];
    kill(dead);
    until_eq(|| holders(token), [0; 0]);
    assert_has(&check(name), KEPT);

    // Drift is planned again in the ordinary way, and applied.
    let kept = holders(token)[0];
    space.put_config_map(name, json!({"text": "drifted"}));
    space.sync(name);
    assert_eq!(space.ready_after(name, 2)["status"]["outputs"]["o"], "drifted");
    assert!(!is_alive(kept));

    // It does not go on with a credential that the Stack no longer has.
    assert_has(&check(name), KEPT);
    space.patch("secret", name, json!({"stringData": {"KUBE_TOKEN": b.1}}));
    assert_has(message(&space.wait_for(name, "PlanFailed")), "forbidden");
    assert_eq!(holders(token), [0; 0]);
    space.edit(name, json!({"suspend": true}));

    let (name, token) = (b.0, &b.1);
    space.profile("default", json!({"keepProviders": {"maxMemoryMiB": 1}}));
    until_eq(|| check(name).contains(KEPT), false);
    assert_eq!(holders(token), [0; 0]);
    space.profile("default", json!({"keepProviders": {"maxAge": "2s"}}));
    assert_has(&check(name), KEPT);
    until_eq(|| holders(token), [0; 0]);

    repository.commit(&[("more.tf", "provider \"kubernetes\" { alias = \"other\" }")]);
    space.sync(name);
    let log = check(name);
    assert!(!log.contains(KEPT), "{log}");
}
