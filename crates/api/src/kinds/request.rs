//! The `ResourceRequest` kind.

#![allow(clippy::duplicated_attributes, reason = "printer columns of one type are not duplicates")]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::definition::{CLASS, ID, TYPE};
use crate::values::names;

/// A resource that an application needs.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "furrow.dev",
    version = "v1",
    kind = "ResourceRequest",
    namespaced,
    category = "furrow",
    status = "ResourceRequestStatus",
    doc = "An application's request for a resource, whose outputs arrive in a Secret beside it.",
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"),
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message"
    ),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct ResourceRequestSpec {
    /// The type, such as postgres.
    #[serde(rename = "type")]
    #[schemars(length(max = 127), regex(pattern = TYPE))]
    pub kind: String,
    /// The class. Defaults to "default".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = CLASS))]
    pub class: Option<String>,
    /// The id. The default is the request's name. In one application and environment, requests with
    /// the same type, class and id share one resource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = ID))]
    pub id: Option<String>,
    /// The name of the workload that uses the resource, for selectors in definitions.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = CLASS))]
    pub workload: Option<String>,
    /// Values for the definition's parameters. Placeholders in them are not expanded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::values::schema::any_object")]
    pub params: Option<Value>,
    /// The Secret for the outputs: strings raw, other types as JSON. The default is the request's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub secret_name: Option<String>,
}

/// The request's status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceRequestStatus {
    /// The generation that the conditions describe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, Reconciling and Stalled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The application and environment, from the namespace's labels.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub context: Option<RequestContext>,
    /// The Secret that has the outputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// The outputs that are not secret.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "crate::values::schema::any_object")]
    pub outputs: BTreeMap<String, Value>,
    /// The names of outputs that are only in the Secret.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld_outputs: Vec<String>,
    /// The resource, and up to 100 provisioned with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<ResourceStatus>,
    /// The last lines of a failed module's log, with secrets masked, if the definition allows it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<String>,
}

/// An application's environment.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequestContext {
    /// The namespace that has the definitions and the Stacks.
    pub platform: String,
    /// The application.
    pub app: String,
    /// The environment.
    pub env: String,
    /// The environment's type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub env_type: Option<String>,
}

/// One resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResourceStatus {
    /// TYPE.CLASS#ID.
    pub resource: String,
    /// The definition that matches it best.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub definition: Option<String>,
    /// Its Stack, or release/NAME, in the platform's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<String>,
    /// The reason for its status.
    pub reason: String,
    /// The resources that it depends on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needs: Vec<String>,
    /// Up to 20 definitions of this type, best match first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Candidate>,
}

/// A definition of the right type.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Candidate {
    /// Its name.
    pub definition: String,
    /// The match score: 8 for the id, plus 4 for env, 2 for app and 1 for envType. Unset if it doesn't match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<i32>,
    /// The criteria that match, or that don't.
    pub why: String,
}
