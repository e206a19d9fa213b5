//! Restoring a Stack or a Release with its status and its history.
//!
//! The API server gives it a new UID, of which the names of its Runs are made. So it is made in a shard
//! that no controller serves, and is handed over only once its status and its Runs are there.

use std::collections::BTreeMap;

use furrow_api::{Run, Subject, names};
use kube::ResourceExt;
use kube::api::{DynamicObject, Patch, PatchParams};
use serde_json::{Value, json};

use crate::objects::text;
use crate::{Error, Install};

/// No controller can be given this shard's name.
const RESTORING: &str = "being.restored";

/// Runs, diffs and logs, by the UID of their Stack.
pub(crate) type Histories = BTreeMap<String, Vec<Value>>;

pub(crate) fn is_subject(object: &Value) -> bool {
    object["apiVersion"] == names::API_VERSION
        && (object["kind"] == "Stack" || object["kind"] == "Release")
}

async fn set_status(install: &Install, object: &Value, status: &Value) -> Result<(), Error> {
    let patch = Patch::Merge(json!({"status": status}));
    Ok(install
        .api_of(object)?
        .patch_status(text(object, "name"), &PatchParams::default(), &patch)
        .await
        .map(drop)?)
}

/// Restores a Stack or a Release, and returns how many objects were created. If the cluster has it already, it
/// is only asked to plan again.
pub(crate) async fn restore(
    install: &Install,
    saved: &Value,
    history: &[Value],
) -> Result<usize, Error> {
    let (api, name, mut held) = (install.api_of(saved)?, text(saved, "name"), saved.clone());
    held["metadata"]["labels"][names::SHARD] = json!(RESTORING);
    let live = match install.create(&held).await? {
        Some(made) => made,
        None => api.get(name).await?,
    };
    let (metadata, made) = match names::shard(&live) == Some(RESTORING) {
        true => (
            json!({"labels": {names::SHARD: saved["metadata"]["labels"][names::SHARD]}}),
            1 + restore_history(install, saved, &live, history).await?,
        ),
        false => (json!({"annotations": {names::ROLL_CALL: jiff::Timestamp::now()}}), 0),
    };
    api.patch(name, &PatchParams::default(), &Patch::Merge(json!({"metadata": metadata}))).await?;
    Ok(made)
}

async fn restore_history(
    install: &Install,
    saved: &Value,
    live: &DynamicObject,
    history: &[Value],
) -> Result<usize, Error> {
    // A manifest that can't be parsed is restored with no status, and its controller then reports the error.
    let Ok(old) = Subject::from_manifest(saved.clone()) else { return Ok(0) };
    let mut new = old.clone();
    new.metadata.uid = live.uid();
    let runs = Vec::from_iter(
        history.iter().filter_map(|object| serde_json::from_value::<Run>(object.clone()).ok()),
    );
    let mut made = 0;
    // Only finished Runs are restored. A waiting plan is tied to the Stack's old UID, so it is made again.
    for run in runs.iter().filter(|run| run.phase().is_finished()) {
        let (from, to) = (run.name_any(), names::run(&new, run.spec.number));
        for (from, to) in [
            (names::diff(&from), names::diff(&to)),
            (names::log(&from), names::log(&to)),
            (from, to),
        ] {
            let Some(mut object) =
                history.iter().find(|object| text(object, "name") == from).cloned()
            else {
                continue;
            };
            (object["metadata"]["name"], object["metadata"]["labels"][names::SUBJECT_UID]) =
                (json!(to), json!(live.uid()));
            if object["kind"] != "Run" {
                made += usize::from(install.create(&object).await?.is_some());
                continue;
            }
            // Nobody can write a decision in another's name. The status says who approved, as does the audit trail.
            let mut spec = run.spec.clone();
            (spec.subject.uid, spec.decision, spec.emergency) =
                (live.uid().unwrap_or_default(), None, None);
            spec.approvals.clear();
            object["spec"] = json!(spec);
            made += usize::from(install.create(&object).await?.is_some());
            set_status(install, &object, &json!(run.status)).await?;
        }
    }
    let Some(status) = &mut new.status else { return Ok(made) };
    // The fields that say that the resources are up to date were true in the old cluster, so they are cleared.
    (status.conditions, status.observed_generation, status.pending_plan, status.last_run) =
        Default::default();
    let record = &mut status.record;
    (record.check, record.caught_up, record.wants, record.wanted_at) = Default::default();
    record.failure.iter_mut().for_each(|failure| failure.generation += 1 - old.generation());
    record.runs = runs.iter().map(|run| run.spec.number).fold(record.runs, i64::max);
    record.accounted = record.runs;
    set_status(install, saved, &new.manifest()["status"]).await?;
    Ok(made)
}
