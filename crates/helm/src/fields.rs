//! An object as a flat map of its fields, which is how any two are compared.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use furrow_api::{FieldPath, Step};
use furrow_core::diff::Value as Side;
use serde_json::Value;

use crate::object::{is_secret, items, text};

/// What the API server keeps for itself, and what would only repeat the rest.
const BOOKKEEPING: [&[&str]; 8] = [
    &["metadata", "annotations", "deprecated.daemonset.template.generation"],
    &["status"],
    &["metadata", "creationTimestamp"],
    &["metadata", "generation"],
    &["metadata", "managedFields"],
    &["metadata", "resourceVersion"],
    &["metadata", "uid"],
    &["metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"],
];

/// Each value that has no fields. Items with names go by them, so that one new item shifts no
/// other; their order is then the value at `[*]`.
pub(crate) type Fields = BTreeMap<FieldPath, Value>;

/// One field that differs.
pub(crate) struct Delta {
    pub path: FieldPath,
    pub before: Option<Value>,
    pub after: Option<Value>,
}

pub(crate) fn of(object: &Value) -> Fields {
    let mut fields = Fields::new();
    add(&mut fields, FieldPath::default(), object);
    if is_secret(object) {
        for (mut path, value) in
            Vec::from_iter(fields.extract_if(.., |path, _| path.starts_with(&["stringData"])))
        {
            path.0[0] = Step::Key("data".into());
            fields.insert(path, STANDARD.encode(text(&value)).into());
        }
    }
    fields
}

fn add(fields: &mut Fields, path: FieldPath, value: &Value) {
    let names: Option<Vec<_>> = items(value).iter().map(|item| item["name"].as_str()).collect();
    let names = names.filter(|names| BTreeSet::from_iter(names).len() == names.len());
    match (value, names) {
        _ if BOOKKEEPING.iter().any(|keys| path.starts_with(keys)) => {}
        (Value::Null, _) => {}
        (Value::Array(items), _) if items.is_empty() => {}
        (Value::Object(map), _) if !map.is_empty() || path.starts_with(&["metadata"]) => map
            .iter()
            .for_each(|(key, field)| add(fields, path.then(Step::Key(key.clone())), field)),
        (Value::Array(items), Some(names)) => {
            names
                .iter()
                .zip(items)
                .for_each(|(name, item)| add(fields, path.then(Step::Named((*name).into())), item));
            fields.insert(path.then(Step::Any), names.into());
        }
        (Value::Array(items), None) if items.iter().any(Value::is_object) => items
            .iter()
            .enumerate()
            .for_each(|(index, item)| add(fields, path.then(Step::Index(index)), item)),
        _ => drop(fields.insert(path, value.clone())),
    }
}

/// The same fields, with what is known of how each may be shown.
pub(crate) type Shown = BTreeMap<FieldPath, Side>;

/// The object that has these fields.
pub(crate) fn assemble(fields: Shown) -> Side {
    assemble_below(Vec::from_iter(fields), 0)
}

fn assemble_below(fields: Vec<(FieldPath, Side)>, depth: usize) -> Side {
    let (mut own, mut groups) = (Side::Null, BTreeMap::<Step, Vec<_>>::new());
    for (path, value) in fields {
        match path.0.get(depth) {
            Some(step) => groups.entry(step.clone()).or_default().push((path, value)),
            None => own = value,
        }
    }
    let (mut map, mut list, mut order) = (BTreeMap::new(), Vec::new(), Vec::new());
    for (step, group) in groups {
        match (step, assemble_below(group, depth + 1)) {
            (Step::Key(key), value) => drop(map.insert(key, value)),
            (Step::Any, Side::List(names)) => order = names,
            (Step::Any, _) => {}
            (step, value) => list.push((step, value)),
        }
    }
    list.sort_by_key(|(step, _)| match step {
        Step::Named(name) => order.iter().position(|one| *one == Side::Text(name.clone())),
        _ => None,
    });
    match (map.is_empty(), list.is_empty()) {
        (false, _) => Side::Map(map),
        (_, false) => Side::List(list.into_iter().map(|(_, value)| value).collect()),
        _ => own,
    }
}

/// Whether there is a field at `path`, or below it.
pub(crate) fn reaches(fields: &Fields, path: &FieldPath) -> bool {
    fields.range(path..).next().is_some_and(|(next, _)| next.is_under(path))
}

pub(crate) fn is_order(path: &FieldPath) -> bool {
    path.0.last() == Some(&Step::Any)
}

/// The fields that differ, but for those that only follow from another.
pub(crate) fn compare(before: &Fields, after: &Fields) -> Vec<Delta> {
    let paths: BTreeSet<_> = before.keys().chain(after.keys()).collect();
    let delta = |path: &FieldPath| {
        let (old, new) = (before.get(path), after.get(path));
        let shared = |own: Option<&Value>, other: Option<&Value>| {
            let (own, other) = (own.map_or(&[][..], items), other.map_or(&[][..], items));
            Vec::from_iter(own.iter().filter(|name| other.contains(name)).cloned())
        };
        let is_filled = match (old, new) {
            (Some(empty), None) => empty.is_object() && reaches(after, path),
            (None, Some(empty)) => empty.is_object() && reaches(before, path),
            _ => false,
        };
        let differs =
            if is_order(path) { shared(old, new) != shared(new, old) } else { old != new };
        (differs && !is_filled).then(|| Delta {
            path: path.clone(),
            before: old.cloned(),
            after: new.cloned(),
        })
    };
    paths.into_iter().filter_map(delta).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn changed(before: Value, after: Value) -> Vec<String> {
        compare(&of(&before), &of(&after)).iter().map(|delta| delta.path.to_string()).collect()
    }

    #[test]
    fn a_new_item_shifts_no_other_and_a_new_order_is_seen() {
        let env = |names: &[&str]| json!({"env": Vec::from_iter(names.iter().map(|name| json!({"name": name})))});
        assert_eq!(changed(env(&["a", "c"]), env(&["a", "b", "c"])), ["env[b].name"]);
        assert_eq!(changed(env(&["a", "c"]), env(&["c", "a"])), ["env[*]"]);
        assert_eq!(
            changed(env(&["a", "a"]), env(&["a", "b", "a"])),
            ["env[1].name", "env[2].name"]
        );
    }

    #[test]
    fn what_means_the_same_is_no_change() {
        let before = json!({"apiVersion": "v1", "kind": "Secret", "stringData": {"a": "x"}, "limits": {}, "metadata": {"labels": {}}});
        let after = json!({"apiVersion": "v1", "kind": "Secret", "data": {"a": "eA=="}, "limits": {"cpu": 1}, "status": 1, "on": {}});
        assert_eq!(changed(before, after), ["limits.cpu", "on"]);
    }
}
