//! One-off operations, which a sync asks for.

use std::fmt;

use kube::ResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Subject, names};

const FIELDS: &[&str] = &["target", "replace", "revision", "refreshOnly", "upgrade"];
/// As many as `spec.targets` and `spec.rotation.resources` may have.
const MAX_ADDRESSES: usize = 256;

/// How one plan differs from those that the spec gives.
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
    /// Only make the state agree with the resources.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub refresh_only: bool,
    /// Choose the newest engine, providers and modules that are allowed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub upgrade: bool,
}

impl Operation {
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

impl Subject {
    /// The operation in the sync annotation, if it has one.
    pub fn requested_operation(&self) -> serde_json::Result<Option<Operation>> {
        let token = self.annotations().get(names::SYNC);
        let Some(json) = token.and_then(|token| Some(&token[token.find('{')?..])) else {
            return Ok(None);
        };
        // A misspelt field would turn a narrow plan into a whole one.
        let fields: serde_json::Map<_, _> = serde_json::from_str(json)?;
        if let Some(unknown) = fields.keys().find(|name| !FIELDS.contains(&name.as_str())) {
            return Err(serde::de::Error::unknown_field(unknown, FIELDS));
        }
        let operation: Operation = serde_json::from_str(json)?;
        if let Some(excess) = operation.excess() {
            return Err(serde::de::Error::custom(excess));
        }
        Ok(Some(operation).filter(|operation| *operation != Operation::default()))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_operation_with_too_many_addresses_is_refused_with_the_limit() {
        let read = |field: &str, count: usize| {
            let request = format!("now {}", json!({field: vec!["a.b"; count]}));
            let stack = json!({"metadata": {"annotations": {names::SYNC: request}}, "spec": {"source": {}}});
            serde_json::from_value::<Subject>(stack).unwrap().requested_operation()
        };
        for field in ["target", "replace"] {
            assert!(read(field, 256).unwrap().is_some());
            let why = read(field, 257).unwrap_err().to_string();
            assert_eq!(why, format!("{field} has 257 addresses, and the limit is 256"));
        }
    }
}
