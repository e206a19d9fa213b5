//! A real Vault, which takes the service accounts of one namespace.

use serde_json::{Value, json};

use super::servers::await_port;
use super::{Output, Process, Run, Space, command, free_port, need, scratch, until};

pub struct Vault {
    address: String,
    _process: Process,
}

impl Vault {
    /// Its role `stacks` is for the namespace's service account `default`, and has this policy.
    pub fn start(space: &Space, policy: &str) -> Self {
        need("vault");
        let folder = scratch(&format!("vault-{}", space.name));
        let port = free_port();
        let mut server = command("vault");
        server.args(["server", "-dev", "-dev-root-token-id=root", "-dev-no-store-token"]);
        server.arg(format!("-dev-listen-address=127.0.0.1:{port}"));
        let _process = Process::start(&mut server, &folder.join("log"));
        await_port(port);
        let vault = Self { address: format!("http://127.0.0.1:{port}"), _process };
        // The engine at secret/ is the last thing that it sets up.
        until(|| {
            let mounts = vault.call(&["secrets", "list"], "");
            mounts.stdout.contains("secret/").then_some(()).ok_or(mounts.stderr)
        });

        let reviewer = format!("{}-reviewer", space.name);
        space.account(&reviewer);
        let account = format!("--serviceaccount={}:{reviewer}", space.name);
        let role = "--clusterrole=system:auth-delegator";
        space.kubectl(&["create", "clusterrolebinding", &reviewer, role, &account]).ok();
        let (server, authority) = space.server();
        vault.write("sys/auth/kubernetes", json!({"type": "kubernetes"}));
        vault.write(
            "auth/kubernetes/config",
            json!({"kubernetes_host": server, "kubernetes_ca_cert": authority, "disable_local_ca_jwt": true, "token_reviewer_jwt": space.token(&reviewer, &[])}),
        );
        vault.write("sys/policies/acl/stacks", json!({"policy": policy}));
        vault.write(
            "auth/kubernetes/role/stacks",
            json!({"bound_service_account_names": "default", "bound_service_account_namespaces": space.name, "audience": "vault", "token_policies": "stacks"}),
        );
        vault
    }

    /// What goes in `spec.vault`.
    pub fn spec(&self) -> Value {
        json!({"address": self.address, "role": "stacks"})
    }

    pub fn call(&self, args: &[&str], input: &str) -> Output {
        command("vault")
            .env("VAULT_ADDR", &self.address)
            .env("VAULT_TOKEN", "root")
            .args(args)
            .feed(input)
    }

    #[track_caller]
    pub fn write(&self, path: &str, data: Value) {
        self.call(&["write", path, "-"], &data.to_string()).ok();
    }

    /// How many tokens there are, beside the root's.
    pub fn tokens(&self) -> usize {
        let listed = self.call(&["list", "-format=json", "auth/token/accessors"], "").json();
        listed.as_array().unwrap().len() - 1
    }
}
