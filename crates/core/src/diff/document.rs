//! JSON and YAML inside strings. A string is compared as a document only if that hides no change.

use std::collections::BTreeMap;

use super::Value;
use crate::Json;
use crate::formats::hcl::with_stack;
use crate::formats::yaml;

/// The JSON object or array that the text is, unless it repeats a key, of which one value would be lost.
pub(super) fn json(text: &str) -> Option<Value> {
    if !text.trim_start().starts_with(['{', '[']) {
        return None;
    }
    let json = Json::parse(text).ok()?;
    let is_whole = count_keys(text) == count_keys(&json.to_string());
    is_whole.then(|| Value::from(&json))
}

/// Counts the colons outside strings.
fn count_keys(json: &str) -> usize {
    let (mut count, mut in_string, mut bytes) = (0, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'"' => in_string = !in_string,
            b':' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// Parses two texts as YAML, if their structures differ and a diff of the structures would hide no other
/// change. Parsing loses comments, tags and the spelling of scalars, and a comment such as `#cloud-config`
/// matters.
pub(super) fn yaml_pair(before: &str, after: &str) -> Option<(Value, Value)> {
    let (old, new) = with_stack(|| Some((parse_yaml(before)?, parse_yaml(after)?)))?;
    let comments = |text: &str| {
        Vec::from_iter(text.lines().filter_map(|line| Some(line.split_once('#')?.1.to_owned())))
    };
    let is_lossless =
        comments(before) == comments(after) && lost_words(before, &old) == lost_words(after, &new);
    (old != new && is_lossless).then_some((old, new))
}

fn parse_yaml(text: &str) -> Option<Value> {
    let mut documents = Vec::new();
    for (_, document) in yaml::documents(text).ok()? {
        if !document.is_object() && !document.is_array() {
            return None;
        }
        documents.push(Value::from(&Json::from(&document)));
    }
    if documents.len() > 1 { Some(Value::List(documents)) } else { documents.pop() }
}

/// How much more often each word, and each `---`, is in the text than in its structure.
fn lost_words(text: &str, value: &Value) -> BTreeMap<String, isize> {
    fn count(text: &str, step: isize, counts: &mut BTreeMap<String, isize>) {
        for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            *counts.entry(word.into()).or_default() += step;
        }
    }
    fn subtract(value: &Value, counts: &mut BTreeMap<String, isize>) {
        match value {
            Value::Literal(text) | Value::Text(text) => count(text, -1, counts),
            Value::Map(fields) => fields.keys().for_each(|key| count(key, -1, counts)),
            _ => {}
        }
        value.children().into_iter().for_each(|child| subtract(child, counts));
    }
    let separators = text.lines().filter(|line| line.starts_with("---")).count();
    let mut counts = BTreeMap::from([("---".into(), separators.min(1) as isize)]);
    count(text, 1, &mut counts);
    subtract(value, &mut counts);
    counts.retain(|_, count| *count != 0);
    counts
}
