//! The patch that Helm makes of an object when it applies on the client's side.
//!
//! For a built-in kind that is a three-way strategic merge patch: what must be set for the live
//! object to have all that the chart has now, and what the chart has dropped. The API server's
//! OpenAPI document says which lists are merged, and by which key. The quirks are Helm's too: a key
//! that a list has twice is deleted wholly when one of the two goes. For any other kind it is a JSON
//! merge patch from the recorded object to the new one.

use std::cmp::Ordering;

use serde_json::{Map, Value, json};

use crate::object::{items, text};

/// One type in an OpenAPI v3 document.
#[derive(Clone, Copy)]
pub(crate) struct Schema<'a> {
    document: &'a Value,
    node: &'a Value,
}

impl<'a> Schema<'a> {
    /// Finds the schema of a kind in the OpenAPI document of its API version.
    pub fn of_kind(document: &'a Value, group: &str, kind: &str) -> Self {
        let is_it = |node: &&Value| {
            let kinds = items(&node["x-kubernetes-group-version-kind"]);
            kinds.iter().any(|one| one["group"] == group && one["kind"] == kind)
        };
        let all = document["components"]["schemas"].as_object().into_iter().flat_map(Map::values);
        Self { document, node: all.into_iter().find(is_it).unwrap_or(&Value::Null) }
    }

    fn resolved(self) -> &'a Value {
        let reference = self.node["$ref"].as_str().or(self.node["allOf"][0]["$ref"].as_str());
        let target = reference.and_then(|name| self.document.pointer(name.strip_prefix('#')?));
        target.unwrap_or(self.node)
    }

    fn field(self, key: &str) -> Self {
        let own = self.resolved();
        Self { node: own["properties"].get(key).unwrap_or(&own["additionalProperties"]), ..self }
    }

    fn item(self) -> Self {
        Self { node: &self.resolved()["items"], ..self }
    }

    fn has_strategy(self, name: &str) -> bool {
        text(&self.node["x-kubernetes-patch-strategy"]).split(',').any(|one| one == name)
    }

    fn merge_key(self) -> &'a str {
        text(&self.node["x-kubernetes-patch-merge-key"])
    }
}

type Patch = Map<String, Value>;

/// Which half of a three-way patch is made.
#[derive(Clone, Copy, PartialEq)]
enum Half {
    /// From the live object to the new one.
    Changes,
    /// From the recorded object to the new one.
    Deletions,
}

pub(crate) fn three_way(recorded: &Value, wanted: &Value, live: &Value, schema: Schema) -> Value {
    let mut patch = Half::Deletions.maps(recorded, wanted, schema, false);
    combine(&mut patch, Half::Changes.maps(live, wanted, schema, false), schema);
    patch.into()
}

impl Half {
    fn maps(self, from: &Value, to: &Value, schema: Schema, retains_keys: bool) -> Patch {
        let (empty, mut patch) = (Patch::new(), Patch::new());
        let [from, to] = [from, to].map(|side| side.as_object().unwrap_or(&empty));
        for (key, new) in to {
            let field = schema.field(key);
            match (from.get(key), new) {
                (Some(old @ Value::Object(_)), Value::Object(_))
                    if !field.has_strategy("replace") =>
                {
                    let inner = self.maps(old, new, field, field.has_strategy("retainKeys"));
                    patch.extend((!inner.is_empty()).then(|| (key.clone(), inner.into())));
                }
                (Some(Value::Array(old)), Value::Array(new)) if field.has_strategy("merge") => {
                    self.lists(key, old, new, field, &mut patch)
                }
                (old, _) if self == Self::Changes && old != Some(new) => {
                    patch.insert(key.clone(), new.clone());
                }
                _ => {}
            }
        }
        let mut dropped = from.iter().filter(|(key, _)| !to.contains_key(*key));
        if self == Self::Deletions {
            patch.extend(dropped.clone().map(|(key, _)| (key.clone(), Value::Null)));
        }
        let retained =
            Vec::from_iter(to.iter().filter(|(_, new)| !new.is_null()).map(|(key, _)| key));
        if retains_keys
            && !retained.is_empty()
            && (!patch.is_empty() || dropped.any(|(_, old)| !old.is_null()))
        {
            patch.insert("$retainKeys".into(), json!(retained));
        }
        patch
    }

    /// Adds to `patch` what is needed for a list that is merged.
    fn lists(self, key: &str, from: &[Value], to: &[Value], schema: Schema, patch: &mut Patch) {
        if from.is_empty() {
            patch
                .extend((self == Self::Changes && !to.is_empty()).then(|| (key.into(), to.into())));
            return;
        }
        let by = schema.merge_key();
        let name = |item: &Value| if by.is_empty() { item.clone() } else { json!({by: item[by]}) };
        let (mut changed, mut deleted) = (Vec::new(), Vec::new());
        for pair in pair_by(by, from, to) {
            match (self, pair) {
                (Self::Changes, (None, Some(new))) => changed.push(new.clone()),
                (Self::Deletions, (Some(old), None)) => deleted.push(name(old)),
                (_, (Some(old), Some(new))) if !by.is_empty() => {
                    let mut inner =
                        self.maps(old, new, schema.item(), schema.has_strategy("retainKeys"));
                    if !inner.is_empty() {
                        inner.insert(by.into(), new[by].clone());
                        changed.push(inner.into());
                    }
                }
                _ => {}
            }
        }
        let order = Vec::from_iter(to.iter().map(name));
        changed.sort_by_key(|item| order.iter().position(|one| *one == name(item)));
        let is_reordered = self == Self::Changes && from.iter().map(name).ne(order.iter().cloned());
        if !order.is_empty() && (is_reordered || !changed.is_empty() || !deleted.is_empty()) {
            patch.insert(format!("$setElementOrder/{key}"), order.into());
        }
        if by.is_empty() && !deleted.is_empty() {
            patch.insert(
                format!("$deleteFromPrimitiveList/{key}"),
                std::mem::take(&mut deleted).into(),
            );
        }
        changed.extend(deleted.into_iter().map(|item| json!({by: item[by], "$patch": "delete"})));
        patch.extend((!changed.is_empty()).then(|| (key.into(), changed.into())));
    }
}

/// Sorts both lists by the key, and pairs the first of a key with the first, the second with the second.
fn pair_by<'a>(
    by: &str,
    from: &'a [Value],
    to: &'a [Value],
) -> Vec<(Option<&'a Value>, Option<&'a Value>)> {
    let key = |item: &Value| if by.is_empty() { item.to_string() } else { item[by].to_string() };
    let [mut olds, mut news] = [from, to].map(|list| {
        let mut sorted = Vec::from_iter(list);
        sorted.sort_by_cached_key(|item| key(item));
        sorted.into_iter().peekable()
    });
    let next = || {
        Some(match (olds.peek(), news.peek()) {
            (None, None) => return None,
            (Some(old), Some(new)) => match key(old).cmp(&key(new)) {
                Ordering::Equal => (olds.next(), news.next()),
                Ordering::Less => (olds.next(), None),
                Ordering::Greater => (None, news.next()),
            },
            _ => (olds.next(), news.next()),
        })
    };
    std::iter::from_fn(next).collect()
}

/// Lays the changes over the deletions.
fn combine(patch: &mut Patch, changes: Patch, schema: Schema) {
    for (key, change) in changes {
        let field = schema.field(&key);
        let order = patch.get(&format!("$setElementOrder/{key}")).cloned().unwrap_or_default();
        match (patch.get_mut(&key), change) {
            (Some(Value::Object(own)), Value::Object(change)) => combine(own, change, field),
            (Some(Value::Array(own)), Value::Array(more)) if !field.merge_key().is_empty() => {
                let by = field.merge_key();
                for item in more {
                    match (own.iter_mut().find(|known| known[by] == item[by]), item) {
                        (Some(Value::Object(known)), Value::Object(item)) => {
                            combine(known, item, field.item())
                        }
                        (_, item) => own.push(item),
                    }
                }
                let place = |item: &Value| items(&order).iter().position(|one| one[by] == item[by]);
                own.sort_by_key(|item| (item.get("$patch").is_some(), place(item)));
            }
            (_, change) => drop(patch.insert(key, change)),
        }
    }
}

/// The JSON merge patch from one object to another.
pub(crate) fn two_way(from: &Value, to: &Value) -> Value {
    let (Some(old), Some(new)) = (from.as_object(), to.as_object()) else { return to.clone() };
    let dropped = old.keys().filter(|key| !new.contains_key(*key));
    let changed = new.iter().filter(|(key, field)| old.get(*key) != Some(field));
    (dropped.map(|key| (key.clone(), Value::Null)))
        .chain(changed.map(|(key, field)| (key.clone(), two_way(&from[key], field))))
        .collect()
}

/// Whether the live object has all of `wanted` just as it is written, so that no patch could change it.
pub(crate) fn is_within(wanted: &Value, live: &Value) -> bool {
    match (wanted, live) {
        (Value::Object(fields), Value::Object(_)) => {
            fields.iter().all(|(key, field)| is_within(field, &live[key]))
        }
        (Value::Array(own), Value::Array(theirs)) => own == theirs,
        _ => wanted == live,
    }
}
