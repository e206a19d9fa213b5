//! Giving an apply the very files that its plan had.
//!
//! A Run outlasts a commit that changes nothing that its plan read. But a hook, a provisioner or a
//! provider can read more during the apply. So the saved plan names its whole source: by the commit,
//! or else as an archive in the store. If neither can be had, the plan is not applied.

use std::sync::Arc;

use furrow_api::{Plan, Reason, Subject};
use furrow_core::Problem;
use furrow_source::{Checkout, Snapshot, run_blocking};
use furrow_store::{Error, SavedPlan, StateStore, Tree};

use crate::resolved::Resolved;
use crate::{Parts, driver};

/// The most bytes of a source with no commit that are stored with a plan.
const MAX_STORED: u64 = 4 * 1024 * 1024;

/// Stores what it takes to have these files again. `None` if the saved plan has them all.
pub(crate) async fn keep(
    parts: &Parts,
    stack: &Subject,
    checkout: &Checkout,
    state_store: &StateStore,
) -> Result<Option<Tree>, Error> {
    if driver::of(stack).saves_whole_source() {
        return Ok(None);
    }
    // An inline source changes only with the spec, and all of it is then among the plan's inputs.
    if stack.spec.source().inline.is_some() && stack.spec.include().is_empty() {
        return Ok(Some(Tree {
            digest: checkout.snapshot.digest.clone(),
            commit: None,
            archive: None,
        }));
    }
    of(parts, stack, checkout, state_store).await.map(Some)
}

/// Stores what is needed to get the files of `checkout` again: its commit, or else an archive if it is small enough.
pub(crate) async fn of(
    parts: &Parts,
    stack: &Subject,
    checkout: &Checkout,
    state_store: &StateStore,
) -> Result<Tree, Error> {
    let snapshot = checkout.snapshot.clone();
    let mut tree =
        Tree { digest: snapshot.digest.clone(), commit: checkout.commit.clone(), archive: None };
    // With submodules or includes, the snapshot is more than the commit.
    if from_git(parts, stack, &tree).await.is_none() {
        tree.commit = None;
    }
    if tree.commit.is_none() && snapshot.size <= MAX_STORED {
        let pack = move || {
            let mut bytes = Vec::new();
            snapshot.write_archive(&mut bytes).map(|()| bytes)
        };
        if let Ok(Ok(bytes)) = run_blocking(pack).await {
            tree.archive = Some(state_store.put(&bytes).await?);
        }
    }
    Ok(tree)
}

async fn from_git(parts: &Parts, stack: &Subject, tree: &Tree) -> Option<Arc<Snapshot>> {
    let snapshot = parts.sources.snapshot_of(&stack.key(), tree.commit.as_ref()?).await;
    snapshot.filter(|snapshot| snapshot.digest == tree.digest)
}

/// Whether the saved plan was made in just these files. One that release 0.1 saved is known only by its revision.
pub(crate) fn is_same(saved: &SavedPlan, plan: &Plan, checkout: &Checkout) -> bool {
    match &saved.tree {
        Some(tree) => tree.digest == checkout.snapshot.digest,
        None => plan.revision == checkout.revision,
    }
}

/// Whether the saved plan's files are neither the present ones nor kept anywhere.
pub(crate) fn is_lost(stack: &Subject, saved: &SavedPlan, plan: &Plan, now: &Checkout) -> bool {
    let is_kept = saved.tree.iter().any(|tree| tree.commit.is_some() || tree.archive.is_some());
    !driver::of(stack).saves_whole_source() && !is_kept && !is_same(saved, plan, now)
}

/// The inputs as they are now, with the files of the saved plan. `None` if those can't be had.
pub(crate) async fn as_planned(
    parts: &Parts,
    stack: &Subject,
    now: &Resolved,
    plan: &Plan,
    state_store: &StateStore,
) -> Result<Option<Resolved>, Problem> {
    let Some(saved) = state_store.head().plan.as_ref().filter(|saved| saved.id == plan.id) else {
        return Ok(None);
    };
    let mut planned = now.clone();
    planned.checkout.revision.clone_from(&plan.revision);
    if driver::of(stack).saves_whole_source() || is_same(saved, plan, &now.checkout) {
        return Ok(Some(planned));
    }
    let Some(tree) = &saved.tree else { return Ok(None) };
    Ok(files(parts, stack, tree, state_store).await?.map(|snapshot| {
        (planned.checkout.snapshot, planned.checkout.commit) = (snapshot, tree.commit.clone());
        planned
    }))
}

async fn files(
    parts: &Parts,
    stack: &Subject,
    tree: &Tree,
    state_store: &StateStore,
) -> Result<Option<Arc<Snapshot>>, Problem> {
    let Some(archive) = &tree.archive else { return Ok(from_git(parts, stack, tree).await) };
    let bytes = match state_store.get(archive).await {
        Err(Error::Damaged(_)) => return Ok(None),
        bytes => bytes?,
    };
    Ok(Some(Arc::new(super::blocking(move || Snapshot::from_archive(&bytes)).await?)))
}

/// The commit of the pull request that has locked the Stack, if one has. `known` is the last result.
pub(crate) async fn of_pull_lock(
    parts: &Parts,
    stack: &Subject,
    state_store: &StateStore,
    known: Option<Checkout>,
) -> Result<Option<Checkout>, Problem> {
    let Some(stored) = &state_store.head().pull_lock else { return Ok(None) };
    let Some(followed) = stored.lock.followed() else { return Ok(None) };
    if known.as_ref().is_some_and(|known| known.revision == followed.revision()) {
        return Ok(known);
    }
    let snapshot = files(parts, stack, &stored.files, state_store).await?.ok_or_else(|| {
        let message = format!("Commit {:.8} can't be fetched. Apply a newer one, or comment /furrow unlock on the pull request", followed.commit);
        Problem::new(Reason::SourceUnavailable, message)
    })?;
    Ok(Some(Checkout {
        commit: stored.files.commit.clone(),
        ..Checkout::of(followed.revision(), snapshot)
    }))
}
