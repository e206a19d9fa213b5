//! The kinds that Runs are made for, and how a key tells them apart.
//!
//! In a [`StackKey`] a Release's name is `release/NAME`, as people write it and as the store has it,
//! so the two kinds never share a key.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::StackKey;

const RELEASE: &str = "release/";

/// The kinds that Runs are made for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SubjectKind {
    /// A Stack.
    #[default]
    Stack,
    /// A Release.
    Release,
}

impl SubjectKind {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Stack, Self::Release];

    /// The program that keeps this kind's records in place of a Terraform state.
    pub fn record_keeper(self) -> Option<&'static str> {
        match self {
            Self::Stack => None,
            Self::Release => Some("helm"),
        }
    }

    /// Whether it has a Terraform state, and so outputs, a lock and an inventory.
    pub fn has_state(self) -> bool {
        self.record_keeper().is_none()
    }

    /// What to do about changes that come back after every apply.
    pub fn advice_on_converging(self) -> &'static str {
        match self {
            Self::Stack => "Fix the module or use ignore_changes",
            Self::Release => "Fix the chart or use spec.ignore",
        }
    }

    /// The key of the object of this kind that has `own` as its namespace and name.
    pub fn key(self, own: StackKey) -> StackKey {
        match self {
            Self::Stack => own,
            Self::Release => StackKey { name: format!("{RELEASE}{}", own.name), ..own },
        }
    }
}

impl fmt::Display for SubjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl StackKey {
    /// The kind that it is the key of.
    pub fn kind(&self) -> SubjectKind {
        if self.name.starts_with(RELEASE) { SubjectKind::Release } else { SubjectKind::Stack }
    }

    /// That object's own name.
    pub fn bare(&self) -> &str {
        self.name.strip_prefix(RELEASE).unwrap_or(&self.name)
    }
}
