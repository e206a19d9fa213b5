//! Who has set a field of a live object, as its `managedFields` tell.

use furrow_api::{FieldPath, Step};
use serde_json::Value;

use crate::cluster::{FLUX, MANAGER};
use crate::object::{items, text};
use crate::shared::step_into;

/// Whether the manager is Helm, which has had other names inside other programs.
pub(crate) fn is_helm(manager: &str) -> bool {
    manager == MANAGER || manager == FLUX || manager.starts_with("terraform-provider-helm")
}

/// How much of a field a manager has.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Hold {
    /// Some of what is in it.
    Parts,
    /// All of it, as one value.
    Whole,
}

/// How much of the field any manager but Helm has, if any has.
pub(crate) fn others_hold(live: &Value, path: &FieldPath) -> Option<Hold> {
    let entries = items(&live["metadata"]["managedFields"]).iter();
    let others = entries.filter(|entry| !is_helm(text(&entry["manager"])));
    others.filter_map(|entry| hold(&entry["fieldsV1"], live, &path.0)).max()
}

fn hold(owned: &Value, live: &Value, path: &[Step]) -> Option<Hold> {
    let parts = owned.as_object()?;
    let Some((step, rest)) = path.split_first().filter(|_| !parts.is_empty()) else {
        return Some(if parts.is_empty() { Hold::Whole } else { Hold::Parts });
    };
    let inner = step_into(live, step);
    let is_its_key = |name: &str| {
        let key = name.strip_prefix("k:").and_then(|json| serde_json::from_str::<Value>(json).ok());
        key.as_ref()
            .and_then(Value::as_object)
            .is_some_and(|key| key.iter().all(|(field, value)| inner[field] == *value))
    };
    let owned = match step {
        Step::Key(key) => parts.get(&format!("f:{key}"))?,
        _ => parts.iter().find(|(name, _)| is_its_key(name))?.1,
    };
    hold(owned, inner, rest)
}
