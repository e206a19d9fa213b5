//! Hiding the parts of a value that its taints call secret.

use std::collections::{BTreeMap, HashMap};

use furrow_api::Step;

use super::pattern::{self, Pattern};
use super::taint::{List, Origin, Taint};
use crate::formats::hcl::with_stack;
use crate::formats::yaml;
use crate::value::Value;
use crate::{Json, Masker};

/// The value, with all that any of the taints calls secret hidden.
pub(super) fn conceal(value: &Value, taints: &[&Taint]) -> Value {
    let taints = Vec::from_iter(taints.iter().copied().filter(|taint| taint.has_secret()));
    let are_all = |test: fn(&Taint) -> bool| taints.iter().all(|taint| test(taint));
    let is_container = |taint: &Taint| matches!(taint, Taint::Object(_) | Taint::List(_));
    match value {
        _ if taints.is_empty() => value.clone(),
        Value::Map(fields) if are_all(is_container) => map(fields, &taints),
        Value::List(items) if are_all(is_container) => {
            let each = Vec::from_iter(taints.iter().map(|taint| element_taints(items, taint)));
            let item = |(index, item)| {
                conceal(item, &Vec::from_iter(each.iter().flat_map(|of| &of[index]).copied()))
            };
            Value::List(items.iter().enumerate().map(item).collect())
        }
        Value::Text(text) => text_parts(text, &taints).map_or(value.clone(), Value::Partial),
        Value::Literal(_) | Value::Map(_) | Value::List(_) => Value::Hidden(value.clone().into()),
        _ => value.clone(),
    }
}

/// The taints that a map has. A single nested block is written like a list of blocks.
fn objects<'t>(taints: &[&'t Taint]) -> Vec<&'t Taint> {
    let each = taints.iter().flat_map(|taint| match taint {
        Taint::List(list) => list.items.iter().collect(),
        other => vec![*other],
    });
    each.collect()
}

fn map(fields: &BTreeMap<String, Value>, taints: &[&Taint]) -> Value {
    let (taints, mut shown, mut with_secret_key) =
        (objects(taints), BTreeMap::new(), BTreeMap::new());
    for (key, field) in fields {
        let is_secret = |taint: &&Taint| match taint {
            Taint::Object(object) => object.keys.is_some() && !object.fields.contains_key(key),
            other => other.has_secret(),
        };
        if taints.iter().any(is_secret) {
            with_secret_key.insert(key.clone(), field.clone());
        } else {
            shown.insert(key.clone(), conceal(field, &field_taints(&taints, key)));
        }
    }
    if !with_secret_key.is_empty() {
        shown.insert(Masker::MASK.into(), Value::Hidden(Value::Map(with_secret_key).into()));
    }
    Value::Map(shown)
}

/// The taints of one field of a map that has these.
pub(super) fn field_taints<'t>(taints: &[&'t Taint], key: &str) -> Vec<&'t Taint> {
    let field = |taint: &'t Taint| match taint {
        Taint::Object(object) => object.field(key),
        other => other,
    };
    objects(taints).into_iter().map(field).collect()
}

/// The taints of each element of a list. Where its order is not known, an element is told by the
/// constants in it, such as the `name` of an environment variable.
pub(super) fn element_taints<'t>(items: &[Value], taint: &'t Taint) -> Vec<Vec<&'t Taint>> {
    let kinds = match taint {
        Taint::List(List { items: kinds, is_ordered: true, .. }) if kinds.len() == items.len() => {
            return kinds.iter().map(|kind| vec![kind]).collect();
        }
        Taint::List(list) => &list.items,
        other => return vec![vec![other]; items.len()],
    };
    // A provider may have rewritten a constant, so that a taint matches no element. Its secret could then be in
    // any.
    let is_lost = |kind: &&Taint| items.iter().all(|item| agreement(kind, item).is_none());
    let lost = Vec::from_iter(kinds.iter().filter(is_lost));
    let of_item = |item: &Value| {
        let mut fitting =
            Vec::from_iter(kinds.iter().filter(|kind| agreement(kind, item).is_some()));
        if fitting.iter().any(|kind| matches!(kind, Taint::Constant(_))) && item.scalar().is_some()
        {
            fitting.retain(|kind| matches!(kind, Taint::Constant(_)));
        } else if fitting.iter().all(|kind| agreement(kind, item) == Some(0)) {
            fitting.extend(&lost);
        }
        fitting
    };
    items.iter().map(of_item).collect()
}

/// How many of the taint's constants the value has. `None` if it has something else for one.
fn agreement(taint: &Taint, value: &Value) -> Option<usize> {
    match (taint, value) {
        (Taint::Constant(known), Value::Text(text) | Value::Literal(text)) => {
            known.trim().eq_ignore_ascii_case(text.trim()).then_some(1)
        }
        (Taint::Text(pattern, _), Value::Text(text)) => pattern.find(text).map(|_| 0),
        (Taint::Object(object), Value::Map(_)) => {
            let field = |(key, field): (&String, &Taint)| match field {
                Taint::Text(..) => Some(0),
                _ => agreement(field, value.field(key)),
            };
            object.fields.iter().map(field).sum()
        }
        _ => Some(0),
    }
}

/// The parts of a string, each with whether it is secret. `None` if it turns out to have no secret.
fn text_parts(text: &str, taints: &[&Taint]) -> Option<Vec<(String, bool)>> {
    let (mut patterns, mut encoded) = (Vec::<&Pattern>::new(), Vec::<&Taint>::new());
    for taint in taints {
        match taint {
            Taint::Text(pattern, _) => patterns.push(pattern),
            Taint::Encoded(inner) => encoded.push(inner),
            _ => return Some(vec![(text.into(), true)]),
        }
    }
    if !encoded.is_empty() {
        return match parse_document(text).filter(|_| patterns.is_empty()) {
            Some((document, is_json)) => {
                let concealed = conceal(&document, &encoded);
                (concealed != document).then(|| encode(&concealed, is_json))
            }
            None => Some(vec![(text.into(), true)]),
        };
    }
    let fitting = patterns.iter().filter(|pattern| pattern.find(text).is_some());
    let most_found = fitting.map(|pattern| pattern.count_secrets()).max().unwrap_or_default();
    let ranges = patterns.iter().flat_map(|pattern| match pattern.find(text) {
        Some(ranges) => ranges,
        // This pattern does not match, but another version of the template does and locates at least as many
        // secrets.
        None if pattern.count_secrets() <= most_found => Vec::new(),
        None => pattern.find_by_lines(text),
    });
    Some(pattern::split(text, ranges.collect()))
}

/// The structure in a string, and whether that is JSON and not YAML.
fn parse_document(text: &str) -> Option<(Value, bool)> {
    if let Ok(json) = Json::parse(text) {
        return Some((Value::from(&json), true));
    }
    let document: serde_json::Value = with_stack(|| yaml::parse(text).ok())?;
    Some((Value::from(&Json::from(&document)), false))
}

/// Writes a concealed structure as text again.
fn encode(document: &Value, is_json: bool) -> Vec<(String, bool)> {
    /// Stands where a secret is while the document is written. Neither format escapes it.
    const HOLE: &str = "FurrowSecretHole";
    fn with_holes(value: &Value, secrets: &mut Vec<String>) -> Json {
        let mut hole = |secret: String| {
            secrets.push(secret);
            format!("{HOLE}{}{HOLE}", secrets.len() - 1)
        };
        match value {
            Value::Partial(parts) => {
                let part = |(text, is_secret): &(String, bool)| match is_secret {
                    true => hole(text.clone()),
                    false => text.clone(),
                };
                Json::String(parts.iter().map(part).collect())
            }
            Value::Hidden(inner) => Json::String(hole(inner.to_json().to_text())),
            Value::List(items) => {
                Json::Array(items.iter().map(|item| with_holes(item, secrets)).collect())
            }
            Value::Map(fields) => Json::Object(
                fields
                    .iter()
                    .map(|(key, field)| (key.clone(), with_holes(field, secrets)))
                    .collect(),
            ),
            other => other.to_json(),
        }
    }
    let mut secrets = Vec::new();
    let json = with_holes(document, &mut secrets);
    let text = match is_json {
        true => json.to_string(),
        false => {
            serde_saphyr::to_string(&json.to_kubernetes()).unwrap_or_else(|_| json.to_string())
        }
    };
    let part = |(index, part): (usize, &str)| {
        let secret = part.parse().ok().and_then(|number: usize| secrets.get(number));
        match secret.filter(|_| index % 2 == 1) {
            Some(secret) => (secret.clone(), true),
            None => (part.into(), false),
        }
    };
    text.split(HOLE).enumerate().map(part).collect()
}

/// Makes the parts that do not change look the same on both sides. `raw` are the sides before they
/// were concealed, each by its own taints.
pub(super) fn keep_equal(raw: [&Value; 2], before: &mut Value, after: &mut Value) {
    match (raw, &mut *before, &mut *after) {
        ([Value::Map(_), Value::Map(_)], Value::Map(olds), Value::Map(news)) => {
            for (key, old) in olds.iter_mut().filter(|(key, _)| *key != Masker::MASK) {
                if let Some(new) = news.get_mut(key) {
                    keep_equal(raw.map(|side| side.field(key)), old, new);
                }
            }
        }
        ([Value::List(raw_olds), Value::List(raw_news)], Value::List(olds), Value::List(news)) => {
            let places = HashMap::<_, _>::from_iter(raw_olds.iter().zip(0..));
            for (index, (raw_new, new)) in raw_news.iter().zip(news).enumerate() {
                let is_in_place = raw_olds.get(index) == Some(raw_new);
                let place =
                    if is_in_place { index } else { *places.get(raw_new).unwrap_or(&index) };
                if let Some((raw_old, old)) = raw_olds.get(place).zip(olds.get_mut(place)) {
                    keep_equal([raw_old, raw_new], old, new);
                }
            }
        }
        // Only the engine's mark changes.
        ([Value::Sensitive(one), other], Value::Sensitive(inner), plain)
        | ([other, Value::Sensitive(one)], plain, Value::Sensitive(inner))
            if **one == *other =>
        {
            (**inner).clone_from(plain)
        }
        _ => {}
    }
    if raw[0] == raw[1] && before != after {
        *before = Value::Hidden(raw[0].clone().into());
        after.clone_from(before);
    }
}

/// Where the secrets at a path of a value come from.
pub(super) fn origin_at(value: &Value, taints: &[&Taint], path: &[Step]) -> Option<Origin> {
    let whole = || Origin::of_all(taints.iter().filter_map(|taint| taint.origin()));
    let Some((step, rest)) = path.split_first() else { return whole() };
    match (value, step) {
        (Value::Map(fields), Step::Key(key)) if fields.contains_key(key) => {
            origin_at(value.field(key), &field_taints(taints, key), rest)
        }
        (Value::List(items), Step::Index(_) | Step::Named(_)) => {
            let is_it = |(index, item): (usize, &Value)| match step {
                Step::Named(name) => item.field("name").scalar() == Some(name),
                _ => *step == Step::Index(index),
            };
            let Some(index) = items.iter().enumerate().position(is_it) else { return whole() };
            let own =
                taints.iter().flat_map(|taint| element_taints(items, taint).swap_remove(index));
            origin_at(&items[index], &Vec::from_iter(own), rest)
        }
        _ => whole(),
    }
}

/// Adds the strings and numbers that are hidden in a concealed value to `texts`.
pub(super) fn collect_hidden(value: &Value, texts: &mut Vec<String>) {
    match value {
        Value::Partial(parts) => texts
            .extend(parts.iter().filter(|(_, is_secret)| *is_secret).map(|(text, _)| text.clone())),
        Value::Hidden(inner) | Value::Sensitive(inner) => {
            let json = inner.to_json();
            let is_text = |leaf: &&Json| matches!(leaf, Json::String(_) | Json::Number(_));
            texts.extend(json.leaves().into_iter().filter(is_text).map(Json::to_text));
        }
        other => other.children().into_iter().for_each(|child| collect_hidden(child, texts)),
    }
}

/// Adds the strings of a value that `nonsensitive()` has made public to `texts`.
pub(super) fn collect_released(value: &Value, taint: &Taint, texts: &mut Vec<String>) {
    match (value, taint) {
        _ if !taint.has_released() => {}
        (Value::Map(fields), _) => {
            for (key, field) in fields {
                collect_released(field, &taint.get(key), texts);
            }
        }
        (Value::List(items), _) => {
            for (item, kinds) in items.iter().zip(element_taints(items, taint)) {
                collect_released(item, &Taint::any_of(kinds), texts);
            }
        }
        (Value::Text(text) | Value::Literal(text), _) if !taint.has_secret() => {
            texts.push(text.clone())
        }
        _ => {}
    }
}
