//! Filling in a manifest, in which an empty field is one that is not set.

use serde_json::{Value, json};

/// Adds to a list that may not be there yet.
pub(crate) fn push(list: &mut Value, item: Value) {
    match list {
        Value::Array(items) => items.push(item),
        _ => *list = json!([item]),
    }
}

/// Appends `item` to a list, after removing any item with the same value for `key`.
pub(crate) fn put(list: &mut Value, key: &str, item: Value) {
    list.as_array_mut().into_iter().for_each(|items| items.retain(|old| old[key] != item[key]));
    push(list, item);
}

/// Whether it is null, or has nothing in it.
pub(crate) fn is_blank(value: &Value) -> bool {
    [json!(null), json!(""), json!([]), json!({})].contains(value)
}

/// The text, unless it is empty.
pub(crate) fn some(text: &str) -> Option<&str> {
    Some(text).filter(|text| !text.is_empty())
}

/// Takes out the fields that are not set. In a patch, a null would remove what the operator gives.
pub(crate) fn trimmed(mut object: Value) -> Value {
    object
        .as_object_mut()
        .into_iter()
        .for_each(|fields| fields.retain(|_, value| !is_blank(value)));
    object
}

/// An id as the name of an object.
pub(crate) fn object_name(id: &str) -> String {
    let name: String = id
        .chars()
        .map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '-' })
        .collect();
    name.trim_matches('-').into()
}

/// A map's entries; none for any other value.
pub(crate) fn entries(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}
