//! HashiCorp Vault as a source of values.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{KeyRef, Span};

/// A Vault server. Furrow logs in as the runners' service account.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Vault {
    /// The Vault server's URL.
    #[schemars(length(max = 2048), regex(pattern = "^https?://[^@]+$"))]
    pub address: String,
    /// The role of the Kubernetes auth method. Its audience must be vault.
    #[schemars(length(min = 1, max = 253))]
    pub role: String,
    /// The Kubernetes auth method's mount path. Defaults to kubernetes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub auth_mount: Option<String>,
    /// A Vault namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub namespace: Option<String>,
    /// A Secret key with Vault's CA certificate, in PEM.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ca_secret_ref: Option<KeyRef>,
}

/// A key of a Vault secret. Outside a KV engine it is dynamic: created for each plan and apply,
/// then revoked.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct VaultRef {
    /// The path, as in the vault CLI, such as secret/shop or database/creds/app.
    #[schemars(length(min = 1, max = 1024))]
    pub path: String,
    /// The key.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
    /// Data to send for a dynamic secret that needs a write request.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, String>,
    /// How long to wait before using a dynamic secret. Defaults to 10s for a new AWS IAM user's key, otherwise 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ready_after: Option<Span>,
}
