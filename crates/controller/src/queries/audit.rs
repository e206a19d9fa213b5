//! Listing the audit trail, and redacting a diff in it.

use std::collections::BTreeSet;

use furrow_api::{StackKey, SubjectKind};
use furrow_client::queries::MAX_BYTES;
use furrow_core::audit::{Entry, Event};
use furrow_core::query::{AuditFilter, Listing};
use furrow_flow::Flow;
use furrow_store::{Error, Trail, copying};
use futures::StreamExt;
use jiff::Timestamp;

use super::Refusal;
use super::access::{Access, Right};

/// The entries that pass the filter, of the Stacks that the asker may see.
pub(super) async fn list(
    flow: &Flow,
    access: &Access<'_>,
    filter: &AuditFilter,
) -> Result<Listing, Refusal> {
    let (store, mut all) = (&flow.parts.store, Listing::default());
    if let Some(namespace) = &filter.namespace
        && !access.allows(Right::to_view(namespace, SubjectKind::Release)).await?
    {
        access.require(Right::to_view(namespace, SubjectKind::Stack)).await?;
    }
    let trails = match &filter.namespace {
        Some(namespace) if !filter.names.is_empty() => {
            named(flow, namespace, &filter.names).await?
        }
        namespace => store.trails(namespace.as_deref()).await?,
    };
    let reads = Vec::from_iter(trails.into_iter().map(|trail| read(flow, access, filter, trail)));
    let (mut listings, mut size) = (futures::stream::iter(reads).buffered(copying::AT_ONCE), 0);
    while let Some(listing) = listings.next().await {
        let Listing { entries, diffs, gaps } = listing?;
        size += entries.len() * 1024
            + diffs.values().flatten().map(|diff| diff.text().len()).sum::<usize>();
        if size > MAX_BYTES {
            return Err(Refusal(
                "that is too much for one answer. Name a Stack, a namespace or a shorter time"
                    .into(),
            ));
        }
        all.entries.extend(entries);
        all.diffs.extend(diffs);
        all.gaps.extend(gaps);
    }
    if let (Some(namespace), true) = (&filter.namespace, all.entries.is_empty()) {
        all.gaps.extend(lost_trails(flow, access, namespace, &filter.names).await?);
    }
    all.entries.sort_by_key(|entry| (entry.time.as_second(), entry.stack.clone(), entry.number));
    Ok(all)
}

/// The trails of these names, and of those that their Stacks had before.
async fn named(flow: &Flow, namespace: &str, names: &[String]) -> Result<Vec<Trail>, Error> {
    let (mut unread, mut seen, mut trails) = (names.to_vec(), BTreeSet::new(), Vec::new());
    while let Some(name) = unread.pop() {
        let trail =
            flow.parts.store.trail(&StackKey { namespace: namespace.into(), name: name.clone() });
        if seen.insert(name)
            && let Some((_, earlier)) = trail.names().await?
        {
            unread.extend(earlier);
            trails.push(trail);
        }
    }
    Ok(trails)
}

/// The number of an entry that the trail must have, as far as its Stack tells.
async fn last_known(flow: &Flow, key: &StackKey) -> i64 {
    let stack = flow.parts.stack_api.stack(key).await.ok().flatten();
    stack.map_or(0, |stack| flow.parts.store.budget.audit.last_known(&stack, Timestamp::now()))
}

/// A gap for each of these Stacks that has had a trail, and has none.
async fn lost_trails(
    flow: &Flow,
    access: &Access<'_>,
    namespace: &str,
    names: &[String],
) -> Result<Vec<String>, Refusal> {
    let mut gaps = Vec::new();
    for key in names.iter().map(|name| StackKey { namespace: namespace.into(), name: name.clone() })
    {
        let is_lost = flow.parts.store.trail(&key).names().await?.is_none()
            && last_known(flow, &key).await > 0;
        if is_lost && access.allows(Right::to_view(namespace, key.kind())).await? {
            gaps.push(format!("{key}: its whole trail is missing"));
        }
    }
    Ok(gaps)
}

async fn read(
    flow: &Flow,
    access: &Access<'_>,
    filter: &AuditFilter,
    trail: Trail,
) -> Result<Listing, Refusal> {
    let key = match trail.names().await {
        Ok(Some((key, _))) if access.allows(Right::to_view(&key.namespace, key.kind())).await? => {
            key
        }
        Err(Error::Damaged(_))
            if filter.namespace.is_none()
                && !access.allows(Right::to_view("", SubjectKind::Stack)).await? =>
        {
            return Ok(Listing::default());
        }
        Err(damaged @ Error::Damaged(_)) => {
            return Ok(Listing { gaps: vec![damaged.to_string()], ..Listing::default() });
        }
        other => return Ok(other.map(|_| Listing::default())?),
    };
    // Whoever may see a diff while its Run is there may read ConfigMaps.
    let with_diffs = filter.with_diffs
        && access.allows(Right::core(&key.namespace, "get", "configmaps")).await?;
    let known = if filter.names.is_empty() { 0 } else { last_known(flow, &key).await };
    let Listing { mut entries, mut diffs, gaps } =
        trail.read(filter.since, with_diffs, known).await?;
    entries.retain(|entry| filter.admits(entry));
    let wanted = BTreeSet::from_iter(entries.iter().filter_map(|entry| entry.diff_digest.as_ref()));
    diffs.retain(|digest, _| wanted.contains(digest));
    Ok(Listing {
        entries,
        diffs,
        gaps: gaps.into_iter().map(|gap| format!("{key}: {gap}")).collect(),
    })
}

/// Removes the plan's diff from the trail, and the diffs and the logs of its Runs, once that is recorded.
pub(super) async fn redact(
    flow: &Flow,
    key: &StackKey,
    plan: &str,
    by: &str,
    reason: &str,
) -> Result<(), Refusal> {
    let (stack_api, mut found) = (&flow.parts.stack_api, Vec::new());
    for trail in named(flow, &key.namespace, std::slice::from_ref(&key.name)).await? {
        let mut entries = trail.read(None, false, 0).await?.entries;
        entries.retain(|entry| {
            entry.plan.as_ref().is_some_and(|id| id.as_str() == plan) && entry.diff_digest.is_some()
        });
        found.extend(entries);
    }
    let first = found.first().ok_or_else(|| {
        Refusal(format!("the audit trail of {} has no plan {plan:.64}", key.name))
    })?;
    let stack = stack_api.stack(key).await?;
    if let Some(stack) = &stack
        && stack_api
            .history(stack)
            .await?
            .iter()
            .any(|run| run.spec.plan.id.as_str() == plan && !run.phase().is_finished())
    {
        return Err(Refusal(format!("plan {plan} still waits, or is being applied")));
    }
    let (id, message) = (
        format!("redact-{:x}", rand::random::<u64>()),
        format!("The diff of plan {plan} was redacted"),
    );
    let entry = Entry::new(key.clone(), id, Event::Redacted, by, &message, Timestamp::now());
    flow.audit(Entry {
        reason: Some(format!("{reason:.256}")),
        plan: first.plan.clone(),
        run: first.run.clone(),
        ..entry
    })
    .await?;
    for (of, digest) in BTreeSet::from_iter(
        found.iter().filter_map(|entry| Some((&entry.stack, entry.diff_digest.as_ref()?))),
    ) {
        flow.parts.store.trail(of).redact(digest).await?;
    }
    for run in BTreeSet::from_iter(found.iter().filter_map(|entry| entry.run.as_ref())) {
        if let Some(stack) = &stack {
            stack_api.delete_texts(stack, run).await?;
        }
    }
    Ok(())
}
