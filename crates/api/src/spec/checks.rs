//! What a Stack asks of its plans and of its resources, and what it publishes of a plan.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Span;
use crate::values::names;

/// A check that must succeed. Set exactly one of http and tcp. In both, ${NAME} inserts an output.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.http) != has(self.tcp)",
    "message": HealthCheck::RULE,
}]))]
pub struct HealthCheck {
    /// The name shown in messages.
    pub name: String,
    /// A URL that must answer a GET with a status from 200 to 399.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub http: Option<String>,
    /// A HOST:PORT that must accept a connection.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tcp: Option<String>,
    /// The check's timeout.
    #[serde(default = "default_timeout")]
    pub timeout: Span,
}

impl HealthCheck {
    pub(crate) const RULE: &str = "set exactly one of http and tcp";
}

/// A service that is sent the engine's plan in JSON, with its secrets, and may refuse it. It must
/// answer 200 with a JSON object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanWebhook {
    /// The webhook's URL.
    #[schemars(length(max = 2048), regex(pattern = "^https?://[^@]+$"))]
    pub url: String,
    /// The request body. Defaults to the plan itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::values::schema::any_object")]
    pub body: Option<serde_json::Value>,
    /// The dotted path in body at which to insert the plan. If unset, it is not sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan_at: Option<String>,
    /// A template over the response's fields, such as ${passed}.
    pub test: String,
    /// The required result of test. Defaults to true or yes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expect: Option<String>,
    /// A template for the rejection message. Defaults to the whole response.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// A folder on the runner, relative to the module, with any of ca.crt, tls.crt and tls.key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tls_folder: Option<String>,
    /// The request's timeout.
    #[serde(default = "default_timeout")]
    pub timeout: Span,
}

/// A Secret whose key tfplan has the newest plan with changes, as the engine's JSON in gzip.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanSecret {
    /// The Secret's name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub name: String,
    /// The Secret's labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
}

/// A resource or a data source in the state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct InventoryEntry {
    /// Its type.
    #[serde(rename = "type")]
    pub kind: String,
    /// Its name in its module.
    pub name: String,
    /// Its ARN, or else its id, with secrets masked.
    pub id: String,
}

impl InventoryEntry {
    /// The most that a status lists.
    pub const MOST: usize = 1000;
}

fn default_timeout() -> Span {
    Span::seconds(20)
}
