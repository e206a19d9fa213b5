//! Sources that are objects in the cluster.

use std::collections::BTreeMap;
use std::fmt;

use kube::api::{ApiResource, GroupVersionKind};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::NameRef;
use crate::values::names;

/// A Flux source object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FluxSource {
    /// GitRepository, Bucket or OCIRepository.
    pub kind: FluxKind,
    /// Its name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub name: String,
    /// Its namespace. Another namespace must grant the reference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = names::NAMESPACE_NAME))]
    pub namespace: Option<String>,
}

/// The kinds of Flux's that have files.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum FluxKind {
    /// A GitRepository.
    GitRepository,
    /// A Bucket.
    Bucket,
    /// An OCIRepository.
    #[serde(rename = "OCIRepository")]
    OciRepository,
}

/// A ConfigMap in the Stack's namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ConfigMapSource {
    /// The ConfigMap's name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub name: String,
    /// Maps file paths to keys. By default, each key is a file of that name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub files: BTreeMap<String, String>,
}

impl FluxSource {
    /// Where a spec has it.
    pub const FIELD: &str = "source.flux";

    /// The object.
    pub fn object(&self) -> NameRef {
        NameRef { name: self.name.clone(), namespace: self.namespace.clone() }
    }
}

impl FluxKind {
    /// All three.
    pub const ALL: [Self; 3] = [Self::GitRepository, Self::Bucket, Self::OciRepository];

    /// Where an API server may have it, newest version first.
    pub fn resources(self) -> [ApiResource; 3] {
        ["v1", "v1beta2", "v1beta1"].map(|version| {
            let group = "source.toolkit.fluxcd.io";
            ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, &self.to_string()))
        })
    }
}

impl fmt::Display for FluxKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::OciRepository => f.write_str("OCIRepository"),
            other => fmt::Debug::fmt(other, f),
        }
    }
}
