//! One side of a change, with what is known of each part of it.

use std::collections::{BTreeMap, HashMap};
use std::ops::RangeInclusive;

use crate::{Json, Masker, Secrets};

/// While texts are compared, each secret in them is replaced by one character from this private-use range. So a
/// change of a secret is still detected, and no later step can print or split one.
const TOKENS: RangeInclusive<char> = '\u{f0000}'..='\u{ffffd}';

/// One side of a change. It has secrets, so the type can't be printed.
#[derive(Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Value {
    /// No value.
    Null,
    /// A number or a boolean, as JSON writes it.
    Literal(String),
    /// A string.
    Text(String),
    /// A string in parts, each with whether it is secret.
    Partial(Vec<(String, bool)>),
    /// A list or a set.
    List(Vec<Value>),
    /// A map or an object.
    Map(BTreeMap<String, Value>),
    /// A value that the engine marks as sensitive. The value that it is compared with is hidden too.
    Sensitive(Box<Value>),
    /// A value that is never shown, whatever it is compared with.
    Hidden(Box<Value>),
    /// One that is known only after the apply.
    Unknown,
    /// One that a chart renders differently each time.
    Unstable,
}

impl From<&Json> for Value {
    fn from(json: &Json) -> Self {
        Self::marked(json, &Json::Null, &Json::Null)
    }
}

impl Value {
    /// A value with the engine's marks, which have its shape and are `true` where they apply.
    pub fn marked(json: &Json, sensitive: &Json, unknown: &Json) -> Self {
        if *unknown == Json::Bool(true) {
            return Self::Unknown;
        }
        if *sensitive == Json::Bool(true) {
            return match Self::marked(json, &Json::Null, unknown) {
                Self::Null => Self::Null,
                value => Self::Sensitive(value.into()),
            };
        }
        match json {
            Json::Null => Self::Null,
            Json::Bool(_) | Json::Number(_) => Self::Literal(json.to_string()),
            Json::String(text) => Self::Text(text.clone()),
            Json::Array(items) => {
                let item = |index| {
                    Self::marked(json.item(index), sensitive.item(index), unknown.item(index))
                };
                Self::List((0..items.len().max(unknown.items().len())).map(item).collect())
            }
            Json::Object(fields) => {
                // An unknown attribute is only in the marks.
                let unknowns = unknown.fields().filter(|(_, mark)| **mark == Json::Bool(true));
                let field = |key: &String| {
                    let value =
                        Self::marked(json.field(key), sensitive.field(key), unknown.field(key));
                    (key.clone(), value)
                };
                Self::Map(fields.keys().chain(unknowns.map(|(key, _)| key)).map(field).collect())
            }
        }
    }

    /// A map's field; `Null` if there is none.
    pub fn field(&self, key: &str) -> &Self {
        match self {
            Self::Map(fields) => fields.get(key).unwrap_or(&Self::Null),
            _ => &Self::Null,
        }
    }

    /// The text of a string, a number or a boolean.
    pub fn scalar(&self) -> Option<&String> {
        match self {
            Self::Text(text) | Self::Literal(text) => Some(text),
            _ => None,
        }
    }

    /// The value with its secrets. What is not known yet is `null`.
    pub(crate) fn to_json(&self) -> Json {
        match self {
            Self::Null | Self::Unknown | Self::Unstable => Json::Null,
            Self::Literal(text) => Json::parse(text).unwrap_or_default(),
            Self::Text(text) => Json::String(text.clone()),
            Self::Partial(parts) => {
                Json::String(parts.iter().map(|(text, _)| text.as_str()).collect())
            }
            Self::List(items) => Json::Array(items.iter().map(Self::to_json).collect()),
            Self::Map(fields) => Json::Object(
                fields.iter().map(|(key, field)| (key.clone(), field.to_json())).collect(),
            ),
            Self::Sensitive(inner) | Self::Hidden(inner) => inner.to_json(),
        }
    }

    /// A string or a number as a viewer may see it. Any other value is masked whole.
    pub fn to_masked_text(&self) -> String {
        match self {
            Self::Text(text) | Self::Literal(text) => text.clone(),
            Self::Partial(parts) => parts
                .iter()
                .map(|(text, is_secret)| if *is_secret { Masker::MASK } else { text })
                .collect(),
            _ => Masker::MASK.into(),
        }
    }

    /// Whether any part of it, hidden or not, is known only after the apply.
    pub(crate) fn has_unknown(&self) -> bool {
        match self {
            Self::Sensitive(inner) | Self::Hidden(inner) => inner.has_unknown(),
            other => *other == Self::Unknown || other.children().into_iter().any(Self::has_unknown),
        }
    }

    /// The values directly in it. Those in a hidden value are not.
    pub(crate) fn children(&self) -> Vec<&Self> {
        match self {
            Self::List(items) => items.iter().collect(),
            Self::Map(fields) => fields.values().collect(),
            _ => Vec::new(),
        }
    }

    /// Whether it, or any value in it, passes the test.
    pub(crate) fn any(&self, test: &impl Fn(&Self) -> bool) -> bool {
        test(self) || self.children().into_iter().any(|child| child.any(test))
    }

    pub(crate) fn is_empty(&self) -> bool {
        match self {
            Self::Null => true,
            Self::Text(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(fields) => fields.is_empty(),
            _ => false,
        }
    }

    /// The same, with no part of it marked as sensitive or hidden.
    pub(crate) fn unmarked(&self) -> Self {
        match self {
            Self::Sensitive(inner) | Self::Hidden(inner) => inner.unmarked(),
            Self::List(items) => Self::List(items.iter().map(Self::unmarked).collect()),
            Self::Map(fields) => Self::Map(
                fields.iter().map(|(key, field)| (key.clone(), field.unmarked())).collect(),
            ),
            other => other.clone(),
        }
    }

    /// Adds what is marked as sensitive to `secrets`.
    pub(crate) fn collect_secrets(json: &Json, sensitive: &Json, secrets: &mut Secrets) {
        if *sensitive == Json::Bool(true) {
            secrets.add_parts(json);
        }
        for (key, marks) in sensitive.fields() {
            Self::collect_secrets(json.field(key), marks, secrets);
        }
        for (index, marks) in sensitive.items().iter().enumerate() {
            Self::collect_secrets(json.item(index), marks, secrets);
        }
    }
}

/// Puts a token in the place of each secret.
pub(crate) struct Concealer<'a> {
    masker: &'a Masker,
    tokens: HashMap<String, char>,
}

impl<'a> Concealer<'a> {
    pub fn new(masker: &'a Masker) -> Self {
        Self { masker, tokens: HashMap::new() }
    }

    /// Conceals a value from outside, in which a character that looks like a token is escaped.
    pub fn conceal(&mut self, value: &Value) -> Value {
        self.value(value, true)
    }

    /// Conceals a document that was parsed from concealed text. Its escapes may have kept a secret from being found.
    pub fn conceal_again(&mut self, value: &Value) -> Value {
        self.value(value, false)
    }

    fn value(&mut self, value: &Value, is_raw: bool) -> Value {
        match value {
            Value::Literal(text) if self.masker.finds(text) => Value::Hidden(value.clone().into()),
            Value::Text(text) => Value::Text(self.text(text, is_raw)),
            Value::Partial(parts) => {
                let part = |(text, is_secret): &(String, bool)| match is_secret {
                    true => self.token(text).to_string(),
                    false => self.text(text, is_raw),
                };
                Value::Text(parts.iter().map(part).collect())
            }
            Value::List(items) => {
                Value::List(items.iter().map(|item| self.value(item, is_raw)).collect())
            }
            Value::Map(fields) => {
                let field = |(key, field): (&String, &Value)| {
                    (self.text(key, is_raw), self.value(field, is_raw))
                };
                Value::Map(fields.iter().map(field).collect())
            }
            Value::Sensitive(inner) => Value::Sensitive(self.value(inner, is_raw).into()),
            Value::Hidden(inner) => Value::Hidden(self.value(inner, is_raw).into()),
            other => other.clone(),
        }
    }

    fn token(&mut self, secret: &str) -> char {
        let next = TOKENS.clone().nth(self.tokens.len()).unwrap_or(*TOKENS.end());
        *self.tokens.entry(secret.into()).or_insert(next)
    }

    fn text(&mut self, text: &str, is_raw: bool) -> String {
        let mut concealed = String::with_capacity(text.len());
        for (part, is_secret) in self.masker.split(text) {
            if is_secret {
                concealed.push(self.token(part));
            } else if is_raw && part.contains(is_token) {
                part.chars().for_each(|c| match is_token(c) {
                    true => concealed.extend(c.escape_unicode()),
                    false => concealed.push(c),
                });
            } else {
                concealed.push_str(part);
            }
        }
        concealed
    }
}

pub(crate) fn is_token(c: char) -> bool {
    TOKENS.contains(&c)
}

/// Concealed text as a viewer sees it.
pub(crate) fn masked(text: &str) -> String {
    text.replace(is_token, Masker::MASK)
}
