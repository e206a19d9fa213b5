//! The key by which an object is found.

use std::fmt;

use kube::ResourceExt;
use serde::{Deserialize, Serialize};

/// The namespace and the name of a Stack, or of another object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct StackKey {
    /// The namespace.
    pub namespace: String,
    /// The name.
    pub name: String,
}

impl StackKey {
    /// Reads `NAMESPACE/NAME`.
    pub fn parse(text: &str) -> Option<Self> {
        text.split_once('/')
            .map(|(namespace, name)| Self { namespace: namespace.into(), name: name.into() })
    }

    /// The key of the Stack that has this metadata.
    pub fn of(object: &impl ResourceExt) -> Self {
        Self { namespace: object.namespace().unwrap_or_default(), name: object.name_any() }
    }
}

impl fmt::Display for StackKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}
