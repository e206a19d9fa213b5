//! The `StackSet` kind.

#![allow(clippy::duplicated_attributes, reason = "printer columns of one type are not duplicates")]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::SubjectKind;
use crate::values::names;

/// One Stack for each environment, from one template.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "furrow.dev",
    version = "v1",
    kind = "StackSet",
    namespaced,
    category = "furrow",
    status = "StackSetStatus",
    doc = "Stacks or Releases from one template, one for each environment or folder.",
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
pub struct StackSetSpec {
    /// The template for every Stack. ${environment.name} and ${environment.path} are substituted.
    pub template: Template,
    /// The environments. An entry with a discovered folder's name customizes that environment.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub environments: Vec<Environment>,
    /// Creates an environment for each matching folder in the template's source.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folders: Option<Folders>,
    /// The order and concurrency of changes across environments. Defaults to all at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub promotion: Option<Promotion>,
}

/// The template for a set's Stacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Template {
    /// Stack or Release.
    #[serde(default)]
    pub kind: SubjectKind,
    /// Labels and annotations for each Stack. The StackSet's own are not copied.
    #[serde(default)]
    pub metadata: TemplateMetadata,
    /// A Stack or Release spec.
    #[schemars(schema_with = "crate::values::schema::any_object")]
    pub spec: Value,
}

/// Labels and annotations.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TemplateMetadata {
    /// The labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// The annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// One environment. Its Stack is named SET-NAME.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Environment {
    /// The environment's name.
    #[schemars(length(max = 63), regex(pattern = names::NAMESPACE_NAME))]
    pub name: String,
    /// Overrides merged over the template's spec. Variables, env and files are replaced by name. A
    /// branch, tag, commit, semver or digest replaces the template's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::values::schema::any_object")]
    pub spec: Option<Value>,
}

/// Selects folders by path. Each needs .tf files, a terragrunt.hcl, a terragrunt.stack.hcl or, for
/// Releases, a Chart.yaml.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Folders {
    /// A glob such as terraform/*. * matches within one path segment, and ** across several.
    #[schemars(length(min = 1, max = 1024))]
    pub pattern: String,
    /// Patterns of folders to leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 1024)))]
    pub exclude: Vec<String>,
}

/// How a change is promoted through environments. Drift repairs don't wait.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Promotion {
    /// The stages, each a name or a pattern such as eu-*. Unlisted environments come last. A name that
    /// matches no environment is refused, and so is such a pattern while any environment is unlisted.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(min = 1, max = 253)))]
    pub order: Vec<String>,
    /// How many may be planning, waiting for approval or applying at once. The default is all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_parallel: Option<i32>,
    /// How many environments may fail before the promotion stops.
    #[serde(default)]
    #[schemars(range(min = 0))]
    pub max_failures: i32,
}

/// The StackSet's status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StackSetStatus {
    /// The generation that the conditions describe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, Reconciling and Stalled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Its Stacks.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub stacks: Vec<Member>,
    /// SSH host keys trusted on first use, in known_hosts format.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub known_hosts: String,
}

/// One Stack of a set.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Member {
    /// Its name.
    pub name: String,
    /// Its environment.
    pub environment: String,
    /// The reason of its Ready condition.
    pub reason: String,
    /// Its generation after the template was last written. Later edits are reverted.
    pub generation: i64,
}
