//! Keeping what each apply was made from, and planning from that again with today's secrets.

use std::sync::Arc;

use furrow_api::{NameRef, ObjectKind, Reason, Record, Subject};
use furrow_core::reconcile::rollback::{self, Rollback};
use furrow_core::{Problem, Reads};
use furrow_source::{Checkout, Layout, Module, Snapshot, VarFile};
use furrow_store::StateStore;
use serde::{Deserialize, Serialize};

use super::resolve::{Cache, with_inputs};
use super::{applied, reads};
use crate::lookup::Lookup;
use crate::resolved::{Earlier, Resolved};
use crate::{Data, Parts};

/// What is stored of an apply, before its files.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Header {
    /// The commit, if that has just the files that were planned.
    commit: Option<String>,
    reads: Reads,
    fields: serde_json::Map<String, serde_json::Value>,
    config_maps: Vec<(NameRef, Option<Data>)>,
}

/// A stored apply that has been loaded, so that a rollback can plan from it.
pub(crate) struct Point {
    plain_inputs: String,
    header: Header,
    checkout: Checkout,
    module: Arc<Module>,
}

/// Keeps the module's files and the plain inputs under their digest, unless they are kept already.
/// `commit` is the commit that has just those files.
pub(crate) async fn keep(
    stack: &Subject,
    resolved: &Resolved,
    plain_inputs: &str,
    commit: Option<String>,
    state_store: &mut StateStore,
) -> Result<(), Problem> {
    if state_store.head().rollback_point(plain_inputs).is_some() {
        return Ok(());
    }
    let header = Header {
        commit,
        reads: resolved.module.reads.clone(),
        fields: rollback::plain_fields(&stack.manifest()["spec"]),
        config_maps: resolved
            .config_maps
            .iter()
            .map(|((_, name), data)| (name.clone(), data.clone()))
            .collect(),
    };
    let (bytes, has_files) = applied::pack(&header, resolved).await?;
    if has_files || header.commit.is_some() {
        state_store.add_rollback_point(plain_inputs, &bytes).await?;
    }
    Ok(())
}

/// The inputs under a rollback. `current` are those of the source and the spec.
pub(super) async fn resolve(
    parts: &Parts,
    stack: &Subject,
    record: &Record,
    mut in_force: Rollback,
    current: Result<Resolved, Problem>,
    state_store: &mut StateStore,
    cache: &mut Cache,
) -> Result<Resolved, Problem> {
    let operation = record.operation.as_ref();
    if stack.is_deleting()
        || stack.spec.destroy()
        || operation.is_some_and(|one| one.revision.is_some())
    {
        return current;
    }
    if let Ok(now) = current.as_ref().map(|current| current.plain_inputs(stack, state_store)) {
        in_force.over.get_or_insert(now.clone());
        state_store.set_rollback(in_force.clone().unless_reverted_to(&now)).await?;
        if in_force.gives_way_to(&now) {
            return current;
        }
    }
    let point = match cache
        .rollback_point
        .clone()
        .filter(|point| point.plain_inputs == in_force.to.plain_inputs)
    {
        Some(point) => point,
        None => cache
            .rollback_point
            .insert(read(parts, stack, &in_force, state_store).await?.into())
            .clone(),
    };
    let earlier = with_fields(stack, &point.header)?;
    let decrypted = cache
        .decrypted
        .files(&*parts.values, stack, &todays_secrets(&point.module, &current)?)
        .await?;
    let mut lookup = Lookup::new(parts, &earlier, &mut cache.vault);
    let config_maps = point.header.config_maps.iter().cloned();
    lookup.config_maps =
        config_maps.map(|(name, data)| ((ObjectKind::ConfigMap, name), data)).collect();
    let mut resolved = with_inputs(
        lookup,
        point.checkout.clone(),
        point.module.clone(),
        &decrypted,
        operation,
        state_store,
    )
    .await?;
    if let Err(problem) = &current {
        resolved
            .warnings
            .push(format!("What the source and the spec have now can't be planned: {problem}"));
    }
    let newest_revision = cache.checkout.as_ref().map(|checkout| checkout.revision.clone());
    Ok(Resolved { rollback: Some(Earlier { to: in_force.to, newest_revision }), ..resolved })
}

/// The module's files of variables or values. One that is encrypted is taken as the source has it now.
fn todays_secrets(
    earlier: &Module,
    current: &Result<Resolved, Problem>,
) -> Result<Vec<VarFile>, Problem> {
    let mut files = earlier.var_files.clone();
    for file in files.iter_mut().filter(|file| file.encrypted.is_some()) {
        let mut now = current.as_ref().map_err(Clone::clone)?.module.var_files.iter();
        if let Some(now) = now.find(|now| now.name == file.name && now.encrypted.is_some()) {
            file.clone_from(now);
        }
    }
    Ok(files)
}

/// The Stack with the fields that it had then.
fn with_fields(stack: &Subject, header: &Header) -> Result<Subject, Problem> {
    let mut manifest = stack.manifest();
    rollback::restore_fields(&mut manifest["spec"], &header.fields);
    Subject::from_manifest(manifest).map_err(|_| gone("its spec can't be read"))
}

fn gone(why: &str) -> Problem {
    Problem::new(Reason::RevisionNotFound, format!("The rollback's target is unavailable: {why}"))
}

async fn read(
    parts: &Parts,
    stack: &Subject,
    Rollback { to, .. }: &Rollback,
    state_store: &StateStore,
) -> Result<Point, Problem> {
    let stored = state_store
        .head()
        .rollback_point(&to.plain_inputs)
        .ok_or_else(|| gone("it is no longer kept"))?;
    let bytes = state_store.get(&stored.blob).await?;
    let (header, archive): (Header, _) = applied::unpack(&bytes)?;
    // The commit also has the files that only an apply reads.
    let whole = match &header.commit {
        Some(commit) => parts.sources.snapshot_of(&stack.key(), commit).await,
        None => None,
    };
    let (commit, snapshot) = match whole {
        Some(snapshot) => (header.commit.clone(), snapshot),
        None if archive.is_empty() => return Err(gone("the repository no longer has its commit")),
        None => (None, Arc::new(Snapshot::from_archive(archive)?)),
    };
    let (layout, files) = (Layout::of(&with_fields(stack, &header)?), snapshot.clone());
    let module = super::blocking(move || layout.read(&files)).await?;
    let module = reads::add(module.into(), snapshot.clone(), header.reads.clone()).await?;
    let checkout = Checkout { commit, ..Checkout::of(to.revision.clone(), snapshot) };
    Ok(Point { plain_inputs: to.plain_inputs.clone(), header, checkout, module })
}
