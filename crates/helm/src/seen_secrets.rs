//! The values in a release's Secrets, which are masked wherever else they are.

use furrow_core::{Json, Secrets};
use serde_json::Value;

use crate::Object;
use crate::object::seen_secrets;

/// What has been seen in some objects. The type can't be printed.
pub struct SeenSecrets {
    values: Vec<String>,
    names: Vec<String>,
}

impl SeenSecrets {
    /// What is in these objects of the release in `namespace`.
    pub fn new(namespace: &str, objects: &[Object]) -> Self {
        let mut seen = Self { values: Vec::new(), names: vec![namespace.into()] };
        seen.add(objects);
        seen
    }

    /// Adds what is in more of them.
    pub fn add(&mut self, objects: &[Object]) {
        objects.iter().for_each(|object| self.add_live(&object.value));
        self.names.extend(objects.iter().map(|object| object.id.name.clone()));
    }

    pub(crate) fn add_live(&mut self, live: &Value) {
        self.values.extend(seen_secrets(live));
    }

    /// The values. A user called `postgres` is public already if an object is named so, and masking
    /// it would hide which object is meant.
    pub fn secrets(&self) -> Secrets {
        let is_public = |value: &String| {
            ["true", "false"].contains(&value.as_str())
                || self.names.iter().any(|name| name.contains(value.as_str()))
        };
        let mut secrets = Secrets::default();
        for value in self.values.iter().filter(|value| !is_public(value)) {
            secrets.add_parts(&Json::String(value.clone()));
        }
        secrets
    }
}
