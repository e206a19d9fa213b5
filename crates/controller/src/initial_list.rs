//! Reading every Stack once, before any reconcile. One that is being deleted must know of all its
//! dependants, even in its first.

use std::collections::HashSet;

use furrow_api::{Subject, SubjectKind};
use furrow_client::subjects;
use furrow_flow::Flow;
use furrow_source::Urgency;
use futures::StreamExt;
use kube::Client;
use kube::runtime::watcher::{Config, Event};
use kube::runtime::{WatchStreamExt, watcher};

use crate::Tenancy;
use crate::readers::Readers;

/// How many sources are polled before the Stacks at rest have their first reconcile.
const EARLY_SOURCES: usize = 100;

fn is_at_rest(stack: &Subject) -> bool {
    let reconciling = stack.status.as_ref().and_then(|status| status.condition("Reconciling"));
    reconciling.is_some_and(|condition| condition.status == "False")
        && stack.is_observed()
        && !stack.is_deleting()
        && stack.state_operations().next().is_none()
}

/// Notes what each Stack reads, and wakes those that have something to do.
pub(crate) async fn run(client: &Client, tenancy: &Tenancy, readers: &Readers, flow: &Flow) {
    let mut sources = HashSet::new();
    let mut note = |stack: &Subject| {
        readers.update(&stack.key(), Some(stack));
        if !readers.serves(stack) {
            return;
        }
        flow.parts.sources.expect(stack, [&stack.spec.path().to_owned()]);
        // Its reconcile starts the polls that tell the others of a commit.
        let is_first = sources.len() < EARLY_SOURCES && sources.insert(stack.source_address());
        if is_first || !is_at_rest(stack) {
            flow.parts.waker.wake(stack.key(), Urgency::Soon);
        }
    };
    for kind in SubjectKind::ALL {
        let api = subjects::api(client, kind, tenancy.only.as_deref());
        let mut events = std::pin::pin!(watcher(api, Config::default()).default_backoff());
        while let Some(event) = events.next().await {
            match event {
                // One that can't be read must not hide the others.
                Ok(Event::InitApply(object)) => match subjects::parse(object) {
                    Ok(stack) => note(&stack),
                    Err(one) => readers.note_unreadable(&kind.key(one.key()), &one),
                },
                Ok(Event::InitDone) => break,
                Ok(_) => {}
                Err(error) => tracing::warn!(%kind, %error, "a list failed, and is tried again"),
            }
        }
    }
}
