//! Inputs and outputs, with what is known of where each part comes from.

use std::collections::BTreeMap;

use crate::{Json, Output, Outputs};

/// What has touched a value.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Marks {
    /// A secret.
    pub secret: bool,
    /// A request's parameter.
    pub requested: bool,
}

/// JSON with marks on its leaves. The type can't be printed.
#[derive(Clone, PartialEq)]
pub enum Value {
    /// Anything with no parts.
    Leaf(Json, Marks),
    /// Text that is made of these.
    Joined(Vec<Value>),
    /// A list.
    List(Vec<Value>),
    /// A map.
    Map(BTreeMap<String, Value>),
}

impl Marks {
    pub(super) fn and(self, other: Self) -> Self {
        Self { secret: self.secret || other.secret, requested: self.requested || other.requested }
    }
}

impl Default for Value {
    fn default() -> Self {
        Self::Map(BTreeMap::new())
    }
}

impl Value {
    /// The JSON, with these marks on all of it.
    pub fn marked(json: &Json, marks: Marks) -> Self {
        match json {
            // An empty list or map has no leaves to carry the marks, so it becomes a leaf itself.
            _ if [Json::Array(Vec::new()), Json::Object(BTreeMap::new())].contains(json) => {
                Self::Leaf(json.clone(), marks)
            }
            Json::Array(items) => {
                Self::List(items.iter().map(|item| Self::marked(item, marks)).collect())
            }
            Json::Object(fields) => Self::Map(
                fields
                    .iter()
                    .map(|(key, field)| (key.clone(), Self::marked(field, marks)))
                    .collect(),
            ),
            leaf => Self::Leaf(leaf.clone(), marks),
        }
    }

    /// A Stack's outputs. Any of them may repeat a parameter, if the Stack was given one.
    pub fn of_outputs(outputs: &Outputs, requested: bool) -> Self {
        let marked = |output: &Output| {
            Self::marked(&output.value, Marks { secret: output.is_secret(), requested })
        };
        Self::Map(outputs.0.iter().map(|(name, output)| (name.clone(), marked(output))).collect())
    }

    /// A map's entries as outputs.
    pub fn to_outputs(&self) -> Outputs {
        let output = |value: &Self| Output {
            value: value.json(),
            sensitive: value.marks().secret,
            kind: Json::Null,
            secret_from: Some(String::new()),
        };
        Outputs(self.entries().map(|(name, value)| (name.clone(), output(value))).collect())
    }

    /// The marks that any part of it has.
    pub fn marks(&self) -> Marks {
        let all = |parts: &mut dyn Iterator<Item = &Self>| {
            parts.map(Self::marks).fold(Marks::default(), Marks::and)
        };
        match self {
            Self::Leaf(_, marks) => *marks,
            Self::List(items) | Self::Joined(items) => all(&mut items.iter()),
            Self::Map(fields) => all(&mut fields.values()),
        }
    }

    /// Without its marks.
    pub fn json(&self) -> Json {
        match self {
            Self::Leaf(leaf, _) => leaf.clone(),
            Self::Joined(parts) => {
                Json::String(parts.iter().map(|part| part.json().to_text()).collect())
            }
            Self::List(items) => Json::Array(items.iter().map(Self::json).collect()),
            Self::Map(fields) => Json::Object(
                fields.iter().map(|(key, field)| (key.clone(), field.json())).collect(),
            ),
        }
    }

    /// A map's entries; none for any other value.
    pub(super) fn entries(&self) -> impl Iterator<Item = (&String, &Self)> {
        if let Self::Map(fields) = self { Some(fields) } else { None }.into_iter().flatten()
    }

    /// A map's entry or a list's item, unless that is missing or null.
    pub(super) fn get(&self, step: &str) -> Option<&Self> {
        let found = match self {
            Self::Map(fields) => fields.get(step),
            Self::List(items) => items.get(step.parse::<usize>().ok()?),
            Self::Leaf(..) | Self::Joined(_) => None,
        };
        found.filter(|found| !matches!(found, Self::Leaf(Json::Null, _)))
    }

    /// Returns the secrets that are embedded in longer strings. A masker would otherwise know only the whole
    /// strings.
    pub(super) fn buried(&self) -> Vec<Json> {
        match self {
            Self::Leaf(..) => Vec::new(),
            Self::Joined(parts) => parts.iter().flat_map(Self::secret_leaves).collect(),
            Self::List(items) => items.iter().flat_map(Self::buried).collect(),
            Self::Map(fields) => fields.values().flat_map(Self::buried).collect(),
        }
    }

    pub(super) fn secret_leaves(&self) -> Vec<Json> {
        match self {
            Self::Leaf(leaf, marks) => Vec::from_iter(marks.secret.then(|| leaf.clone())),
            Self::List(items) | Self::Joined(items) => {
                items.iter().flat_map(Self::secret_leaves).collect()
            }
            Self::Map(fields) => fields.values().flat_map(Self::secret_leaves).collect(),
        }
    }

    /// Whether the value is safe to insert anywhere in code or in a path. The check is on its JSON text, since
    /// a list or a map would bring in keys and quotes.
    pub(super) fn is_word(&self) -> bool {
        is_word(&self.json().to_text())
    }

    /// Whether all that a request has given in it, keys too, is harmless in a template of YAML.
    pub(super) fn is_inert(&self) -> bool {
        match self {
            _ if !self.marks().requested => true,
            Self::List(items) | Self::Joined(items) => items.iter().all(Self::is_inert),
            Self::Map(fields) => fields.iter().all(|(key, field)| is_word(key) && field.is_inert()),
            Self::Leaf(leaf, _) => leaf.as_str().is_none_or(is_word),
        }
    }
}

fn is_word(text: &str) -> bool {
    !text.contains("..") && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-.:/@".contains(c))
}

/// Whether it is nested too deeply for an object that holds it to be read again.
pub(super) fn is_too_deep(json: &Json) -> bool {
    fn depth(json: &Json) -> usize {
        match json {
            Json::Array(items) => 1 + items.iter().map(depth).max().unwrap_or_default(),
            Json::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or_default(),
            _ => 0,
        }
    }
    depth(json) > 32
}
