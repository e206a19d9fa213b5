//! The `Query` kind, by which the command line asks the controller something.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One request to the controller.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "furrow.dev",
    version = "v1",
    kind = "Query",
    plural = "queries",
    namespaced,
    status = "QueryStatus",
    doc = "A request from the furrow command to the controller, and its answer. The command creates and deletes it, so you never write one."
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{"rule": "self == oldSelf", "message": "a Query can't be changed"}]))]
pub struct QuerySpec {
    /// The user who creates the Query. The admission policy enforces this.
    pub asker: Asker,
    /// The age public key to encrypt the answer to.
    #[schemars(length(max = 4096))]
    pub recipient: String,
    /// The request, in JSON.
    #[schemars(length(max = 16384))]
    pub request: String,
    /// The request's data, encrypted for the controller, in base64.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub payload: String,
}

/// A user, as the API server has authenticated them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Asker {
    /// The user's name.
    pub username: String,
    /// The user's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
    /// The user's groups.
    #[serde(default)]
    pub groups: Vec<String>,
    /// Extra attributes from the authenticator.
    #[serde(default)]
    pub extra: BTreeMap<String, Vec<String>>,
}

/// The controller's answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QueryStatus {
    /// The answer, or its next part, encrypted to the recipient, in base64.
    pub answer: String,
    /// Whether another part follows.
    #[serde(default)]
    pub more: bool,
}
