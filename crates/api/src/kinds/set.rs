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
    /// What every Stack has. In its text, ${environment.name} and ${environment.path} are replaced.
    pub template: Template,
    /// The environments. One with the name of a folder's adds to that one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub environments: Vec<Environment>,
    /// Folders of the template's source, each of which is an environment.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folders: Option<Folders>,
    /// In what order, and how many at once, environments take a change. The default is all at once.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub promotion: Option<Promotion>,
}

/// What every Stack of a set has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Template {
    /// Stack or Release.
    #[serde(default)]
    pub kind: SubjectKind,
    /// Its labels and annotations. The set's own are never copied.
    #[serde(default)]
    pub metadata: TemplateMetadata,
    /// The spec of one of that kind.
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
    /// Its name.
    #[schemars(length(max = 63), regex(pattern = names::NAMESPACE_NAME))]
    pub name: String,
    /// What its Stack has of its own, merged over the template's spec. Variables, env and files
    /// replace those of the same name, and a branch, tag, commit, semver or digest any other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::values::schema::any_object")]
    pub spec: Option<Value>,
}

/// The folders with .tf files, a terragrunt.hcl or a terragrunt.stack.hcl, or for Releases a Chart.yaml, whose paths match a pattern.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Folders {
    /// A pattern such as terraform/*. One * stays within a folder, and ** does not.
    #[schemars(length(min = 1, max = 1024))]
    pub pattern: String,
    /// Patterns of folders to leave out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 1024)))]
    pub exclude: Vec<String>,
}

/// How a change moves through the environments. Repairs of drift do not wait for it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Promotion {
    /// The stages, each a name or a pattern such as eu-*. All that none names come last.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1000), inner(length(min = 1, max = 253)))]
    pub order: Vec<String>,
    /// How many may be planning, waiting for approval or applying at once. The default is all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub max_parallel: Option<i32>,
    /// How many may fail before no more are started.
    #[serde(default)]
    #[schemars(range(min = 0))]
    pub max_failures: i32,
}

/// Where the set stands.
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
    /// The SSH host keys that were pinned on first use, for want of a known_hosts, in that file's form.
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
    /// Its generation when the template was last written to it. Any other is put right.
    pub generation: i64,
}
