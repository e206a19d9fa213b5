//! What the engines print with `-json`.

use furrow_core::recovery::doubt::{Entry, Mark};
use furrow_core::recovery::progress::Report;
use jiff::Timestamp;
use serde::Deserialize;

use super::diagnostic::Diagnostic;

/// One line of it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Message {
    #[serde(rename = "@message")]
    pub text: String,
    #[serde(rename = "@timestamp")]
    pub time: Option<Timestamp>,
    #[serde(rename = "type")]
    pub kind: String,
    pub hook: Hook,
    pub diagnostic: Option<Diagnostic>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Hook {
    pub resource: Resource,
    /// A word for a resource, and an object with an `addr` for one of Terraform's actions.
    pub action: serde_json::Value,
    pub id_key: String,
    pub id_value: String,
    /// A line that a provisioner has printed.
    pub output: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Resource {
    pub addr: String,
}

impl Message {
    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }

    /// What it says of a step of an apply.
    pub fn step(&self) -> Option<Report> {
        let Hook { resource, action, .. } = &self.hook;
        let (address, is_done) = match self.kind.as_str() {
            "apply_start" => (resource.addr.as_str(), false),
            "apply_complete" => (resource.addr.as_str(), true),
            "action_start" => (action["addr"].as_str()?, false),
            "action_complete" => (action["addr"].as_str()?, true),
            _ => return None,
        };
        Some(Report { address: address.into(), deletes: action == "delete", is_done })
    }

    /// What it adds to an apply's transcript.
    pub fn entry(&self) -> Option<Entry> {
        let Hook { resource, action, id_key, id_value, .. } = &self.hook;
        let mark = match (self.kind.as_str(), action.as_str()?) {
            ("apply_start", "create" | "replace") => Mark::Started,
            // With no `id`, the engines print the name or a tag, by which nothing can be imported.
            ("apply_complete", "create" | "replace") => {
                Mark::Made(if id_key == "id" { id_value.clone() } else { String::new() })
            }
            ("apply_errored", "create" | "replace") => Mark::Failed,
            ("apply_complete", "delete") => Mark::Deleted,
            _ => return None,
        };
        Some(Entry { address: resource.addr.clone(), mark })
    }
}
