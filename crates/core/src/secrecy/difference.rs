//! Finding a value's taint by comparing it with other values: what differs counts as secret.

use std::collections::BTreeMap;
use std::ops::Range;

use similar::{Algorithm, DiffTag};

use super::pattern::Pattern;
use super::taint::{Object, Origin, Taint};
use crate::Json;
use crate::mask::is_ordinary;
use crate::value::Value;

/// A value that was made as the real one was, but with stand-ins for secrets.
#[derive(Clone, Copy)]
pub struct Variant<'a> {
    /// The value.
    pub value: &'a Value,
    /// The one input that was replaced. `None` if all were.
    pub input: Option<&'a str>,
}

/// Returns the taint of `value`, in which every part that differs in a variant is secret. `all` names all
/// secret inputs.
pub fn of_variants(value: &Value, variants: &[Variant], all: &Origin) -> Taint {
    Difference { all, is_old_value: false }.of(value, variants)
}

/// The taint of an old value of which nothing is known: whatever the new value does not show may be
/// secret. Keys, and ordinary values such as versions, are taken to be public.
pub(super) fn of_old_value(old: &Value, shown: &Value) -> Taint {
    let variants = [Variant { value: shown, input: None }];
    Difference { all: &Origin::default().derived(), is_old_value: true }.of(old, &variants)
}

struct Difference<'a> {
    all: &'a Origin,
    is_old_value: bool,
}

impl<'a> Variant<'a> {
    fn with(self, value: &'a Value) -> Self {
        Self { value, ..self }
    }
}

impl Difference<'_> {
    fn origin(&self, differing: &[Variant]) -> Origin {
        let named = differing.iter().filter_map(|variant| variant.input).map(Origin::new);
        Origin::of_all(named).map_or_else(|| self.all.clone(), Origin::derived)
    }

    fn of(&self, value: &Value, variants: &[Variant]) -> Taint {
        let differing = Vec::from_iter(variants.iter().copied().filter(|one| one.value != value));
        let are_all = |test: fn(&Value) -> bool| {
            self.is_old_value || differing.iter().all(|variant| test(variant.value))
        };
        match value {
            Value::Map(fields) if are_all(|other| matches!(other, Value::Map(_))) => {
                self.map(fields, &differing)
            }
            Value::List(items) if are_all(|other| matches!(other, Value::List(_))) => {
                self.list(items, &differing)
            }
            Value::Text(text) | Value::Literal(text)
                if differing.is_empty()
                    || (self.is_old_value && (text.is_empty() || is_ordinary(text))) =>
            {
                Taint::Constant(text.clone())
            }
            Value::Text(text) => self.text(text, &differing),
            Value::Literal(_) | Value::Map(_) | Value::List(_) => {
                Taint::Secret(self.origin(&differing))
            }
            _ => Taint::Public,
        }
    }

    fn map(&self, fields: &BTreeMap<String, Value>, variants: &[Variant]) -> Taint {
        let mut object = Object::default();
        for (key, field) in fields {
            let others = Vec::from_iter(variants.iter().map(|one| one.with(one.value.field(key))));
            let lacking =
                Vec::from_iter(others.iter().copied().filter(|one| *one.value == Value::Null));
            if self.is_old_value || lacking.is_empty() || *field == Value::Null {
                object.fields.insert(key.clone(), self.of(field, &others));
            } else {
                object.keys =
                    Origin::of_all(object.keys.into_iter().chain([self.origin(&lacking)]));
            }
        }
        Taint::Object(object)
    }

    fn list(&self, items: &[Value], variants: &[Variant]) -> Taint {
        let paired = Vec::from_iter(variants.iter().map(|one| counterparts(items, one.value)));
        Taint::tuple(items.iter().enumerate().map(|(index, item)| {
            let others = variants.iter().zip(&paired).map(|(one, all)| one.with(all[index]));
            self.of(item, &Vec::from_iter(others))
        }))
    }

    fn text(&self, text: &str, variants: &[Variant]) -> Taint {
        let texts = variants.iter().map(|variant| public_text(variant.value));
        let Some(texts) = texts.collect::<Option<Vec<_>>>() else {
            return Taint::Secret(self.origin(variants));
        };
        let documents = texts.iter().map(|text| document(text)).collect::<Option<Vec<_>>>();
        if let Some((own, others)) = document(text).zip(documents) {
            let others = variants.iter().zip(&others).map(|(one, other)| one.with(other));
            return Taint::Encoded(self.of(&own, &Vec::from_iter(others)).into());
        }
        let ranges = Vec::from_iter(texts.iter().flat_map(|other| differing_ranges(text, other)));
        match ranges.is_empty() {
            true => Taint::Public,
            false => Taint::Text(Pattern::of_text(text, ranges), self.origin(variants)),
        }
    }
}

/// For each element, the one in the other list that is equal to it or in its place; or else `Null`.
fn counterparts<'v>(items: &[Value], other: &'v Value) -> Vec<&'v Value> {
    let Value::List(others) = other else { return vec![&Value::Null; items.len()] };
    let mut paired = vec![&Value::Null; items.len()];
    for change in similar::capture_diff_slices(Algorithm::Myers, items, others) {
        if change.old_range().len() == change.new_range().len() {
            for (own, theirs) in change.old_range().zip(change.new_range()) {
                paired[own] = &others[theirs];
            }
        }
    }
    paired
}

/// A string, with a character that no text has in the place of each hidden part.
fn public_text(value: &Value) -> Option<String> {
    match value {
        Value::Text(text) => Some(text.clone()),
        Value::Partial(parts) => Some(String::from_iter(
            parts.iter().map(|(text, is_secret)| if *is_secret { "\u{ffff}" } else { text }),
        )),
        _ => None,
    }
}

fn document(text: &str) -> Option<Value> {
    let is_structure = text.trim_start().starts_with(['{', '[']);
    is_structure.then(|| Json::parse(text).ok()).flatten().map(|json| Value::from(&json))
}

/// The parts of `text` that `other` does not have, as whole words.
fn differing_ranges(text: &str, other: &str) -> Vec<Range<usize>> {
    let [lines, others] = [text, other].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let (mut ranges, mut at) = (Vec::new(), 0);
    for change in similar::capture_diff_slices(Algorithm::Myers, &lines, &others) {
        let (own, theirs) = (&lines[change.old_range()], &others[change.new_range()]);
        let pairs = match own.len() == theirs.len() {
            true => {
                Vec::from_iter(own.iter().zip(theirs).map(|(a, b)| (a.to_string(), b.to_string())))
            }
            false => vec![(own.concat(), theirs.concat())],
        };
        for (own, theirs) in pairs {
            if matches!(change.tag(), DiffTag::Replace | DiffTag::Delete) && own != theirs {
                let middle = differing_middle(&own, &theirs);
                ranges.push(at + middle.start..at + middle.end);
            }
            at += own.len();
        }
    }
    ranges
}

/// The text without the words at its start and its end that the other has there too.
fn differing_middle(text: &str, other: &str) -> Range<usize> {
    let same = |(own, theirs): &(char, char)| own == theirs;
    let length = |(c, _): (char, char)| c.len_utf8();
    let shared: usize = text.chars().zip(other.chars()).take_while(same).map(length).sum();
    let words = text[..shared].trim_end_matches(char::is_alphanumeric);
    // Only an equals sign after a key is sure not to be the padding of base64.
    let key = words.trim_end_matches('=');
    let start = words.len().min(key.len() + usize::from(key.ends_with(char::is_alphanumeric)));
    let (rest, theirs) = (&text[start..], &other[start..]);
    let shared: usize =
        rest.chars().rev().zip(theirs.chars().rev()).take_while(same).map(length).sum();
    // Two values in base64 often end alike.
    let is_in_word = |c: char| c.is_alphanumeric() || c == '=';
    let ending = rest[rest.len() - shared..].trim_start_matches(is_in_word);
    let line_end = if ending.is_empty() && rest.ends_with('\n') { "\n" } else { ending };
    start..text.len() - line_end.len()
}
