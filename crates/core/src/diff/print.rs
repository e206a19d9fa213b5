//! Writing a concealed value as text: on one line, as JSON, or indented as in HCL.

use super::{Shown, Value, document, lines};
use crate::Masker;
use crate::formats::text::{printable, shortened};
use crate::value::masked;

/// A list or a map that is longer gets a line for each item.
pub(super) const WIDTH: usize = 72;

/// Concealed text as a viewer may see it, on one line.
pub(super) fn safe(text: &str) -> String {
    printable(&masked(text))
}

fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

fn key(name: &str) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || c == '_' || c == '-';
    if !name.is_empty() && name.chars().all(is_plain) { name.into() } else { quoted(name) }
}

/// The value on one line.
pub(super) fn inline(value: &Value) -> String {
    match value {
        Value::Null => "null".into(),
        Value::Literal(text) => text.clone(),
        Value::Text(text) => quoted(text),
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(inline)).join(", ")),
        Value::Map(fields) => {
            let fields =
                fields.iter().map(|(name, field)| format!("{} = {}", key(name), inline(field)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        Value::Sensitive(_) | Value::Hidden(_) | Value::Partial(_) => Masker::MASK.into(),
        Value::Unknown => Shown::UNKNOWN.into(),
        Value::Unstable => Shown::UNSTABLE.into(),
    }
}

/// The value as JSON, with a string in the place of each part that is withheld.
fn json(value: &Value) -> String {
    match value {
        Value::Null | Value::Literal(_) | Value::Text(_) => inline(value),
        Value::List(items) => format!("[{}]", Vec::from_iter(items.iter().map(json)).join(", ")),
        Value::Map(fields) => {
            let fields =
                fields.iter().map(|(name, field)| format!("{}: {}", quoted(name), json(field)));
            format!("{{{}}}", Vec::from_iter(fields).join(", "))
        }
        withheld => quoted(&inline(withheld)),
    }
}

pub(super) fn shown(value: &Value) -> Shown {
    let cut = |text: &str| shortened(masked(text), Shown::MAX_BYTES);
    match value {
        Value::Text(text) => Shown::String(cut(text)),
        Value::Sensitive(_) | Value::Hidden(_) => Shown::Sensitive,
        Value::Unknown => Shown::Unknown,
        Value::Unstable => Shown::Unstable,
        other => Shown::Json(cut(&json(other))),
    }
}

/// The value, indented. An attribute that is `null` is left out, unless it is `in_document`.
pub(super) fn indented(value: &Value, in_document: bool) -> Vec<String> {
    let nested = |open: &str, inner: Vec<String>, close: &str| {
        let inner = inner.into_iter().map(|line| format!("  {line}"));
        Vec::from_iter([open.to_owned()].into_iter().chain(inner).chain([close.to_owned()]))
    };
    let is_flat = |items: &[Value]| items.iter().all(|item| item.children().is_empty());
    match value {
        Value::Text(text) => match document::json(text).filter(|json| !json.is_empty()) {
            Some(json) => wrap("jsonencode(", indented(&json, true), ")"),
            None if lines::has_several(text) => {
                nested("<<-EOT", text.lines().map(Into::into).collect(), "EOT")
            }
            None => vec![inline(value)],
        },
        Value::List(items) if is_flat(items) && inline(value).len() <= WIDTH => vec![inline(value)],
        Value::List(items) => {
            let items = items.iter().flat_map(|item| wrap("", indented(item, in_document), ","));
            nested("[", items.collect(), "]")
        }
        Value::Map(fields) if !fields.is_empty() => {
            let fields = fields.iter().filter(|(_, field)| in_document || **field != Value::Null);
            let field = |(name, field): (&String, &Value)| {
                wrap(&format!("{} = ", key(name)), indented(field, in_document), "")
            };
            nested("{", fields.flat_map(field).collect(), "}")
        }
        _ => vec![inline(value)],
    }
}

fn wrap(start: &str, mut lines: Vec<String>, end: &str) -> Vec<String> {
    lines.first_mut().into_iter().for_each(|first| first.insert_str(0, start));
    lines.last_mut().into_iter().for_each(|last| last.push_str(end));
    lines
}
