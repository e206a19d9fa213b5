//! Replacing resources, such as passwords, again and again.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Operation, Span};

/// Resources to replace on a schedule, or with `furrow rotate`. Each rotation is a Run like any other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rotation {
    /// The addresses of the resources to replace.
    #[schemars(length(min = 1, max = 256), inner(length(min = 1, max = 1024)))]
    pub resources: Vec<String>,
    /// The time between rotations. If unset, only `furrow rotate` starts one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub interval: Option<Span>,
}

impl Rotation {
    /// The operation that rotates them.
    pub fn operation(&self) -> Operation {
        Operation { replace: self.resources.clone(), ..Operation::default() }
    }

    /// Whether the operation replaces all of them.
    pub fn is_done_by(&self, operation: &Operation) -> bool {
        operation.target.is_empty()
            && self.resources.iter().all(|address| operation.replace.contains(address))
    }
}
