//! Searching the index of all Stacks' catalogs, and keeping that current.

use std::sync::Arc;
use std::time::Duration;

use furrow_api::SubjectKind;
use furrow_core::query::{Found, Owned};
use furrow_flow::Flow;
use furrow_store::Indexed;

use super::Refusal;
use super::access::{Access, Right};
use crate::readers::Readers;

/// The most resources in one answer.
const MOST: usize = 100_000;

/// Reads each catalog soon after it has changed, so that no search waits for that.
pub(super) async fn keep_current(flow: &Flow, readers: &Readers) {
    const PAUSE: Duration = Duration::from_secs(1);
    let store = &flow.parts.store;
    loop {
        let has_changed = tokio::time::timeout(PAUSE, store.catalogs.changed()).await.is_ok();
        // Reading a head notes it in the index. Whatever fails here, the next search or tidying reads.
        let changed = std::mem::take(&mut *readers.changed_elsewhere.lock());
        for key in changed {
            if let Ok(Some(stack)) = flow.parts.stack_api.stack(&key).await {
                let _ = store.find(&stack.state_key(), stack.spec.workspace()).await;
            }
        }
        if has_changed {
            let _ = store.load(store.catalogs.select(|one| !one.is_loaded())).await;
            tokio::time::sleep(PAUSE).await;
        }
    }
}

/// What has the text, among the Stacks that the asker may see.
pub(super) async fn find(
    flow: &Flow,
    access: &Access<'_>,
    text: &str,
    namespace: Option<&str>,
    limit: usize,
) -> Result<Found, Refusal> {
    let (store, text) = (&flow.parts.store, text.trim().to_lowercase());
    if let Some(namespace) = namespace {
        access.require(Right::to_view(namespace, SubjectKind::Stack)).await?;
    }
    store.catalogs.complete().await;
    let mut all = store
        .load(store.catalogs.select(|one| namespace.is_none_or(|own| one.state.namespace == own)))
        .await?;
    all.sort_by(|one, other| {
        (&one.state.namespace, &one.owner).cmp(&(&other.state.namespace, &other.owner))
    });
    let sought = text.clone();
    let candidates = tokio::task::spawn_blocking(move || {
        Vec::from_iter(all.into_iter().filter(|one| may_have(one, &sought)))
    })
    .await?;
    let mut visible = Vec::new();
    for one in candidates {
        if access.allows(Right::to_view(&one.state.namespace, SubjectKind::Stack)).await? {
            visible.push(one);
        }
    }
    Ok(tokio::task::spawn_blocking(move || collect(&visible, &text, limit.min(MOST))).await?)
}

/// A quick test, on the catalog's text as it is.
fn may_have(one: &Indexed, text: &str) -> bool {
    let name = text.split([' ', '@']).next().unwrap_or_default();
    let quoted = serde_json::json!(name).to_string();
    let is_in_catalog = || {
        String::from_utf8_lossy(&one.json()).to_lowercase().contains(&quoted[1..quoted.len() - 1])
    };
    one.toolchain.iter().any(|usage| usage.matches(text)) || is_in_catalog()
}

fn owned<T>(one: &Indexed, item: T) -> Owned<T> {
    let orphaned = one.owner.is_empty();
    Owned {
        namespace: one.state.namespace.clone(),
        stack: if orphaned { one.state.name.clone() } else { one.owner.clone() },
        orphaned,
        item,
    }
}

fn collect(all: &[Arc<Indexed>], text: &str, limit: usize) -> Found {
    let mut found = Found::default();
    for one in all {
        let catalog = if found.truncated { one.only_modules() } else { one.catalog() };
        let versions = one
            .toolchain
            .iter()
            .cloned()
            .chain(catalog.modules)
            .filter(|usage| usage.matches(text));
        found.versions.extend(versions.map(|usage| owned(one, usage)));
        if !found.truncated {
            let resources = catalog.resources.into_iter().filter(|resource| resource.matches(text));
            found.resources.extend(resources.map(|resource| owned(one, resource)));
            found.truncated = found.resources.len() > limit;
        }
    }
    found.resources.truncate(limit);
    found
}
