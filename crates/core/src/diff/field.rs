//! One value that changes.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::lines::{self, Line};
use crate::formats::text::printable;

/// One value that changes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Field {
    /// Where it is, such as `metadata[0].name`. It goes on into JSON or YAML that is in a string.
    /// The index of a removed element is from the old list, and any other from the new one. The path
    /// of a whole output is empty.
    pub path: String,
    /// What it was, if anything.
    pub before: Option<Shown>,
    /// What it will be, if anything.
    pub after: Option<Shown>,
    /// Whether this is why the resource is replaced.
    #[serde(default)]
    pub forces_replacement: bool,
    /// The list elements of which this is the first field, outermost first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub elements: Vec<Element>,
    /// The lines to show in place of the two values, where those are long.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lines: Vec<Line>,
    /// What the values don't tell, such as that only white space changes.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// An element of a list that changes or moves.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Element {
    /// Where it is, such as `ingress[1]`.
    pub path: String,
    /// Its old index, if it moves past other elements.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub moved_from: Option<usize>,
    /// Its unchanged values that tell which element it is, such as `from_port = 22`.
    pub identity: String,
}

/// A value as a viewer may see it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "value", rename_all = "camelCase")]
pub enum Shown {
    /// A masked string.
    String(String),
    /// Any other value, as masked JSON.
    Json(String),
    /// A value that the engine marks as sensitive.
    Sensitive,
    /// A value that is known only after the apply.
    Unknown,
    /// A value that a chart renders differently each time.
    Unstable,
}

impl Shown {
    /// A longer value is cut. Its field then has its lines, which are not.
    pub(super) const MAX_BYTES: usize = 32 * 1024;
    /// What stands for a value, or for a line, that a chart renders differently each time.
    pub const UNSTABLE: &str = "(differs in every render)";
    pub(super) const UNKNOWN: &str = "(known after apply)";

    /// The text of a value that is not withheld.
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::String(text) | Self::Json(text) => Some(text),
            _ => None,
        }
    }

    /// Whether it is secret, or has a secret in it.
    pub(super) fn has_hidden(&self) -> bool {
        *self == Self::Sensitive
            || self.text().is_some_and(|text| text.contains(crate::Masker::MASK))
    }

    /// The value on one line, safe to print.
    pub fn to_line(&self) -> String {
        match self {
            Self::String(text) => printable(&serde_json::Value::from(text.as_str()).to_string()),
            Self::Json(json) => printable(json),
            Self::Sensitive => crate::Masker::MASK.into(),
            Self::Unknown => Self::UNKNOWN.into(),
            Self::Unstable => Self::UNSTABLE.into(),
        }
    }
}

impl Element {
    /// The words after its path.
    pub fn describe(&self) -> String {
        match self.moved_from {
            Some(index) => format!("{} (was [{index}])", self.identity).trim_start().into(),
            None => self.identity.clone(),
        }
    }
}

impl Field {
    /// Its path, or a word for the whole of an output.
    pub fn name(&self) -> String {
        if self.path.is_empty() { "value".into() } else { printable(&self.path) }
    }

    /// The lines to show in place of its values; none if those fit on a line. They are not stored
    /// where they only repeat one value, nor in a diff from an earlier version of Furrow.
    pub fn shown_lines(&self) -> Cow<'_, [Line]> {
        let sides = [&self.before, &self.after];
        let texts = sides.map(|side| side.as_ref().and_then(Shown::text));
        let is_withheld = sides.into_iter().flatten().any(|side| side.text().is_none());
        let is_long = texts.into_iter().flatten().any(lines::has_several);
        if self.lines.is_empty() && is_long && !is_withheld {
            return lines::of_texts(texts[0], texts[1]).into();
        }
        (&self.lines).into()
    }

    /// Whether a part of a value is not shown.
    pub(super) fn is_cut(&self) -> bool {
        let mut texts = self.before.iter().chain(&self.after).filter_map(Shown::text);
        self.lines.is_empty() && texts.any(|text| text.len() > Shown::MAX_BYTES)
    }

    /// Whether it is an empty value that comes or goes. A deleted resource has dozens, and providers
    /// turn `null` into `[]` as they refresh.
    pub(super) fn is_empty_value(&self) -> bool {
        match self.before.as_ref().xor(self.after.as_ref()) {
            Some(Shown::String(text)) => text.is_empty(),
            Some(Shown::Json(json)) => json == "{}" || json == "[]",
            _ => false,
        }
    }

    /// Whether it tells nothing but that an empty value comes or goes.
    pub(crate) fn is_noise(&self) -> bool {
        self.is_empty_value() && !self.forces_replacement && self.elements.is_empty()
    }
}
