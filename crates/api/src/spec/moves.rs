//! Moving resources from another Stack's state into this one's.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names;

/// A resource or module to move from another Stack's state to this one's. After the move, the entry
/// has no effect and can be removed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Move {
    /// The Stack to move it from, in the same namespace.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub stack: String,
    /// The old address, such as `aws_vpc.main`, `aws_subnet.all["a"]` or `module.network`.
    #[schemars(length(min = 1, max = 1024))]
    pub from: String,
    /// The new address, in this Stack.
    #[schemars(length(min = 1, max = 1024))]
    pub to: String,
}

impl Move {
    /// What tells it from every other move.
    pub fn id(&self) -> String {
        names::short_hash(&[&self.stack, &self.from, &self.to], 16)
    }
}
