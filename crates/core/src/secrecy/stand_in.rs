//! Values to give a chart in place of secrets. What then differs in its render comes from a secret.

use std::collections::BTreeSet;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use crate::mask::is_credential;
use crate::{Digest, Json};

/// The words that a chart compares its values with, such as `standalone`. Like booleans, they switch
/// parts of the chart on and off, so they get no stand-in.
#[derive(Default)]
pub struct Switches(BTreeSet<String>);

impl Switches {
    /// Those in the text of a chart's files.
    pub fn of_chart(text: &str) -> Self {
        let compares = |line: &&str| {
            line.contains("{{") && line.split([' ', '(']).any(|word| word == "eq" || word == "ne")
        };
        let quoted =
            text.lines().filter(compares).flat_map(|line| line.split('"').skip(1).step_by(2));
        let words = quoted.filter(|word| word.bytes().all(|byte| byte.is_ascii_alphabetic()));
        Self(words.map(String::from).collect())
    }

    /// Whether this field of a secret document is one.
    pub fn has(&self, key: &str, value: &Json) -> bool {
        !is_credential(key) && value.as_str().is_some_and(|word| self.0.contains(word))
    }
}

/// How a stand-in is made from a secret. Between them, the two differ from it in every character and
/// in length, so that a piece, a digest or a count of it differs too.
#[derive(Clone, Copy, PartialEq)]
pub enum StandIn {
    /// Other letters and digits, with the same length, punctuation and encoding. A chart that parses or
    /// checks the secret takes this too.
    SameShape,
    /// A longer word of letters only.
    OtherShape,
}

impl StandIn {
    /// The stand-in for a value. Booleans and empty strings switch parts of a chart on and off, and stay.
    pub fn of(self, secret: &Json) -> Json {
        match secret {
            Json::String(text) => Json::String(self.text(text)),
            Json::Number(number) => {
                let step = if self == Self::SameShape { 1 } else { 10 };
                let other = match number.parse::<i64>() {
                    Ok(whole) => whole.wrapping_add(step).to_string(),
                    Err(_) => format!("{step}.0625"),
                };
                Json::Number(other)
            }
            Json::Array(items) => Json::Array(items.iter().map(|item| self.of(item)).collect()),
            Json::Object(fields) => Json::Object(
                fields.iter().map(|(key, field)| (key.clone(), self.of(field))).collect(),
            ),
            other => other.clone(),
        }
    }

    fn text(self, text: &str) -> String {
        if let Ok(structure @ (Json::Array(_) | Json::Object(_))) = Json::parse(text) {
            return self.of(&structure).to_string();
        }
        let decoded = STANDARD.decode(text).ok().and_then(|bytes| String::from_utf8(bytes).ok());
        let is_text =
            |decoded: &String| !decoded.contains(|c: char| c.is_control() && !c.is_whitespace());
        if let Some(decoded) = decoded.filter(|decoded| decoded.len() > 3 && is_text(decoded)) {
            return STANDARD.encode(self.text(&decoded));
        }
        match self {
            _ if text.is_empty() => String::new(),
            Self::SameShape => text.split_inclusive('\n').map(same_shape).collect(),
            Self::OtherShape => {
                let digest = Digest::of(text);
                let letters =
                    digest.as_str().bytes().cycle().map(|byte| char::from(b'g' + byte % 20));
                letters.take(text.len() + 3).collect()
            }
        }
    }
}

/// The key of a line of YAML stays, since the chart may look it up.
fn same_shape(line: &str) -> String {
    let is_key =
        |(key, _): &(&str, &str)| key.chars().all(|c| c.is_alphanumeric() || " -_.".contains(c));
    let kept = line.split_once(": ").or(line.split_once(":\n")).filter(is_key);
    let (key, value) = line.split_at(kept.map_or(0, |(key, _)| key.len()));
    let next = |c: char, first: u8, count: u8| char::from(first + (c as u8 - first + 1) % count);
    let other = |c: char| match c {
        'a'..='z' => next(c, b'a', 26),
        'A'..='Z' => next(c, b'A', 26),
        '0'..='9' => next(c, b'0', 10),
        _ if c.is_ascii() => c,
        _ => 'x',
    };
    key.chars().chain(value.chars().map(other)).collect()
}
