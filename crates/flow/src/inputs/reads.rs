//! Making what plans were seen to read a part of their inputs.
//!
//! A plan starts under the reads of the plans before it, and ends with its own. Its result is then
//! recorded under a fingerprint that has those, taken from the same snapshot. So a plan's id does not
//! depend on what was planned earlier, and the next commit is compared with what this plan read.

use std::sync::Arc;

use furrow_api::Subject;
use furrow_core::{Problem, Reads};
use furrow_source::{Module, Snapshot};
use furrow_store::StateStore;

use super::blocking;
use crate::driver;
use crate::resolved::Resolved;

/// What a runner has seen of one plan.
pub(crate) struct TracedReads {
    pub reads: Reads,
    /// Whether a plan of these files reads nothing else. Otherwise the earlier reads stay.
    pub is_complete: bool,
}

/// Whether the Stack's plans are watched.
pub(crate) fn are_observed(stack: &Subject) -> bool {
    driver::of(stack).fixed_reads().is_none()
}

/// What the Stack is known to read beyond its own files; `None` until one of its plans has been watched.
pub(crate) fn known(stack: &Subject, state_store: &StateStore) -> Option<Reads> {
    driver::of(stack).fixed_reads().or_else(|| state_store.head().reads.clone())
}

/// The module with these reads in its digest.
pub(crate) async fn add(
    module: Arc<Module>,
    snapshot: Arc<Snapshot>,
    reads: Reads,
) -> Result<Arc<Module>, Problem> {
    if reads == module.reads {
        return Ok(module);
    }
    blocking(move || module.with_reads(&snapshot, reads).map(Arc::new)).await
}

/// Stores the paths that a plan has read, and returns the plan's inputs with fingerprints that cover those paths.
pub(crate) async fn record(
    stack: &Subject,
    planned: &Resolved,
    TracedReads { mut reads, is_complete }: TracedReads,
    state_store: &mut StateStore,
) -> Result<Resolved, Problem> {
    // A plan of some targets, or of another revision, says little of the Stack's own.
    if !is_complete || planned.inputs.operation.is_some() {
        reads.extend(&planned.module.reads);
    }
    let (module, snapshot) = (planned.module.clone(), planned.checkout.snapshot.clone());
    let reads = blocking(move || Ok(module.unaccounted(&snapshot, &reads))).await?;
    state_store.set_reads(&reads).await?;
    let mut resolved = planned.clone();
    resolved.module = add(resolved.module, resolved.checkout.snapshot.clone(), reads).await?;
    resolved.inputs.module = resolved.module.digest.clone();
    resolved.take_fingerprints(stack, state_store);
    // The state may have moved since, and the plan is of the one that it was given.
    resolved.fingerprint.state.clone_from(&planned.fingerprint.state);
    resolved.plain.state.clone_from(&planned.plain.state);
    Ok(resolved)
}
