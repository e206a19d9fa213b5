//! Humanitec's Resource Definitions, and the resources of Score files, as Furrow's manifests.

mod definition;
mod hcl;
mod module;
mod score;
mod template;

use serde_json::Value;

pub use self::hcl::{Variables, definitions};
use crate::fields::{entries, object_name, trimmed};
use crate::{Level, Note};

/// The result of converting Humanitec and Score files.
#[derive(Default)]
pub struct Conversion {
    /// ResourceDefinitions and ResourceRequests, with no namespace.
    pub manifests: Vec<Value>,
    /// What a person should know or do.
    pub notes: Vec<Note>,
}

impl Conversion {
    /// Converts documents in Humanitec's YAML form, and Score's, each with its file's name.
    pub fn add(&mut self, documents: &[(String, Value)]) {
        let is_definition = |one: &Value| one["kind"] == "Definition" && one["entity"].is_object();
        let all =
            Vec::from_iter(documents.iter().map(|(_, one)| one).filter(|one| is_definition(one)));
        for (file, document) in documents {
            match document["apiVersion"].as_str().unwrap_or_default() {
                _ if is_definition(document) => definition::convert(self, document, &all),
                version if version.starts_with("score.dev/") => score::convert(self, document),
                _ => self.note(
                    file,
                    Level::Error,
                    "a document in it is neither a Definition nor a Score workload",
                ),
            }
        }
    }

    fn note(&mut self, about: &str, level: Level, text: impl Into<String>) {
        self.notes.push(Note { about: about.into(), level, text: text.into() });
    }

    fn push(&mut self, kind: &str, name: &str, spec: Value) {
        let spec = trimmed(spec);
        if self.manifests.iter().any(|one| one["kind"] == kind && one["metadata"]["name"] == name) {
            return self.note(
                name,
                Level::Error,
                "is given twice, and only the first is converted",
            );
        }
        self.manifests.push(serde_json::json!({"apiVersion": furrow_api::names::API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}));
    }
}
