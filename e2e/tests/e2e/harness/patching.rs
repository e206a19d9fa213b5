//! Applying the fields of a diff, as `-o json` gives them, to a value.

use std::collections::BTreeMap;

use furrow_api::{FieldPath, Step};
use serde_json::{Value, json};

/// A string with JSON in it becomes an object with this key, so that its structure can be compared.
const DOCUMENT: &str = "$document";
const HIDDEN: [&str; 2] = ["(sensitive)", "(differs in every render)"];

/// One field, by the rest of its path.
#[derive(Clone)]
struct Edit {
    path: Vec<Step>,
    before: Option<Value>,
    after: Option<Value>,
    /// The old index of an element that moves.
    moved_from: Option<usize>,
}

fn side(shown: &Value) -> Option<Value> {
    Some(match shown["kind"].as_str()? {
        "string" => shown["value"].clone(),
        "json" => serde_json::from_str(shown["value"].as_str().unwrap()).unwrap(),
        "unknown" => "(known after apply)".into(),
        _ => HIDDEN[0].into(),
    })
}

/// The value after these fields have changed in it. It fails if it does not have what one was before.
#[track_caller]
pub fn patched(value: &Value, fields: &Value) -> Value {
    let (steps, mut edits) =
        (|path: &Value| FieldPath::parse(path.as_str().unwrap()).unwrap().0, Vec::new());
    for field in fields.as_array().unwrap() {
        for element in field["elements"].as_array().into_iter().flatten() {
            let moved_from = element["movedFrom"].as_u64().map(|index| index as usize);
            edits.push(Edit {
                path: steps(&element["path"]),
                before: None,
                after: None,
                moved_from,
            });
        }
        let (before, after) = (side(&field["before"]), side(&field["after"]));
        edits.push(Edit { path: steps(&field["path"]), before, after, moved_from: None });
    }
    apply(value.clone(), edits)
}

fn apply(value: Value, edits: Vec<Edit>) -> Value {
    let mut groups = BTreeMap::<Step, Vec<Edit>>::new();
    for mut edit in edits {
        if !edit.path.is_empty() {
            groups.entry(edit.path.remove(0)).or_default().push(edit);
        } else if edit.before.is_some() || edit.after.is_some() {
            let [before, after] = [edit.before, edit.after].map(Option::unwrap_or_default);
            // Two documents that differ at their top are shown as what they hold.
            let is_document = value.is_string() && (before.is_array() || before.is_object());
            let [before, after] = [before, after]
                .map(|side| if is_document { side.to_string().into() } else { side });
            assert_alike(&before, &value, "what a field was before");
            return after;
        }
    }
    match (groups.keys().next(), value) {
        (None, value) => value,
        (_, Value::String(text)) => {
            let parsed = serde_json::from_str(&text)
                .unwrap_or_else(|_| serde_saphyr::from_str(&text).unwrap());
            json!({DOCUMENT: apply_groups(parsed, groups)})
        }
        (_, value) => apply_groups(value, groups),
    }
}

fn apply_groups(mut value: Value, groups: BTreeMap<Step, Vec<Edit>>) -> Value {
    let items = value.as_array().cloned().unwrap_or_default();
    match groups.keys().next() {
        Some(Step::Index(_)) => by_index(items, groups),
        Some(Step::Named(_) | Step::Any) => by_name(items, groups),
        _ => {
            for (step, edits) in groups {
                let Step::Key(key) = step else { panic!("a list's step in a map") };
                value[&key] = apply(value[&key].take(), edits);
            }
            value
        }
    }
}

fn by_index(old: Vec<Value>, groups: BTreeMap<Step, Vec<Edit>>) -> Value {
    let mut old = Vec::from_iter(old.into_iter().map(Some));
    let (mut placed, mut inner) = (BTreeMap::new(), BTreeMap::<usize, Vec<Edit>>::new());
    for (step, edits) in groups {
        let Step::Index(index) = step else { panic!("a list has two kinds of step") };
        for edit in edits {
            match (edit.path.is_empty(), &edit.before, &edit.after, edit.moved_from) {
                (true, .., Some(from)) => drop(placed.insert(index, old[from].take().unwrap())),
                (true, Some(before), None, _) => {
                    assert_alike(before, &old[index].take().unwrap(), "a removed element")
                }
                (true, None, Some(after), _) => drop(placed.insert(index, after.clone())),
                _ => inner.entry(index).or_default().push(edit),
            }
        }
    }
    let mut new = Vec::from_iter(old.into_iter().flatten());
    placed.into_iter().for_each(|(index, element)| new.insert(index, element));
    for (index, edits) in inner {
        new.resize(new.len().max(index + 1), Value::Null);
        new[index] = apply(new[index].take(), edits);
    }
    new.into()
}

/// A diff does not say where a new named element goes, so they are compared in the order of their names.
fn by_name(mut items: Vec<Value>, groups: BTreeMap<Step, Vec<Edit>>) -> Value {
    for (step, edits) in groups {
        let Step::Named(name) = step else { continue };
        let old =
            items.iter().position(|item| item["name"] == name).map(|place| items.remove(place));
        items.push(apply(old.unwrap_or_default(), edits));
    }
    items.into()
}

/// The value with its documents parsed, and with nothing that is empty.
fn normal(value: &Value) -> Value {
    let value = match value {
        Value::String(text) if text.starts_with(['{', '[']) => match serde_json::from_str(text) {
            Ok(parsed) => json!({DOCUMENT: normal(&parsed)}),
            Err(_) => value.clone(),
        },
        Value::Array(items) => {
            let mut items = Vec::from_iter(items.iter().map(normal).filter(|item| !item.is_null()));
            if items.iter().all(|item| item["name"].is_string()) {
                items.sort_by_key(|item| item["name"].to_string());
            }
            items.into()
        }
        Value::Object(fields) => {
            let fields = fields.iter().map(|(key, field)| (key.clone(), normal(field)));
            fields.filter(|(_, field)| !field.is_null()).collect()
        }
        other => other.clone(),
    };
    if [json!({}), json!([]), json!({DOCUMENT: null})].contains(&value) {
        Value::Null
    } else {
        value
    }
}

fn is_alike(told: &Value, real: &Value) -> bool {
    match (told, real) {
        (Value::String(text), _) if HIDDEN.contains(&text.as_str()) => true,
        (Value::Array(own), Value::Array(theirs)) => {
            own.len() == theirs.len()
                && own.iter().zip(theirs).all(|(own, theirs)| is_alike(own, theirs))
        }
        (Value::Object(own), Value::Object(theirs)) => {
            own.keys().chain(theirs.keys()).all(|key| is_alike(&told[key], &real[key]))
        }
        (Value::Object(own), Value::String(yaml)) if own.contains_key(DOCUMENT) => {
            serde_saphyr::from_str(yaml)
                .is_ok_and(|parsed| is_alike(&told[DOCUMENT], &normal(&parsed)))
        }
        _ => told == real,
    }
}

/// What a diff tells is what is real, but for what it hides.
#[track_caller]
pub fn assert_alike(told: &Value, real: &Value, what: &str) {
    let (told, real) = (normal(told), normal(real));
    assert!(is_alike(&told, &real), "{what} is\n{real}\nand by the diff\n{told}");
}
