//! The checks that come before a plan on a pull request or in a pipeline.

use serde::{Deserialize, Serialize};

/// How one check went.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    /// Whether it passed.
    pub passed: bool,
    /// If not, why, masked.
    pub message: Option<String>,
}

impl From<Result<(), String>> for Verdict {
    fn from(result: Result<(), String>) -> Self {
        Self { passed: result.is_ok(), message: result.err() }
    }
}

/// How each went; `None` for one that was not run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Checks {
    /// The engine's `fmt`. A chart has no such check.
    pub format: Option<Verdict>,
    /// The engine's `validate`, or `helm lint`.
    pub validate: Option<Verdict>,
}

impl Checks {
    /// Why each has failed.
    pub fn failures(&self) -> impl Iterator<Item = &str> {
        [&self.format, &self.validate]
            .into_iter()
            .flatten()
            .filter_map(|one| one.message.as_deref())
    }
}
