//! What the engines print with `-json`.

use furrow_core::doubt::{Entry, Mark};
use jiff::Timestamp;
use serde::Deserialize;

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
    pub action: String,
    pub id_key: String,
    pub id_value: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Resource {
    pub addr: String,
}

#[derive(Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Diagnostic {
    pub severity: String,
    pub summary: String,
    pub detail: String,
    pub address: Option<String>,
    pub range: Option<Range>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Range {
    pub filename: String,
    pub start: Position,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Position {
    pub line: u32,
}

impl Message {
    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }

    /// What it adds to an apply's journal.
    pub fn entry(&self) -> Option<Entry> {
        let Hook { resource, action, id_key, id_value } = &self.hook;
        let mark = match (self.kind.as_str(), action.as_str()) {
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
