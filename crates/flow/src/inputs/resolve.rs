//! Gathering all that a plan is made from.

use std::sync::{Arc, Weak};

use furrow_api::{Action, Operation, Reason, Record, Subject, names};
use furrow_core::forecast::Expected;
use furrow_core::reconcile::promotion;
use furrow_core::{Digest, Problem};
use furrow_source::{Checkout, Freshness, Keys, Layout, Module, Snapshot};
use furrow_store::{StateStore, cached_reads};
use kube::ResourceExt;

use crate::inputs::fetcher::{Included, SourceFetcher};
use crate::inputs::gather::gather;
use crate::inputs::rollback;
use crate::inputs::{applied, reads, tree};
use crate::lookup::decryption::Decrypted;
use crate::lookup::decryption::Plaintexts;
use crate::lookup::{Lookup, grants, profile, vault};
use crate::moves;
use crate::resolved::Resolved;
use crate::{Parts, driver};

/// Cached results that save a Stack's next reconcile from fetching and parsing again.
#[derive(Default)]
pub(crate) struct Cache {
    /// The UID, generation, sync and roll call for which the source was last fetched.
    fetched: Option<Occasion>,
    /// How recent the last checkout had to be. The repositories that it includes must be as recent.
    freshness: Option<Freshness>,
    included: Included,
    /// The last checkout. Holding it keeps its snapshot in memory.
    pub checkout: Option<Checkout>,
    /// The checkout of the pull request that has locked the Stack, held to keep its snapshot in memory.
    pub followed: Option<Checkout>,
    /// In a forecast, the outputs that will change.
    expected: Expected,
    pub(super) decrypted: Decrypted,
    /// What the rollback that is in force goes back to.
    pub(super) rollback_point: Option<Arc<rollback::Point>>,
    pub vault: vault::Known,
    /// Whether this reconcile may read the RunnerProfile from the controller's cache.
    pub trusts_cache: bool,
    /// The parsed module, with its cache key and the snapshot that includes its submodules.
    module: Option<(ModuleKey, Weak<Snapshot>, Arc<Module>)>,
    /// A strong reference that keeps the module's snapshot in memory.
    module_snapshot: Option<Arc<Snapshot>>,
    /// The same module with its reads, and the digest of the snapshot in which those were looked up.
    read: Option<(Digest, Arc<Module>)>,
}

impl Cache {
    /// Drops the cached snapshot. Otherwise idle Stacks would keep one in memory for each commit that
    /// they are at. A snapshot with submodules is kept, since nothing else holds it.
    pub fn release_snapshot(&mut self) {
        self.checkout = None;
        if self
            .module
            .as_ref()
            .is_some_and(|((_, with_submodules, _), ..)| with_submodules.is_none())
        {
            self.module_snapshot = None;
        }
    }

    fn keep_module(
        &mut self,
        key: ModuleKey,
        snapshot: &Arc<Snapshot>,
        module: Arc<Module>,
    ) -> Arc<Module> {
        self.module = Some((key, Arc::downgrade(snapshot), module.clone()));
        self.module_snapshot = Some(snapshot.clone());
        module
    }
}

type Occasion = (Option<String>, i64, [Option<String>; 2]);
type ModuleKey = (Digest, Option<String>, Layout);

pub(crate) async fn resolve(
    parts: &Parts,
    stack: &Subject,
    record: &Record,
    state_store: &mut StateStore,
    cache: &mut Cache,
) -> Result<Resolved, Problem> {
    let current = from_source(parts, stack, record.operation.as_ref(), state_store, cache).await;
    let from_source = !stack.is_deleting() || (record.destroy_from_source && current.is_ok());
    let resolved = match (state_store.head().applied.clone(), state_store.head().rollback.clone()) {
        (Some(last), _) if !from_source => {
            applied::resolve(
                Lookup::new(parts, stack, &mut cache.vault),
                state_store,
                last,
                current.ok(),
            )
            .await
        }
        (_, Some(in_force)) => {
            rollback::resolve(parts, stack, record, in_force, current, state_store, cache).await
        }
        _ => current,
    }?;
    let completed = with_profile(parts, stack, state_store, resolved);
    let mut resolved = cached_reads::allow_if(cache.trusts_cache, completed).await?;
    if resolved.action == Action::Apply {
        with_transfer(parts, stack, state_store, &mut resolved).await?;
    }
    Ok(resolved)
}

/// Turns `resolved` into the inputs of a migration or a move, if one must come before the Stack's own plan.
async fn with_transfer(
    parts: &Parts,
    stack: &Subject,
    state_store: &StateStore,
    resolved: &mut Resolved,
) -> Result<(), Problem> {
    let head = state_store.head();
    let pending = moves::pending(stack, Some(head));
    if !pending.is_empty() && resolved.rollback.is_none() {
        let (ids, mark) = (
            String::from_iter(pending.iter().map(|one| one.id())),
            moves::mark_of_givers(parts, stack, &pending).await?,
        );
        resolved.make_transfer(Action::Move, &ids, &mark, state_store);
        resolved.moves = pending;
    }
    if head
        .migration
        .as_ref()
        .is_some_and(|one| one.declined.is_none() && one.occasion == resolved.occasion(state_store))
    {
        resolved.make_transfer(Action::Migrate, "migration", "", state_store);
    }
    Ok(())
}

/// Resolves the inputs that an engine needs to reach the Stack's state, from the current source and spec.
pub(crate) async fn resolve_current(
    parts: &Parts,
    stack: &Subject,
    state_store: &mut StateStore,
    cache: &mut Cache,
) -> Result<Resolved, Problem> {
    let resolved = from_source(parts, stack, None, state_store, cache).await?;
    with_profile(parts, stack, state_store, Resolved { action: Action::Apply, ..resolved }).await
}

/// Resolves the inputs that an engine needs to reach the Stack's state, from what was last applied.
/// `None` if that is not stored.
pub(crate) async fn resolve_applied(
    parts: &Parts,
    stack: &Subject,
    state_store: &mut StateStore,
) -> Result<Option<Resolved>, Problem> {
    let Some(last) = state_store.head().applied.clone() else { return Ok(None) };
    let resolved = applied::resolve(
        Lookup::new(parts, stack, &mut vault::Known::default()),
        state_store,
        last,
        None,
    )
    .await?;
    with_profile(parts, stack, state_store, Resolved { action: Action::Apply, ..resolved })
        .await
        .map(Some)
}

/// Resolves the inputs from `checkout`, which need not be the one that the spec names, and with the
/// outputs that dependencies are `expected` to have.
pub(crate) async fn resolve_at(
    parts: &Parts,
    stack: &Subject,
    checkout: Checkout,
    expected: Expected,
    state_store: &mut StateStore,
) -> Result<Resolved, Problem> {
    let mut cache = Cache { expected, ..Cache::default() };
    let resolved = from_checkout(parts, stack, checkout, None, state_store, &mut cache).await?;
    with_profile(parts, stack, state_store, resolved).await
}

async fn with_profile(
    parts: &Parts,
    stack: &Subject,
    state_store: &StateStore,
    mut resolved: Resolved,
) -> Result<Resolved, Problem> {
    // Always as it is now, even for a destroy: an identity that was withdrawn must not be used.
    resolved.profile = profile::find(parts, stack).await?;
    // Without its environment a destroy may look in the wrong place, and take the resources for gone.
    let had_profile =
        state_store.head().applied.as_ref().is_some_and(|applied| applied.has_profile);
    if stack.is_deleting() && had_profile && resolved.profile.name.is_none() {
        return Err(Problem::missing("RunnerProfile", &stack.spec.profile(), "the destroy"));
    }
    resolved.take_fingerprints(stack, state_store);
    Ok(resolved)
}

async fn from_source(
    parts: &Parts,
    stack: &Subject,
    operation: Option<&Operation>,
    state_store: &mut StateStore,
    cache: &mut Cache,
) -> Result<Resolved, Problem> {
    if let Some(refusal) = operation.and_then(|operation| stack.spec.refusal_of(operation)) {
        return Err(Problem::new(Reason::InvalidSpec, refusal));
    }
    let checkout = checkout(
        parts,
        stack,
        operation.and_then(|operation| operation.revision.as_deref()),
        state_store,
        cache,
    )
    .await?;
    let follows_source = operation.is_none_or(|operation| operation.revision.is_none());
    cache.followed = tree::of_pull_lock(parts, stack, state_store, cache.followed.take())
        .await?
        .filter(|_| follows_source);
    let Some(followed) = cache.followed.clone() else {
        return from_checkout(parts, stack, checkout, operation, state_store, cache).await;
    };
    let resolved = from_checkout(parts, stack, followed, operation, state_store, cache).await?;
    Ok(Resolved { branch_revision: Some(checkout.revision), ..resolved })
}

async fn from_checkout(
    parts: &Parts,
    stack: &Subject,
    mut checkout: Checkout,
    operation: Option<&Operation>,
    state_store: &mut StateStore,
    cache: &mut Cache,
) -> Result<Resolved, Problem> {
    let freshness = cache.freshness.unwrap_or(Freshness::Polled);
    let fetcher = SourceFetcher {
        values: &*parts.values,
        sources: &parts.sources,
        stack,
        pinned: &state_store.head().host_keys,
        freshness,
    };
    let seen = fetcher.include(&mut checkout, &mut cache.included).await?;
    for keys in &seen {
        state_store.pin(keys).await?;
    }
    let module = module(parts, stack, &mut checkout, state_store, cache).await?;
    let module = with_reads(parts, stack, module, &checkout, state_store, cache).await?;
    driver::of(stack).check_module(&module)?;
    let decrypted = cache.decrypted.files(&*parts.values, stack, &module.var_files).await?;
    let mut lookup = Lookup::new(parts, stack, &mut cache.vault);
    lookup.expected = cache.expected.clone();
    let resolved =
        with_inputs(lookup, checkout, module, &decrypted, operation, state_store).await?;
    Ok(Resolved { is_observed: reads::are_observed(stack), ..resolved })
}

/// Gathers what the spec of the lookup's Stack gives the module.
pub(super) async fn with_inputs(
    mut lookup: Lookup<'_>,
    checkout: Checkout,
    module: Arc<Module>,
    decrypted: &Plaintexts,
    operation: Option<&Operation>,
    state_store: &mut StateStore,
) -> Result<Resolved, Problem> {
    let stack = lookup.stack;
    let (mut inputs, warnings) = gather(&mut lookup, &module, decrypted).await?;
    // A Stack that has destroyed its resources has no state in which an old secret could turn up.
    let is_destroyed =
        stack.spec.destroy() && stack.status.as_ref().is_some_and(|status| status.record.destroyed);
    let remembered = state_store.remember((!is_destroyed).then_some(&inputs.secrets)).await?;
    let previous_secrets = remembered.without(&inputs.secrets);
    let action =
        if stack.is_deleting() || stack.spec.destroy() { Action::Destroy } else { Action::Apply };
    inputs.operation = operation.cloned();
    let resolved = Resolved::new(checkout, module, inputs, previous_secrets, action);
    Ok(Resolved {
        warnings,
        config_maps: lookup.config_maps,
        has_stand_ins: lookup.has_stand_ins,
        ..resolved
    })
}

async fn checkout(
    parts: &Parts,
    stack: &Subject,
    revision: Option<&str>,
    state_store: &mut StateStore,
    cache: &mut Cache,
) -> Result<Checkout, Problem> {
    // Dropped only at the end, so that an unchanged snapshot is not built again.
    let _previous = cache.checkout.take();
    if let Some(violation) = stack.violations().first() {
        return Err(Problem::new(Reason::InvalidSpec, violation.to_string()));
    }
    if let (Some(_), Err(error)) = (stack.sync_request(), stack.requested_operation()) {
        return Err(Problem::new(
            Reason::InvalidSpec,
            format!("The operation in the sync annotation can't be read: {error}"),
        ));
    }
    // A new spec may have come from a commit that the last poll was too early for.
    let tokens = [names::SYNC, names::ROLL_CALL].map(|key| stack.annotations().get(key).cloned());
    let occasion = Some((stack.metadata.uid.clone(), stack.generation(), tokens));
    // After a restart, one poll serves all the Stacks at rest. A sync or a Stack from another shard may know of a
    // later commit, and so polls again unless its status has the revision that is found.
    let is_at_rest =
        cache.fetched.is_none() && stack.is_observed() && stack.spec.include().is_empty();
    let known = stack
        .status
        .as_ref()
        .filter(|status| is_at_rest && status.record.roll_call == promotion::roll_call(stack));
    let known = known.and_then(|status| status.revision.as_ref());
    let is_polled = cache.fetched == occasion || known.is_some();
    let freshness = if is_polled { Freshness::Polled } else { Freshness::Now };
    (cache.fetched, cache.freshness) = (occasion, Some(freshness));
    if freshness == Freshness::Now {
        cache.vault = vault::Known::default();
    }
    let fetcher = SourceFetcher {
        values: &*parts.values,
        sources: &parts.sources,
        stack,
        pinned: &state_store.head().host_keys,
        freshness,
    };
    let mut checkout = fetcher.checkout(revision).await;
    let may_know_more = stack.sync_request().is_some() || !parts.sources.was_listed(&stack.key());
    if may_know_more
        && known.is_some_and(|known| !checkout.as_ref().is_ok_and(|found| found.revision == *known))
    {
        checkout = SourceFetcher { freshness: Freshness::Now, ..fetcher }.checkout(revision).await;
    }
    let checkout = checkout?;
    state_store.pin(&checkout.host_keys).await?;
    Ok(cache.checkout.insert(checkout).clone())
}

/// Reads the module, and adds to the checkout the submodules that it uses.
async fn module(
    parts: &Parts,
    stack: &Subject,
    checkout: &mut Checkout,
    state_store: &mut StateStore,
    cache: &mut Cache,
) -> Result<Arc<Module>, Problem> {
    let (spec, layout) = (&stack.spec, Layout::of(stack));
    let has_submodules = checkout.snapshot.has_submodules()
        && spec.source().git.as_ref().is_some_and(|git| !git.ignore_submodules);
    // A submodule's commit is in the revision, and not in the snapshot's digest.
    let key = (
        checkout.snapshot.digest.clone(),
        if has_submodules { checkout.commit.clone() } else { None },
        layout.clone(),
    );
    let known = cache
        .module
        .clone()
        .and_then(|(key, snapshot, module)| Some((key, snapshot.upgrade()?, module)));
    if let Some((old_key, snapshot, module)) = known {
        if old_key == key {
            checkout.snapshot = snapshot;
            return Ok(cache.keep_module(key, &checkout.snapshot, module));
        }
        if matches!(&old_key, (_, None, old) if *old == layout)
            && !has_submodules
            && layout.stands(&module, &snapshot, &checkout.snapshot)
        {
            return Ok(cache.keep_module(key, &checkout.snapshot, module));
        }
    }
    if has_submodules {
        let source = grants::for_source(&*parts.values, stack, spec.source()).await?;
        let others = grants::for_modules(&*parts.values, stack).await?;
        let keys = Keys {
            source: source.as_ref(),
            others: &others,
            pinned: &state_store.head().host_keys,
        };
        let whole = parts.sources.with_submodules(checkout.clone(), &layout, &keys).await;
        *checkout =
            whole.map_err(|problem| grants::masked(&problem, source.iter().chain(&others)))?;
        state_store.pin(&checkout.host_keys).await?;
    }
    let snapshot = checkout.snapshot.clone();
    let module = super::blocking(move || layout.read(&snapshot)).await?;
    cache.read = None;
    Ok(cache.keep_module(key, &checkout.snapshot, Arc::new(module)))
}

/// Adds to the module what its plans were seen to read.
async fn with_reads(
    parts: &Parts,
    stack: &Subject,
    module: Arc<Module>,
    checkout: &Checkout,
    state_store: &StateStore,
    cache: &mut Cache,
) -> Result<Arc<Module>, Problem> {
    let (snapshot, known) =
        (&checkout.snapshot, reads::known(stack, state_store).unwrap_or_default());
    if let Some((digest, read)) = &cache.read
        && (digest, &read.reads) == (&snapshot.digest, &known)
    {
        return Ok(read.clone());
    }
    let module = reads::add(module, snapshot.clone(), known).await?;
    // A preview's module is not the Stack's.
    if cache.fetched.is_some() {
        parts.sources.note_paths(stack, module.used_paths());
    }
    Ok(cache.read.insert((snapshot.digest.clone(), module)).1.clone())
}
