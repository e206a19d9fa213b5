//! The fields of an object that a release shares with others, and that its writes leave as they are.
//!
//! Only a field that the chart has not changed is shared, so a change in the chart always applies.
//! A shared field is written with its live value, and Helm's record keeps the chart's.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use furrow_api::{FieldPath, Step};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::managers::{Hold, others_hold};
use crate::object::{is_secret, items, text};

/// The shared fields of one object.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Shared {
    /// The fields that always keep their live values.
    pub(crate) left: Vec<FieldPath>,
    /// Those that the chart leaves empty. They stay once another manager has filled them.
    empty: Vec<FieldPath>,
    /// Whether the object is a Secret, whose `stringData` the API server moves to `data`.
    is_secret: bool,
}

impl Shared {
    /// What the chart leaves empty both in `wanted` and in what Helm has `recorded`.
    pub(crate) fn new(recorded: &Value, wanted: &Value) -> Self {
        let (is_secret, recorded, mut empty) = (is_secret(wanted), as_stored(recorded), Vec::new());
        find_empty(&as_stored(wanted), FieldPath::default(), &mut empty);
        empty.retain(|path| is_empty(at(&recorded, path)) && !path.starts_with(&["status"]));
        Self { left: Vec::new(), empty, is_secret }
    }

    /// Gives the shared fields of an object, or of a patch for it, their live values.
    pub(crate) fn keep(&self, own: &mut Value, live: &Value) {
        let is_filled = |path: &&FieldPath| match at(live, path) {
            found if is_empty(found) => false,
            // An empty map takes nothing from others, unless it is written as one value.
            Value::Object(_) => others_hold(live, path) == Some(Hold::Whole),
            _ => others_hold(live, path).is_some(),
        };
        for path in self.left.iter().chain(self.empty.iter().filter(is_filled)) {
            if let ([Step::Key(first), Step::Key(key)], true) = (&path.0[..], self.is_secret)
                && first == "data"
                && let Some(plain) = own.get_mut("stringData").and_then(Value::as_object_mut)
                && plain.remove(key).is_some()
                && !own["data"].is_object()
            {
                own["data"] = Value::Object(Default::default());
            }
            put(own, live, &path.0);
        }
    }
}

/// The object as the API server stores it: a Secret's `stringData` is in its `data`.
pub(crate) fn as_stored(object: &Value) -> Value {
    let mut stored = object.clone();
    let plain = stored
        .as_object_mut()
        .filter(|_| is_secret(object))
        .and_then(|all| all.remove("stringData"));
    if (stored["data"].is_object() || stored["data"].is_null())
        && let Some(Value::Object(plain)) = plain
    {
        for (key, value) in plain {
            stored["data"][key] = STANDARD.encode(text(&value)).into();
        }
    }
    stored
}

/// The keys that a Secret's `stringData` has dropped. No manager has them, so no apply removes them.
pub(crate) fn dropped_keys(recorded: &Value, wanted: &Value, live: &Value) -> Vec<String> {
    let had = if is_secret(wanted) { recorded["stringData"].as_object() } else { None };
    let is_dropped = |key: &&String| {
        let path = FieldPath(vec![Step::Key("data".into()), Step::Key((*key).clone())]);
        ["data", "stringData"].iter().all(|field| wanted[field].get(key).is_none())
            && live["data"].get(key).is_some()
            && others_hold(live, &path).is_none()
    };
    had.into_iter().flat_map(|had| had.keys()).filter(is_dropped).cloned().collect()
}

fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.is_empty(),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

fn find_empty(value: &Value, path: FieldPath, found: &mut Vec<FieldPath>) {
    match value {
        _ if is_empty(value) => found.push(path),
        Value::Object(fields) => {
            for (key, field) in fields {
                find_empty(field, path.then(Step::Key(key.clone())), found);
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate().filter(|(_, item)| item.is_object()) {
                let step = item["name"]
                    .as_str()
                    .map_or(Step::Index(index), |name| Step::Named(name.into()));
                find_empty(item, path.then(step), found);
            }
        }
        _ => {}
    }
}

pub(crate) fn step_into<'a>(value: &'a Value, step: &Step) -> &'a Value {
    match step {
        Step::Key(key) => &value[key],
        Step::Index(index) => &value[index],
        Step::Named(name) => {
            items(value).iter().find(|item| item["name"] == **name).unwrap_or(&Value::Null)
        }
        Step::Any => &Value::Null,
    }
}

/// The value at a path, or `null`.
pub(crate) fn at<'a>(object: &'a Value, path: &FieldPath) -> &'a Value {
    path.0.iter().fold(object, step_into)
}

/// Makes `own` have at `path` what `found` has there, if it has the map that this belongs in.
fn put(own: &mut Value, found: &Value, path: &[Step]) {
    let Some((step, rest)) = path.split_first() else { return own.clone_from(found) };
    let found = step_into(found, step);
    let inner = match (step, own) {
        (Step::Key(key), Value::Object(fields)) if rest.is_empty() && found.is_null() => {
            return drop(fields.remove(key));
        }
        (Step::Key(key), Value::Object(fields)) if rest.is_empty() => {
            Some(fields.entry(key).or_insert(Value::Null))
        }
        (Step::Key(key), Value::Object(fields)) => fields.get_mut(key),
        (Step::Index(index), Value::Array(items)) => items.get_mut(*index),
        (Step::Named(name), Value::Array(items)) if rest.is_empty() && found.is_null() => {
            return items.retain(|item| item["name"] != **name);
        }
        (Step::Named(name), Value::Array(items)) => {
            items.iter_mut().find(|item| item["name"] == **name)
        }
        _ => None,
    };
    inner.into_iter().for_each(|inner| put(inner, found, rest));
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn kept(
        recorded: &Value,
        wanted: &Value,
        mut live: Value,
        manager: &str,
        owned: Value,
    ) -> Value {
        live["metadata"]["managedFields"] = json!([{"manager": manager, "fieldsV1": owned}]);
        let mut own = wanted.clone();
        Shared::new(recorded, wanted).keep(&mut own, &live);
        own
    }

    #[test]
    fn an_empty_field_stays_filled_only_if_another_manager_filled_it_and_the_chart_did_not_empty_it()
     {
        let hook =
            |bundle: &str| json!({"webhooks": [{"name": "a", "config": {"bundle": bundle}}]});
        let owned = json!({"f:webhooks": {"k:{\"name\":\"a\"}": {"f:config": {"f:bundle": {}}}}});
        assert_eq!(
            kept(&hook(""), &hook(""), hook("live"), "injector", owned.clone()),
            hook("live")
        );
        assert_eq!(kept(&hook(""), &hook(""), hook("live"), "helm", owned.clone()), hook(""));
        assert_eq!(kept(&hook("old"), &hook(""), hook("live"), "injector", owned), hook(""));
    }

    #[test]
    fn a_filled_key_of_string_data_moves_to_data_and_an_empty_map_takes_nothing() {
        let secret = |rest: Value| json!({"apiVersion": "v1", "kind": "Secret", "stringData": rest["stringData"], "data": rest["data"], "metadata": {"labels": {}}});
        let wanted = secret(json!({"stringData": {"key": "", "own": "a"}}));
        let live = json!({"data": {"key": "eA=="}, "metadata": {"labels": {"theirs": "1"}}});
        let owned = json!({"f:data": {"f:key": {}}, "f:metadata": {"f:labels": {"f:theirs": {}}}});
        assert_eq!(
            kept(&wanted, &wanted, live, "issuer", owned),
            secret(json!({"stringData": {"own": "a"}, "data": {"key": "eA=="}}))
        );
    }
}
