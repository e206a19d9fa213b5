//! The little that Furrow reads of an engine's state file. The bytes are never rewritten.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::{Digest, Hasher, Json, Outputs, Secrets};

/// A whole, well-formed state file.
#[derive(Clone)]
pub struct State {
    bytes: Arc<[u8]>,
    /// The digest of the bytes.
    pub digest: Digest,
    /// Counts the writes.
    pub serial: i64,
    /// Tells this state from every other.
    pub lineage: String,
    /// How many resources it manages.
    pub resources: usize,
    /// The providers that its resources need installed, as `namespace/name`.
    pub providers: BTreeSet<String>,
    /// The root module's outputs.
    pub outputs: Outputs,
}

/// Bytes that are not a whole state file. The message quotes none of them.
#[derive(Debug, thiserror::Error)]
#[error("it is empty, cut short, or not a state file of version 4")]
pub struct InvalidState;

#[derive(Deserialize)]
struct File<'a> {
    version: u32,
    serial: i64,
    lineage: String,
    #[serde(default)]
    outputs: Option<Outputs>,
    #[serde(default, borrow)]
    resources: Option<Vec<Resource<'a>>>,
}

#[derive(Deserialize)]
struct Resource<'a> {
    mode: String,
    #[serde(default)]
    provider: String,
    #[serde(default, borrow)]
    instances: Vec<Instance<'a>>,
}

#[derive(Deserialize)]
struct Instance<'a> {
    #[serde(default, borrow)]
    attributes: Option<&'a RawValue>,
    #[serde(default)]
    sensitive_attributes: Json,
}

impl Resource<'_> {
    /// Reads `provider["HOST/NAMESPACE/NAME"]`. The host differs between the engines.
    fn provider(&self) -> Option<String> {
        let address = self.provider.split_once("provider[\"")?.1.split('"').next()?;
        Some(address.split_once('/')?.1.to_lowercase()).filter(|name| !name.starts_with("builtin/"))
    }
}

impl State {
    /// Checks the bytes and reads their header.
    pub fn parse(bytes: impl Into<Arc<[u8]>>) -> Result<Self, InvalidState> {
        let bytes = bytes.into();
        let file: File = serde_json::from_slice(&bytes).map_err(|_| InvalidState)?;
        if file.version != 4 {
            return Err(InvalidState);
        }
        let managed = file.resources.iter().flatten().filter(|resource| resource.mode == "managed");
        Ok(Self {
            digest: Digest::of(&bytes),
            resources: managed.map(|resource| resource.instances.len()).sum(),
            providers: file.resources.iter().flatten().filter_map(Resource::provider).collect(),
            serial: file.serial,
            lineage: file.lineage,
            outputs: file.outputs.unwrap_or_default(),
            bytes: bytes.clone(),
        })
    }

    /// The empty state that an engine starts from. With no file at all, OpenTofu's first snapshot
    /// during an apply is incomplete, and each plan would get a lineage of its own.
    pub fn seed(lineage: &str) -> Self {
        let file = serde_json::json!({
            "version": 4, "serial": 0, "lineage": lineage, "outputs": {}, "resources": [],
        });
        Self::parse(file.to_string().into_bytes()).expect("the seed is a state file")
    }

    /// The file's bytes.
    pub fn bytes(&self) -> &Arc<[u8]> {
        &self.bytes
    }

    /// Whether it has no resource and no output.
    pub fn is_empty(&self) -> bool {
        self.resources == 0 && self.outputs.0.is_empty()
    }

    fn instances(&self) -> Vec<Instance<'_>> {
        let resources =
            serde_json::from_slice(&self.bytes).ok().and_then(|file: File| file.resources);
        resources.into_iter().flatten().flat_map(|resource| resource.instances).collect()
    }

    /// A digest of what the state records, whichever engine wrote it out and in whatever order it
    /// put its check results.
    pub fn content(&self) -> Digest {
        let mut hasher = Hasher::default();
        for instance in self.instances() {
            hasher.part(instance.attributes.map_or("", RawValue::get));
        }
        for (name, output) in &self.outputs.0 {
            hasher.part(name).part(output.value.to_string());
        }
        hasher.digest()
    }

    /// The values that the state marks as sensitive.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        for output in self.outputs.0.values().filter(|output| output.sensitive) {
            secrets.add_parts(&output.value);
        }
        for instance in self.instances() {
            let paths = instance.sensitive_attributes.items();
            let Some(raw) = instance.attributes.filter(|_| !paths.is_empty()) else { continue };
            let attributes = Json::parse(raw.get()).unwrap_or_default();
            for path in paths {
                secrets.add_parts(path.items().iter().fold(&attributes, step));
            }
        }
        secrets
    }
}

/// Follows one step of a path: an attribute's name, or a typed key or index.
fn step<'a>(value: &'a Json, step: &Json) -> &'a Json {
    let key = step.field("value");
    match (key, key.field("value")) {
        (Json::String(name), _) | (_, Json::String(name)) => value.field(name),
        (_, Json::Number(index)) => index.parse().map_or(value, |index| value.item(index)),
        _ => value,
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "State({}, serial {})", self.lineage, self.serial)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILE: &str = r#"{"version": 4, "serial": 3, "lineage": "l",
      "outputs": {"o": {"value": "in-output", "type": "string", "sensitive": true}},
      "resources": [
        {"mode": "data", "instances": [{"attributes": {}}]},
        {"mode": "managed", "instances": [{
          "attributes": {"id": "plain", "keys": [{"a": "in-resource", "b": "plain"}]},
          "sensitive_attributes": [[{"type": "get_attr", "value": "keys"},
            {"type": "index", "value": {"value": 0, "type": "number"}},
            {"type": "index", "value": {"value": "a", "type": "string"}}]]}]}]}"#;

    #[test]
    fn a_state_gives_its_header_and_its_sensitive_values() {
        let state = State::parse(FILE.as_bytes()).unwrap();
        assert_eq!((state.serial, state.lineage.as_str(), state.resources), (3, "l", 1));
        assert_eq!(state.secrets().expose().collect::<Vec<_>>(), ["in-output", "in-resource"]);
    }

    #[test]
    fn a_file_cut_short_anywhere_is_refused() {
        assert!((0..FILE.len()).all(|length| State::parse(&FILE.as_bytes()[..length]).is_err()));
    }
}
