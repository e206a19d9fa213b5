//! Sorting the ways in which a live object differs from a chart that has not changed there.
//!
//! A difference is admission's if the API server shows so: a new copy of the object would get the same
//! value, or any write would bring that change. A field that came back after its repairs is left to
//! whoever keeps setting it. All else is drift.

use std::collections::BTreeSet;

use furrow_api::{FieldPath, Step};
use furrow_core::Hasher;
use kube::api::{DynamicObject, Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use crate::change::Change;
use crate::cluster::MANAGER;
use crate::shared::{as_stored, at};
use crate::{Cluster, Object, fields};

/// One field that differs although the chart has not changed it.
pub(crate) struct Difference {
    /// The field, or the list that it is in if that is written as one value.
    pub path: FieldPath,
    /// A digest of the object, the field and the chart's value, by which its repairs are counted.
    pub key: String,
}

/// The differences in a change from the `recorded` object to `wanted`.
pub(crate) fn differences(
    change: &Change,
    recorded: &Value,
    wanted: &Object,
    live: &Value,
) -> Vec<Difference> {
    let (recorded, own) = (as_stored(recorded), as_stored(&wanted.value));
    let paths =
        BTreeSet::from_iter(change.deltas.iter().map(|delta| unit(&delta.path, &own, live)));
    let unchanged = paths
        .into_iter()
        .filter(|path| !path.0.is_empty() && at(&recorded, path) == at(&own, path));
    let difference = |path: FieldPath| {
        let digest =
            Hasher::default().part(json!([wanted.id, path, at(&own, &path)]).to_string()).digest();
        Difference { path, key: format!("{:.16}", digest.as_str()) }
    };
    unchanged.map(difference).collect()
}

/// The start of a path that can be written by itself: it ends at a list that is not merged by name,
/// or at the first part that the chart or the live object does not have.
fn unit(path: &FieldPath, own: &Value, live: &Value) -> FieldPath {
    let mut unit = FieldPath::default();
    for step in &path.0 {
        let next = unit.then(step.clone());
        match (step, at(own, &next).is_null()) {
            (Step::Index(_) | Step::Any, _) | (Step::Named(_), true) => break,
            (Step::Key(_), true) => return next,
            // Half of a probe or of a variable is not valid. The keys of `data` each stand alone.
            _ if !unit.0.is_empty() && at(live, &next).is_null() => return next,
            _ => unit = next,
        }
    }
    unit
}

/// The object as admission and the defaults would make it if it were new, where that can be told.
pub(crate) async fn as_if_new(cluster: &Cluster, object: &Object) -> Result<Option<Value>, String> {
    let Some(api) = cluster.api(object).await? else { return Ok(None) };
    let Ok(mut copy) = serde_json::from_value::<DynamicObject>(object.value.clone()) else {
        return Ok(None);
    };
    // Use a generated name. With the object's own name, the API server would only answer that it exists.
    copy.metadata.generate_name = copy.metadata.name.take().map(|name| format!("{name:.40}x"));
    let params = PostParams { dry_run: true, field_manager: Some(MANAGER.into()) };
    // A quota or a rule on names may refuse the copy. The difference is then taken for drift.
    Ok(api.create(&params, &copy).await.ok().map(|made| json!(made)))
}

/// Removes from a repair the changes that admission control makes on every write, even an empty patch.
pub(crate) async fn drop_admissions(
    cluster: &Cluster,
    object: &Object,
    change: &mut Change,
) -> Result<(), String> {
    let Some(api) = cluster.api(object).await? else { return Ok(()) };
    let params = PatchParams {
        dry_run: true,
        field_manager: Some(MANAGER.into()),
        ..PatchParams::default()
    };
    let Ok(touched) = api.patch(&object.id.name, &params, &Patch::Merge(json!({}))).await else {
        return Ok(());
    };
    let (touched, own) = (fields::of(&json!(touched)), fields::of(&object.value));
    for delta in fields::compare(&change.found, &touched) {
        if own.contains_key(&delta.path) && change.result.get(&delta.path) != delta.after.as_ref() {
            continue;
        }
        match delta.before {
            Some(before) => change.result.insert(delta.path, before),
            None => change.result.remove(&delta.path),
        };
    }
    change.deltas = fields::compare(&change.found, &change.result);
    Ok(())
}
