//! Plans on pull requests. None of it is in a reconcile, so no forge can hold up a Stack.
//!
//! The Stacks that report on one repository, under one name and with one credential, share a
//! *reporter*. It has a *thread* for each pull request, with one comment and one status. Stacks with
//! another credential get another reporter, so no tenant speaks with another's token.

mod aftermath;
mod applying;
mod lines;
mod order;
mod planning;
mod queue;
mod reporter;
mod reporting;
mod thread;
mod turns;
mod voices;

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use furrow_api::{Reason, StackKey};
use furrow_core::credentials::access::Grant;
use furrow_core::{Digest, Hasher, Problem};
use furrow_flow::Flow;
use furrow_runner::Limits;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use self::reporter::Reporter;
use self::turns::Turns;
use self::voices::Voices;
use crate::repository_index::{Members, Opened};

/// The longest wait before a Secret that could not be used is read again.
const RETRY: Duration = Duration::from_secs(15);

/// What all reporters share.
struct Shared {
    flow: Arc<Flow>,
    turns: Turns,
    links: crate::links::Links,
}

/// Serves each report target that is opened, for as long as it is polled.
pub(crate) async fn run(
    flow: Arc<Flow>,
    limits: Limits,
    links: crate::links::Links,
    mut opened: mpsc::UnboundedReceiver<Opened>,
) {
    let shared = Arc::new(Shared { flow, turns: Turns::new(limits), links });
    let mut report_targets = JoinSet::new();
    while let Some(opened) = opened.recv().await {
        let (reporters, reporter_of, voices) = Default::default();
        report_targets.spawn(
            Reporters { shared: shared.clone(), opened, reporters, reporter_of, voices }.keep(),
        );
        while report_targets.try_join_next().is_some() {}
    }
}

/// The shortest time between polls that any of them asks for.
fn interval(members: &Members) -> Duration {
    let sources = members.values().filter_map(|stack| stack.spec.pull_repository());
    sources.map(|git| git.interval.duration()).min().unwrap_or(RETRY)
}

/// Returns each member's UID and generation, so the result changes whenever a member's spec does.
fn specs(members: &Members) -> Vec<(Option<String>, i64)> {
    members.values().map(|stack| (stack.metadata.uid.clone(), stack.generation())).collect()
}

/// One report target's reporters, by a digest of their grant.
struct Reporters {
    shared: Arc<Shared>,
    opened: Opened,
    reporters: HashMap<Digest, (watch::Sender<Membership>, AbortOnDropHandle<()>)>,
    /// Each Stack's reporter, or why its Secret can't be used.
    reporter_of: BTreeMap<StackKey, Result<Digest, Problem>>,
    voices: Voices,
}

/// What a reporter is told.
#[derive(Clone, Default)]
struct Membership {
    members: Members,
    /// Those whose own Secret can't be used, and why.
    guests: BTreeMap<StackKey, String>,
}

impl Reporters {
    async fn keep(mut self) {
        let (mut known, mut due) = (Vec::new(), Instant::now());
        loop {
            let members = self.opened.members.borrow_and_update().clone();
            if std::mem::replace(&mut known, specs(&members)) != known || due <= Instant::now() {
                self.regroup(&members).await;
                let is_whole = self.reporter_of.values().all(Result::is_ok);
                due = Instant::now()
                    + if is_whole { interval(&members) } else { interval(&members).min(RETRY) };
            }
            self.tell(&members).await;
            if let Ok(Err(_)) = tokio::time::timeout_at(due, self.opened.members.changed()).await {
                return self.regroup(&Members::new()).await;
            }
        }
    }

    /// Sends each reporter its Stacks. A reporter that missed a Stack could wrongly report success. So a Stack
    /// whose Secret is unusable is added as a guest to another reporter in its namespace, and nothing is sent
    /// while reading any Secret fails temporarily.
    async fn tell(&self, members: &Members) {
        let is_unread = |assigned: &Result<_, Problem>| {
            assigned.as_ref().is_err_and(|problem| problem.reason == Reason::StorageFailed)
        };
        if self.reporter_of.values().any(is_unread) {
            return;
        }
        let mut all = HashMap::<&Digest, Membership>::new();
        for ((key, stack), assigned) in members.iter().zip(self.reporter_of.values()) {
            let mut neighbours =
                self.reporter_of.iter().filter(|(other, _)| other.namespace == key.namespace);
            let digest = assigned
                .as_ref()
                .ok()
                .or_else(|| neighbours.find_map(|(_, assigned)| assigned.as_ref().ok()));
            let Some(membership) = digest.map(|digest| all.entry(digest).or_default()) else {
                self.shared.flow.set_trouble(key, assigned.as_ref().err().map(trouble)).await;
                continue;
            };
            membership.members.insert(key.clone(), stack.clone());
            membership.guests.extend(
                assigned.as_ref().err().map(|problem| (key.clone(), problem.message.clone())),
            );
        }
        for (digest, (reporter, _)) in &self.reporters {
            reporter.send_replace(all.remove(digest).unwrap_or_default());
        }
    }

    /// Reads the credentials, and has a reporter for each.
    async fn regroup(&mut self, members: &Members) {
        let (flow, mut read) = (self.shared.flow.clone(), HashMap::new());
        let before = std::mem::take(&mut self.reporter_of);
        for (key, stack) in members {
            let (git, pulls) = (stack.spec.pull_repository(), stack.spec.pull_requests());
            let secrets = (
                git.map(|git| (&git.secret_ref, &git.proxy_secret_ref)),
                pulls.map(|pulls| &pulls.secret_ref),
            );
            let named = format!("{} {secrets:?}", key.namespace);
            if !read.contains_key(&named) {
                read.insert(
                    named.clone(),
                    flow.forge_grant(stack, &self.opened.report_target.address.api).await,
                );
            }
            let assigned = match (&read[&named], before.get(key)) {
                (Ok(grant), _) => Ok(self.open(grant)),
                (Err(problem), Some(assigned)) if problem.reason == Reason::StorageFailed => {
                    assigned.clone()
                }
                (Err(problem), _) => Err(problem.clone()),
            };
            self.reporter_of.insert(key.clone(), assigned);
        }
        self.reporters
            .retain(|digest, _| self.reporter_of.values().flatten().any(|used| used == digest));
        for gone in before.keys().filter(|key| !members.contains_key(key)) {
            flow.set_trouble(gone, None).await;
        }
    }

    fn open(&mut self, grant: &Grant) -> Digest {
        let mut hasher = Hasher::default();
        grant.hash_into(&mut hasher);
        self.reporters.entry(hasher.digest()).or_insert_with(|| {
            let (membership, told) = watch::channel(Membership::default());
            let reporter = Reporter::new(
                self.shared.clone(),
                self.opened.report_target.clone(),
                grant.clone(),
                self.voices.add(),
            );
            (
                membership,
                AbortOnDropHandle::new(tokio::spawn(reporter.keep(told, self.opened.bell.clone()))),
            )
        });
        hasher.digest()
    }
}

fn trouble(why: impl std::fmt::Display) -> String {
    Problem::new(
        Reason::SourceUnavailable,
        format!("Pull requests are not reported on in full. {why}"),
    )
    .message
}
