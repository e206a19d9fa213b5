//! A reference from one subject to another that it depends on.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::names;
use crate::{NameRef, StackKey, SubjectKind};

/// A Stack or a Release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dependency {
    /// Its kind.
    #[serde(default)]
    pub kind: SubjectKind,
    /// The Stack's or Release's name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub name: String,
    /// Its namespace. Another namespace must grant the reference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = names::NAMESPACE_NAME))]
    pub namespace: Option<String>,
}

impl Dependency {
    /// A reference to `key` from the namespace `own`.
    pub fn to(key: &StackKey, own: &str) -> Self {
        Self {
            kind: key.kind(),
            name: key.bare().into(),
            namespace: NameRef::to(key, own).namespace,
        }
    }

    /// The first few in words, such as `the Stack "network"`.
    pub fn listed(all: &[Self]) -> String {
        let named = |one: &Self| format!("the {} {}", one.kind, one.object());
        let first = Vec::from_iter(all.iter().take(3).map(named)).join(", ");
        if all.len() > 3 { format!("{first} and {} more", all.len() - 3) } else { first }
    }

    /// Returns the dependency's name and namespace, without its kind.
    pub fn object(&self) -> NameRef {
        NameRef { name: self.name.clone(), namespace: self.namespace.clone() }
    }

    /// What it refers to from the namespace `own`.
    pub fn key(&self, own: &str) -> StackKey {
        self.kind.key(self.object().key(own))
    }
}
