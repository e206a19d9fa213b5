//! Where a Stack's outputs go, and in what form.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::names;
use crate::{ClusterRef, ObjectKind};

/// Objects to write outputs to. They last as long as the resources. Objects that Furrow didn't
/// create are never overwritten.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Outputs {
    /// A Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<Delivery>,
    /// A ConfigMap. It can't contain sensitive outputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map: Option<Delivery>,
    /// More Secrets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub secrets: Vec<Delivery>,
    /// More ConfigMaps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 32))]
    pub config_maps: Vec<Delivery>,
}

/// One object with outputs in it: strings raw, other types as JSON.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Delivery {
    /// Its name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub name: String,
    /// Its namespace. Defaults to the Stack's. Another namespace in this cluster must allow it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = names::NAMESPACE_NAME))]
    pub namespace: Option<String>,
    /// Another cluster to write it to. Defaults to this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterRef>,
    /// A Secret's type. The default is Opaque.
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub kind: Option<String>,
    /// Its labels.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Its annotations.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
    /// The keys to write. Defaults to every output, under its own name.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub keys: Vec<OutputKey>,
    /// Outputs to leave out, even if keys names them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub omit: Vec<String>,
    /// Also write each non-string output's type as KEY__type.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub types: bool,
    /// An owner reference, for garbage collection.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub owner: Option<OwnerReference>,
    /// Workloads in its namespace to restart when its values change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub restart: Vec<Workload>,
}

/// One key. Set output, or else name and template.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.output) != has(self.template) && (has(self.output) || has(self.name))",
    "message": OutputKey::RULE,
}]))]
pub struct OutputKey {
    /// The key. The default is the output's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = "^[-._a-zA-Z0-9]+$"))]
    pub name: Option<String>,
    /// The output to write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 253))]
    pub output: Option<String>,
    /// Text with ${output}, ${output.field} or ${output | urlencode}. Other filters are base64 and
    /// json. Write $${ for a literal ${.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    /// Leave the key out if an output that it needs is missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// A workload to restart.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Workload {
    /// Its kind.
    #[serde(default)]
    pub kind: WorkloadKind,
    /// Its name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub name: String,
}

/// The kinds of workload.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum WorkloadKind {
    /// A Deployment.
    #[default]
    Deployment,
    /// A StatefulSet.
    StatefulSet,
    /// A DaemonSet.
    DaemonSet,
}

impl OutputKey {
    pub(crate) const RULE: &str = "set output, or else name and template";

    /// The key.
    pub fn key(&self) -> &str {
        self.name.as_deref().or(self.output.as_deref()).unwrap_or_default()
    }
}

impl Outputs {
    /// Each object, with its field and its kind.
    pub fn all(&self) -> impl Iterator<Item = (String, ObjectKind, &Delivery)> {
        let kinds = [
            ("secret", ObjectKind::Secret, &self.secret, &self.secrets),
            ("configMap", ObjectKind::ConfigMap, &self.config_map, &self.config_maps),
        ];
        kinds.into_iter().flat_map(|(field, kind, first, more)| {
            let more = more.iter().enumerate();
            (first.iter().map(move |one| (format!("outputs.{field}"), kind, one))).chain(
                more.map(move |(index, one)| (format!("outputs.{field}s[{index}]"), kind, one)),
            )
        })
    }
}
