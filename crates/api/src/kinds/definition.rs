//! The `ResourceDefinition` kind.

#![allow(clippy::duplicated_attributes, reason = "printer columns of one type are not duplicates")]

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::values::names;
use crate::{ApprovalMode, DriftMode, OnDelete, Span};

/// What a resource's type may be.
pub(crate) const TYPE: &str = "^([a-z0-9][-a-z0-9]*/)?[a-z0-9][-a-z0-9]*$";
/// Its class.
pub(crate) const CLASS: &str = "^[a-z0-9][-a-z0-9]*$";
/// Its id. It is safe in a path, and in code.
pub(crate) const ID: &str = "^[A-Za-z0-9][-_A-Za-z0-9]*([.][-_A-Za-z0-9]+)*$";

/// How to provision a type of resource.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "furrow.dev",
    version = "v1",
    kind = "ResourceDefinition",
    namespaced,
    category = "furrow",
    doc = "A platform team's recipe for a type of resource.",
    printcolumn(name = "Type", type_ = "string", json_path = ".spec.type"),
    printcolumn(name = "Driver", type_ = "string", json_path = ".spec.driver"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct ResourceDefinitionSpec {
    /// The type, such as postgres.
    #[serde(rename = "type")]
    #[schemars(length(max = 127), regex(pattern = TYPE))]
    pub kind: String,
    /// OpenTofu and Terraform apply a module. Template renders Go templates. Echo returns its inputs as
    /// outputs. AKS, EKS, GKE and Kubernetes describe an existing cluster for modules to run in.
    pub driver: Driver,
    /// Which resources use this definition. One matching entry is enough. If empty, it is never
    /// chosen.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub criteria: Vec<Criteria>,
    /// Whether a request may ask for it and read its outputs. Defaults to true, except for cluster
    /// drivers and for Echo or Template with secretInputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub requestable: Option<bool>,
    /// The parameters that a request may give, each read as ${params.NAME}.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub params: Vec<Param>,
    /// The driver's inputs. Strings may contain placeholders.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::values::schema::any_object")]
    pub inputs: Option<Value>,
    /// More inputs, from Secrets in the definition's namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["path"]))]
    pub secret_inputs: Vec<SecretInput>,
    /// Other resources to provision with it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub provision: Vec<Provision>,
    /// As on a Stack, for drivers that apply something. Defaults to AutoUnlessDeleting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<ApprovalMode>,
    /// As on a Stack. Defaults to Destroy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on_delete: Option<OnDelete>,
    /// As on a Stack.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift: Option<DriftMode>,
    /// The time between drift checks. Defaults to 30m.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub drift_interval: Option<Span>,
}

/// What makes a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Driver {
    /// A module, with OpenTofu.
    OpenTofu,
    /// A module, with Terraform.
    Terraform,
    /// Nothing: the inputs are the outputs.
    Echo,
    /// The same, for a cluster in Azure.
    #[serde(rename = "AKS")]
    Aks,
    /// In AWS.
    #[serde(rename = "EKS")]
    Eks,
    /// In Google Cloud.
    #[serde(rename = "GKE")]
    Gke,
    /// Anywhere.
    Kubernetes,
    /// Go templates, which give outputs and Kubernetes objects.
    Template,
}

/// What a resource must match. An unset field, except class, matches anything.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Criteria {
    /// The class to match. Defaults to "default".
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = CLASS))]
    pub class: Option<String>,
    /// The resource id to match. Outranks env, app and envType combined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = ID))]
    pub id: Option<String>,
    /// The environment to match. Outranks app and envType combined.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub env: Option<String>,
    /// The application to match. Outranks envType.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub app: Option<String>,
    /// The environment type to match.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 63))]
    pub env_type: Option<String>,
}

/// A parameter.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Param {
    /// Its name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Its default value. Without one, it is required.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::values::schema::any_value")]
    pub default: Option<Value>,
}

/// A secret input. Placeholders in it are not expanded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SecretInput {
    /// The input to set, such as variables.password or files["ca.pem"].
    #[schemars(length(min = 1, max = 1024))]
    pub path: String,
    /// The Secret's name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub secret: String,
    /// The key.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
}

/// A resource provisioned with this one. Without either flag, their order is undefined.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Provision {
    /// TYPE.CLASS#ID. The class and id default to this resource's.
    #[schemars(length(min = 1, max = 512))]
    pub resource: String,
    /// Make the listed resource depend on this definition's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_dependent: bool,
    /// Make this resource's dependents also depend on the listed one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub match_dependents: bool,
    /// Its parameters. Placeholders in them are resolved for this definition's resource.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::values::schema::any_object")]
    pub params: Option<Value>,
}

impl Driver {
    /// Whether it applies a module, and so has a Stack.
    pub fn applies(self) -> bool {
        matches!(self, Self::OpenTofu | Self::Terraform)
    }
}

impl ResourceDefinitionSpec {
    /// Whether a request may name it.
    pub fn is_requestable(&self) -> bool {
        let is_plain_echo =
            matches!(self.driver, Driver::Echo | Driver::Template) && self.secret_inputs.is_empty();
        self.requestable.unwrap_or(self.driver.applies() || is_plain_echo)
    }
}
