//! Which of a Stack's inputs are secret.

use std::collections::BTreeMap;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::taint::{Origin, Taint};
use crate::Json;
use crate::formats::hcl::with_stack;
use crate::formats::yaml;

/// The secret inputs that a module's code can read. Credentials in the environment are not among them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct SecretInputs {
    /// The variables, by name.
    pub variables: BTreeMap<String, Taint>,
    /// The files, by their path from the module's folder.
    pub files: BTreeMap<String, Origin>,
    /// Whether the engine marks some value as sensitive, as it does a variable that is declared so.
    pub has_marks: bool,
}

impl SecretInputs {
    /// All of them as one origin. `None` if there are none.
    pub fn origin(&self) -> Option<Origin> {
        let variables = self.variables.values().filter_map(Taint::origin);
        Origin::of_all(variables.chain(self.files.values().cloned()))
    }
}

/// The text, and each value that decoding it as base64, JSON or YAML gives, `depth` levels down.
pub(super) fn decoded_parts(text: &str, depth: usize) -> Vec<String> {
    let mut parts = vec![text.to_owned()];
    let Some(depth) = depth.checked_sub(1) else { return parts };
    let decoded = STANDARD.decode(text.trim()).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    parts.extend(decoded.iter().flat_map(|text| decoded_parts(text, depth)));
    if text.contains([':', '[', '\n', '"']) {
        let as_yaml = || {
            with_stack(|| yaml::parse::<serde_json::Value>(text).ok())
                .map(|value| Json::from(&value))
        };
        let document = Json::parse(text).ok().or_else(as_yaml).unwrap_or_default();
        let leaves =
            document.leaves().into_iter().filter(|leaf| **leaf != Json::Null).map(Json::to_text);
        parts.extend(
            leaves.filter(|leaf| leaf != text).flat_map(|leaf| decoded_parts(&leaf, depth)),
        );
    }
    parts
}
