//! The unchanged values that tell a reader which resource, or which element of a list, is meant.

use std::collections::{BTreeSet, HashMap};

use furrow_api::{FieldPath, Step};

use super::Value;
use super::print::inline;
use crate::formats::text::shortened;

/// The keys under which an element has its name.
pub(super) const NAMES: [&str; 6] = ["name", "id", "key", "Sid", "sid", "Name"];
/// An element's identity has the values that fit in this many bytes, and always its first.
const ROOM: usize = 160;
const MAX_VALUE: usize = 100;

/// Each value in an object that is not empty and has no objects in it, by its path.
pub(super) fn leaves(element: &Value) -> Vec<(String, &Value)> {
    fn add<'a>(path: FieldPath, value: &'a Value, all: &mut Vec<(String, &'a Value)>) {
        match value {
            Value::Map(fields) => {
                for (key, field) in fields {
                    add(path.then(Step::Key(key.clone())), field, all);
                }
            }
            Value::List(items) if items.iter().any(|item| matches!(item, Value::Map(_))) => {
                for (index, item) in items.iter().enumerate() {
                    add(path.then(Step::Index(index)), item, all);
                }
            }
            _ if value.is_empty() || path.0.is_empty() => {}
            _ => all.push((path.to_string(), value)),
        }
    }
    let mut all = Vec::new();
    add(FieldPath::default(), element, &mut all);
    all
}

/// How many elements of a list have each value.
pub(super) struct Frequencies<'a>(HashMap<(String, &'a Value), usize>);

impl<'a> Frequencies<'a> {
    pub fn of(list: &'a [Value]) -> Self {
        let mut counts = HashMap::new();
        list.iter().flat_map(leaves).for_each(|leaf| *counts.entry(leaf).or_default() += 1);
        Self(counts)
    }

    /// Describes a list element by the values that are the same in `old` and `new`: its name first, and then
    /// the values that the fewest other elements share.
    pub fn identity(&self, old: &Value, new: &'a Value) -> String {
        let before = BTreeSet::from_iter(leaves(old));
        let mut kept = leaves(new);
        kept.retain(|leaf| before.contains(leaf) && is_shown(leaf.1));
        // `false` is usually a default and identifies little. If the block is the only one in its list, nested
        // values are of no use either.
        let is_default = |value: &Value| matches!(value, Value::Literal(text) if text == "false");
        let is_nested = |path: &str| path.contains('[');
        let is_alone = self.0.len() == leaves(new).len();
        kept.retain(|(path, value)| !(is_default(value) || (is_alone && is_nested(path))));
        kept.sort_by_key(|leaf| {
            (!NAMES.contains(&leaf.0.as_str()), self.0.get(leaf).copied(), is_nested(&leaf.0))
        });
        let mut parts = Vec::<String>::new();
        for (path, value) in kept {
            let part = assignment(&path, value);
            if parts.is_empty() || parts.iter().map(String::len).sum::<usize>() + part.len() <= ROOM
            {
                parts.push(part);
            }
        }
        parts.join(", ")
    }
}

/// Describes a resource by the attributes that the engines always show: its id, its name and its tags. If it
/// keeps none of those, as when a firewall rule is replaced, its other unchanged values are used.
pub(super) fn of_resource(before: &Value, after: &Value) -> String {
    let stays = |key: &&str| {
        let value = before.field(key);
        !value.is_empty() && is_shown(value) && value == after.field(key)
    };
    let keys = ["id", "name", "tags"].into_iter().filter(stays);
    let named = Vec::from_iter(keys.map(|key| assignment(key, before.field(key))));
    if named.is_empty() && *after.field("id") == Value::Unknown {
        return Frequencies::of(std::slice::from_ref(after)).identity(before, after);
    }
    named.join(", ")
}

fn is_shown(value: &Value) -> bool {
    !matches!(value, Value::Sensitive(_) | Value::Hidden(_) | Value::Unknown | Value::Unstable)
}

fn assignment(path: &str, value: &Value) -> String {
    super::print::safe(&format!("{path} = {}", shortened(inline(value), MAX_VALUE)))
}
