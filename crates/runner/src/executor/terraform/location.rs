//! Telling whether two modules' backends point at one state.

use furrow_core::{Digest, Hasher};
use serde_json::Value;

/// The settings of any backend that say where a state is, and not how to get in.
const SETTINGS: [&str; 21] = [
    "address",
    "bucket",
    "config_context",
    "config_path",
    "conn_str",
    "container_name",
    "endpoint",
    "endpoints",
    "host",
    "hostname",
    "key",
    "name",
    "namespace",
    "organization",
    "path",
    "prefix",
    "schema_name",
    "secret_suffix",
    "storage_account_name",
    "workspace_key_prefix",
    "workspaces",
];
/// The environment variables that stand in for those.
const VARIABLES: [&str; 17] = [
    "AWS_ENDPOINT_URL",
    "AWS_ENDPOINT_URL_S3",
    "AWS_S3_ENDPOINT",
    "CONSUL_HTTP_ADDR",
    "KUBE_CONFIG_PATH",
    "KUBE_CTX",
    "KUBE_HOST",
    "KUBE_NAMESPACE",
    "PGDATABASE",
    "PGHOST",
    "PGPORT",
    "PG_CONN_STR",
    "PG_SCHEMA_NAME",
    "TF_CLOUD_HOSTNAME",
    "TF_CLOUD_ORGANIZATION",
    "TF_CLOUD_PROJECT",
    "TF_HTTP_ADDRESS",
];

/// A digest of where `backend`, as `init` recorded it, keeps the workspace's state.
pub fn digest(
    backend: &Value,
    workspace: &str,
    variable: impl Fn(&str) -> Option<String>,
) -> Digest {
    let mut hasher = Hasher::default();
    hasher.part(backend["type"].to_string()).part(workspace);
    for name in SETTINGS {
        hasher.part(backend["config"][name].to_string());
    }
    for name in VARIABLES {
        hasher.part(variable(name).unwrap_or_default());
    }
    hasher.digest()
}

/// The settings that name the state in `backend`. An address may have a password in it, and is left out.
pub fn words(backend: &Value) -> String {
    let is_name = |name: &&str| !["address", "conn_str", "endpoint", "host"].contains(name);
    let setting = |name| Some(format!("{name} {}", backend["config"][name].as_str()?));
    Vec::from_iter(SETTINGS.into_iter().filter(is_name).filter_map(setting)).join(", ")
}

/// The cluster of an order's kubeconfig. Its path, which is the runner's choice, does not tell.
pub fn server(kubeconfig: &str) -> String {
    let config: Value = serde_json::from_str(kubeconfig).unwrap_or_default();
    config["clusters"][0]["cluster"]["server"].to_string()
}
