//! A plan's id.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A plan's id: a keyed hash of its changes and of all that it was made from.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct PlanId(String);

impl PlanId {
    /// The id that stands for a hash. It starts with a letter, so YAML never reads it as a number.
    pub fn from_hash(hash: [u8; 8]) -> Self {
        let mut text = hex::encode(hash);
        text.replace_range(..1, &format!("{:x}", 10 + hash[0] % 6));
        Self(text)
    }

    /// The id's text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for PlanId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
