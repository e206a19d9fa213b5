//! One-off operations, which a sync asks for.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// As many as `spec.targets` and `spec.rotation.resources` may have.
const MAX_ADDRESSES: usize = 256;

/// Options for a single plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Operation {
    /// Plan only these resources or modules, and what they depend on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub target: Vec<String>,
    /// Replace these resources.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub replace: Vec<String>,
    /// Plan this branch, tag or full commit hash.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// Only refresh the state, like -refresh-only.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refresh_only: bool,
    /// Upgrade to the newest allowed engine, providers and modules.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub upgrade: bool,
}

impl Operation {
    /// The names of its fields.
    pub(crate) const FIELDS: &'static [&'static str] =
        &["target", "replace", "revision", "refreshOnly", "upgrade"];

    /// Whether it names resources or only refreshes them, which Helm can't do.
    pub fn is_partial(&self) -> bool {
        self.refresh_only || !self.target.is_empty() || !self.replace.is_empty()
    }

    /// What to say if it names more resources than one operation may.
    pub fn excess(&self) -> Option<String> {
        let lists = [("target", self.target.len()), ("replace", self.replace.len())];
        let (name, count) = lists.into_iter().find(|(_, count)| *count > MAX_ADDRESSES)?;
        Some(format!("{name} has {count} addresses, and the limit is {MAX_ADDRESSES}"))
    }

    /// The value of the sync annotation that asks for it: `token`, a space, and JSON.
    pub fn request(&self, token: &str) -> String {
        if *self == Self::default() {
            token.into()
        } else {
            format!("{token} {}", serde_json::json!(self))
        }
    }
}

impl fmt::Display for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<String> = (self.target.iter().map(|address| format!("--target {address}")))
            .chain(self.replace.iter().map(|address| format!("--replace {address}")))
            .chain(self.revision.iter().map(|revision| format!("--revision {revision}")))
            .chain(self.refresh_only.then(|| "--refresh-only".into()))
            .chain(self.upgrade.then(|| "--upgrade".into()))
            .collect();
        f.write_str(&words.join(" "))
    }
}
