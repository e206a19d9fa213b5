//! Finding which Stacks a commit affects, and having those previewed.

use std::collections::btree_map::Entry;
use std::sync::Arc;

use furrow_api::{StackKey, Subject};
use furrow_core::Problem;
use furrow_core::reconcile::preview::{Outcome, Preview};
use furrow_flow::Previewing;
use furrow_runner::Wait;
use furrow_source::{Freshness, Proposal};
use kube::ResourceExt;
use tokio::sync::{mpsc, watch};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::Shared;
use super::reporter::Reporter;
use super::thread::{Leave, PreviewState, Thread};

/// What has been found for one Stack.
pub(super) struct News {
    number: u64,
    /// That of its attempt. Once it is cancelled, the news is of no use.
    cancel: CancellationToken,
    stack: Arc<Subject>,
    found: Found,
}

enum Found {
    Unaffected,
    Affected(watch::Receiver<Option<Wait>>),
    Planned(Box<Preview>),
    /// With whether the Stack is known to be affected.
    Stopped(Problem, bool),
}

impl Reporter {
    /// The member's preview of the head commit, unless another has been asked for since, or it
    /// failed under an earlier spec.
    pub fn current(&self, thread: &Thread, key: &StackKey) -> Option<&Preview> {
        let preview = self.previews.get(key)?.get(&thread.pull.number)?;
        let may_be_fixed = preview.outcome == Outcome::Failed
            && preview.generation < self.members.get(key)?.generation();
        (preview.commit == thread.pull.head && preview.asked >= thread.asked && !may_be_fixed)
            .then_some(preview)
    }

    /// Starts on each Stack that has no preview yet. One that was stopped by a passing trouble is
    /// tried again at a look, or once it has changed.
    pub fn start_plans(&self, thread: &mut Thread, looks: bool) {
        let is_due = |key: &StackKey, stack: &Subject| match thread.preview_states.get(key) {
            None => true,
            Some(PreviewState::Stopped { problem, tried: tried @ Some(_), .. }) => {
                problem.reason.is_transient() && (looks || *tried != stack.resource_version())
            }
            Some(_) => false,
        };
        let due = self
            .followers(&thread.pull)
            .filter(|(key, stack)| self.current(thread, key).is_none() && is_due(key, stack));
        let stacks = Vec::from_iter(due.map(|(_, stack)| stack.clone()));
        if thread.leave != Leave::Given || stacks.is_empty() {
            return;
        }
        for stack in &stacks {
            if let PreviewState::Stopped { tried, .. } =
                thread.preview_states.entry(stack.key()).or_insert(PreviewState::Listing)
            {
                *tried = None;
            }
        }
        let (pull, attempt) = (&thread.pull, &thread.attempt);
        let work = Work {
            shared: self.shared.clone(),
            proposal: Proposal {
                number: pull.number,
                reference: pull.reference.clone(),
                head: pull.head.clone(),
            },
            asked: thread.asked,
            cancel: attempt.cancel.clone(),
            tell: self.tell.clone(),
        };
        attempt.tasks.spawn(work.run(stacks, attempt.earlier.clone()));
    }

    pub fn hear(&mut self, News { number, cancel, stack, found }: News) {
        let key = stack.key();
        if cancel.is_cancelled() {
            return;
        }
        let Some(thread) = self.threads.get_mut(&number) else {
            return;
        };
        let is_member = self.members.get(&key).is_some_and(|now| now.uid() == stack.uid());
        let Some(previews) = self.previews.get_mut(&key).filter(|_| is_member) else {
            thread.preview_states.remove(&key);
            return;
        };
        let state = match found {
            Found::Unaffected => {
                self.unsaved.extend(previews.remove(&number).map(|_| key.clone()));
                PreviewState::Unaffected
            }
            // What stopped it is shown until there is more to say.
            Found::Affected(_)
                if matches!(
                    thread.preview_states.get(&key),
                    Some(PreviewState::Stopped { affected: true, .. })
                ) =>
            {
                return;
            }
            Found::Affected(why) => {
                // By it, the next controller knows of the pull request even if that is closed by then.
                if let Entry::Vacant(first) = previews.entry(number) {
                    first.insert(Preview::default());
                    self.unsaved.insert(key.clone());
                }
                PreviewState::Planning(why)
            }
            Found::Stopped(problem, affected) => {
                PreviewState::Stopped { problem, affected, tried: stack.resource_version() }
            }
            Found::Planned(preview) => {
                previews.insert(number, *preview);
                thread.preview_states.remove(&key);
                self.unsaved.insert(key);
                return;
            }
        };
        thread.preview_states.insert(key, state);
    }
}

struct Work {
    shared: Arc<Shared>,
    proposal: Proposal,
    asked: u64,
    cancel: CancellationToken,
    tell: mpsc::UnboundedSender<News>,
}

type Affected = (Arc<Subject>, watch::Sender<Option<Wait>>);

impl Work {
    fn tell(&self, stack: &Arc<Subject>, found: Found) {
        let (number, cancel, stack) = (self.proposal.number, self.cancel.clone(), stack.clone());
        // A reporter that has gone has cancelled its work.
        let _ = self.tell.send(News { number, cancel, stack, found });
    }

    async fn run(self, stacks: Vec<Arc<Subject>>, earlier: TaskTracker) {
        let affected = self.initial_list(stacks).await;
        earlier.wait().await;
        futures::future::join_all(affected.into_iter().map(|one| self.plan(one))).await;
    }

    /// It is not cut short within a Stack, since that could kill a fetch that others share.
    async fn initial_list(&self, stacks: Vec<Arc<Subject>>) -> Vec<Affected> {
        let (freshness, _turn) =
            (Freshness::Since(Instant::now()), self.shared.turns.comparisons.acquire().await);
        let (mut affected, mut _held) = (Vec::new(), None);
        for stack in stacks.into_iter().take_while(|_| !self.cancel.is_cancelled()) {
            let found = match self.shared.flow.is_affected(&stack, &self.proposal, freshness).await
            {
                Ok((differs, snapshots)) => {
                    _held = Some(snapshots);
                    let (why, heard) = watch::channel(None);
                    affected.extend(differs.then(|| (stack.clone(), why)));
                    if differs { Found::Affected(heard) } else { Found::Unaffected }
                }
                Err(problem) => Found::Stopped(problem, false),
            };
            self.tell(&stack, found);
        }
        affected
    }

    async fn plan(&self, (stack, why): Affected) {
        let (key, turns) = (stack.key(), &self.shared.turns);
        let own = turns.of(key.namespace.clone());
        let turn = async { (own.acquire().await, turns.plans.acquire().await) };
        let Some((_own, shared)) = self.cancel.run_until_cancelled(turn).await else { return };
        let mut heard = why.subscribe();
        // One namespace's broken profile must not hold up the others.
        let step_aside = async {
            let is_stuck = heard.wait_for(|why| matches!(why, Some(Wait::Start(_)))).await.is_ok();
            let _kept = (!is_stuck).then_some(shared);
            std::future::pending().await
        };
        let planned = tokio::select! {
            planned = self.shared.flow.preview(&key, &self.proposal, Previewing { cancel: self.cancel.clone(), why }) => planned,
            never = step_aside => never,
        };
        let found = match planned {
            Ok(preview) => Found::Planned(Preview { asked: self.asked, ..preview }.into()),
            Err(problem) => Found::Stopped(problem, true),
        };
        self.tell(&stack, found);
    }
}
