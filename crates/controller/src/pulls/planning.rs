//! Finding which Stacks a commit affects, and having those previewed, each after its dependencies.

use std::collections::BTreeSet;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use furrow_api::{StackKey, Subject, names};
use furrow_core::Problem;
use furrow_core::forecast::Expected;
use furrow_core::reconcile::preview::{Outcome, Preview};
use furrow_flow::{Effect, Previewing, Surveys, Viewpoint};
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
    /// The cancellation token of the attempt that produced this result. Once it is cancelled, the result is stale.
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
    /// The member's last preview of the head commit, whether or not that still holds.
    pub fn last(&self, thread: &Thread, key: &StackKey) -> Option<&Preview> {
        self.previews
            .get(key)?
            .get(&thread.pull.number)
            .filter(|preview| preview.commit == thread.pull.head)
    }

    /// Returns the member's last preview of the head commit, unless a new one has been requested since or its
    /// inputs have changed.
    pub fn current(&self, thread: &Thread, key: &StackKey) -> Option<&Preview> {
        let (preview, stack) = (self.last(thread, key)?, self.members.get(key)?);
        let may_be_fixed =
            preview.outcome == Outcome::Failed && preview.generation < stack.generation();
        let holds =
            preview.outdated.is_none() && preview.expected == self.expected(thread, stack).digest();
        (preview.asked >= thread.asked && holds && !may_be_fixed).then_some(preview)
    }

    /// The members that this one is planned after.
    pub fn above(&self, key: &StackKey) -> impl Iterator<Item = &StackKey> {
        self.order.get(key).into_iter().flatten()
    }

    /// The outputs that the member reads, and that the others' previews change.
    pub fn expected(&self, thread: &Thread, stack: &Subject) -> Expected {
        let Some(above) = self.order.get(&stack.key()) else { return Expected::default() };
        Expected::of(stack, |key| Some(&self.last(thread, above.get(key)?)?.planned_outputs))
    }

    /// Whether nothing more will be found out about the member for now.
    pub fn is_settled(&self, thread: &Thread, key: &StackKey) -> bool {
        let Some(stack) = self.members.get(key).filter(|stack| self.follows(stack, &thread.pull))
        else {
            return true;
        };
        match thread.preview_states.get(key) {
            _ if self.current(thread, key).is_some() => true,
            Some(PreviewState::Unaffected) => self.expected(thread, stack).is_empty(),
            Some(PreviewState::Stopped { .. }) => true,
            _ => false,
        }
    }

    /// Has each preview made again whose Stack or branch has changed under it. The pull request must just have been
    /// read, or its own merge could be taken for such a change.
    pub async fn note_outdated(&mut self, thread: &Thread) {
        for (key, stack) in self.members.clone() {
            let Some(preview) =
                self.last(thread, &key).filter(|preview| preview.outdated.is_none())
            else {
                continue;
            };
            // The pull request may use files that an idle Stack does not, so that must see every commit.
            self.shared.flow.parts.sources.catch_up(&key);
            let revision = stack.status.as_ref().and_then(|status| status.revision.clone());
            let mut why = preview.change_in(&stack);
            match preview.basis.as_ref().filter(|basis| why.is_none() && basis.revision != revision)
            {
                Some(basis) => {
                    match self.shared.flow.proposed_files(&stack, &thread.proposal()).await {
                        Ok(files) if files == basis.files => {}
                        Err(problem) if problem.reason.is_transient() => continue,
                        _ => why = Some("its branch has changed"),
                    }
                }
                None if why.is_none() => continue,
                None => {}
            }
            let Some(preview) =
                self.previews.get_mut(&key).and_then(|all| all.get_mut(&thread.pull.number))
            else {
                continue;
            };
            preview.basis.iter_mut().for_each(|basis| basis.revision.clone_from(&revision));
            preview.outdated = why.map(Into::into);
            self.unsaved.extend(why.map(|_| key));
        }
    }

    /// Starts planning each Stack that has no preview yet, once its dependencies have theirs. A Stack that hit a
    /// transient error is retried at the next poll of the forge (`looks`), or when the Stack changes.
    pub fn start_plans(&self, thread: &mut Thread, looks: bool) {
        if thread.leave != Leave::Given {
            return;
        }
        let is_due = |key: &StackKey, stack: &Subject| match thread.preview_states.get(key) {
            None | Some(PreviewState::Behind) => true,
            Some(PreviewState::Unaffected) => !self.expected(thread, stack).is_empty(),
            Some(PreviewState::Stopped { problem, tried: tried @ Some(_), .. }) => {
                problem.reason.is_transient() && (looks || *tried != stack.resource_version())
            }
            Some(_) => false,
        };
        let due = self
            .followers(&thread.pull)
            .filter(|(key, stack)| self.current(thread, key).is_none() && is_due(key, stack));
        let (ready, behind): (Vec<_>, Vec<_>) =
            due.partition(|(key, _)| self.above(key).all(|other| self.is_settled(thread, other)));
        let behind =
            Vec::from_iter(behind.into_iter().map(|(key, _)| (key.clone(), PreviewState::Behind)));
        let asked =
            self.questions(thread, ready.into_iter().map(|(_, stack)| stack.clone()).collect());
        thread.preview_states.extend(behind);
        for Question { stack, .. } in &asked {
            match thread.preview_states.entry(stack.key()).or_insert(PreviewState::Listing) {
                PreviewState::Stopped { tried, .. } => *tried = None,
                state => *state = PreviewState::Listing,
            }
        }
        if asked.is_empty() {
            return;
        }
        let attempt = &thread.attempt;
        let work = Work {
            shared: self.shared.clone(),
            proposal: thread.proposal(),
            asked: thread.asked,
            surveys: attempt.surveys.clone(),
            cancel: attempt.cancel.clone(),
            tell: self.tell.clone(),
        };
        attempt.tasks.spawn(work.run(asked, attempt.earlier.clone()));
    }

    /// Builds a question for each Stack. Objects with no preview of their own are reported by the first Stack of
    /// each StackSet, and by the first Stack with each folder of manifests.
    fn questions(&self, thread: &Thread, stacks: Vec<Arc<Subject>>) -> Vec<Question> {
        if stacks.is_empty() {
            return Vec::new();
        }
        let firsts = |group: &dyn Fn(&Subject) -> Option<&String>| {
            let mut seen = BTreeSet::new();
            let all = self.followers(&thread.pull).filter(|(key, stack)| {
                group(stack).is_some_and(|name| seen.insert((&key.namespace, name.clone())))
            });
            BTreeSet::from_iter(all.map(|(key, _)| key.clone()))
        };
        let for_sets = firsts(&|stack| stack.labels().get(names::SET));
        let for_manifests = firsts(&|stack| stack.spec.pull_requests()?.manifests.as_ref());
        let with_manifests = self.members.iter().filter(|(_, stack)| {
            stack.spec.pull_requests().is_some_and(|pulls| pulls.manifests.is_some())
        });
        let members = Arc::new(BTreeSet::from_iter(with_manifests.map(|(key, _)| key.clone())));
        let number = thread.pull.number;
        let is_applied_in_part = self.locks_of(number).any(|(_, lock)| lock.has_applied);
        let question = |stack: Arc<Subject>| {
            let (key, expected) = (stack.key(), self.expected(thread, &stack));
            let has_applied =
                self.locks.get(&key).is_some_and(|lock| lock.pull == number && lock.has_applied);
            let was_affected = self.previews.get(&key).is_some_and(|all| all.contains_key(&number));
            let viewpoint = Viewpoint {
                members: members.clone(),
                speaks_for_set: for_sets.contains(&key),
                speaks_for_manifests: for_manifests.contains(&key),
                expected,
            };
            Question {
                did_change_files: has_applied
                    || self.last(thread, &key).is_some_and(|last| last.changes_files),
                follows_apply: is_applied_in_part
                    && was_affected
                    && self.above(&key).next().is_some(),
                stack,
                viewpoint,
            }
        };
        stacks.into_iter().map(question).collect()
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
                // Storing an empty preview lets the next controller find the pull request even if it is closed by
                // then.
                if let Entry::Vacant(first) = previews.entry(number) {
                    first.insert(Preview { answer: thread.answer.clone(), ..Preview::default() });
                    self.unsaved.insert(key.clone());
                }
                PreviewState::Planning(why)
            }
            Found::Stopped(problem, affected) => {
                PreviewState::Stopped { problem, affected, tried: stack.resource_version() }
            }
            Found::Planned(mut preview) => {
                if let Some(earlier) =
                    previews.get(&number).filter(|earlier| earlier.commit == preview.commit)
                {
                    preview.follow(earlier);
                }
                previews.insert(number, Preview { answer: thread.answer.clone(), ..*preview });
                thread.preview_states.remove(&key);
                self.unsaved.insert(key);
                return;
            }
        };
        thread.preview_states.insert(key, state);
    }
}

/// A Stack that is to be looked into.
struct Question {
    stack: Arc<Subject>,
    viewpoint: Viewpoint,
    /// Whether the pull request has changed its files before, at the last plan or in a commit that was applied.
    /// It is then planned even if its files are the branch's by now.
    did_change_files: bool,
    /// Whether it is a reader that had a preview, and the pull request is applied in part.
    /// It then stays in the report, although no output that it reads is still to change.
    follows_apply: bool,
}

struct Work {
    shared: Arc<Shared>,
    proposal: Proposal,
    asked: u64,
    surveys: Arc<Surveys>,
    cancel: CancellationToken,
    tell: mpsc::UnboundedSender<News>,
}

type Affected = (Arc<Subject>, Effect, watch::Sender<Option<Wait>>);

impl Work {
    fn tell(&self, stack: &Arc<Subject>, found: Found) {
        let (number, cancel, stack) = (self.proposal.number, self.cancel.clone(), stack.clone());
        // A reporter that has gone has cancelled its work.
        let _ = self.tell.send(News { number, cancel, stack, found });
    }

    async fn run(self, questions: Vec<Question>, earlier: TaskTracker) {
        let affected = self.find_affected(questions).await;
        earlier.wait().await;
        futures::future::join_all(affected.into_iter().map(|one| self.plan(one))).await;
    }

    /// It is not cut short within a Stack, since that could kill a fetch that others share.
    async fn find_affected(&self, questions: Vec<Question>) -> Vec<Affected> {
        let (freshness, _turn) =
            (Freshness::Since(Instant::now()), self.shared.turns.comparisons.acquire().await);
        let (mut affected, mut _held) = (Vec::new(), None);
        for Question { stack, viewpoint, did_change_files, follows_apply } in
            questions.into_iter().take_while(|_| !self.cancel.is_cancelled())
        {
            let found = match self
                .shared
                .flow
                .effect(&stack, &self.proposal, viewpoint, &self.surveys, freshness)
                .await
            {
                Ok((mut effect, checkouts)) => {
                    _held = Some(checkouts);
                    effect.changes_files |= did_change_files;
                    effect.follows_apply = follows_apply;
                    let (why, heard) = watch::channel(None);
                    let found =
                        if effect.is_empty() { Found::Unaffected } else { Found::Affected(heard) };
                    affected.extend((!effect.is_empty()).then(|| (stack.clone(), effect, why)));
                    found
                }
                Err(problem) => Found::Stopped(problem, false),
            };
            self.tell(&stack, found);
        }
        affected
    }

    async fn plan(&self, (stack, effect, why): Affected) {
        let (label, shared) = (
            format!("pull-{}", self.proposal.number),
            Previewing { cancel: self.cancel.clone(), why },
        );
        let found = match self
            .shared
            .preview(&stack.key(), (&self.proposal, &label), &effect, &shared)
            .await
        {
            None => return,
            Some(Ok(preview)) => Found::Planned(Preview { asked: self.asked, ..preview }.into()),
            Some(Err(problem)) => Found::Stopped(problem, true),
        };
        self.tell(&stack, found);
    }
}

impl Shared {
    /// Plans when it is the Stack's turn. `None` if that is no longer wanted by then.
    pub async fn preview(
        &self,
        key: &StackKey,
        what: (&Proposal, &str),
        effect: &Effect,
        previewing: &Previewing,
    ) -> Option<Result<Preview, Problem>> {
        let own = self.turns.of(key.namespace.clone());
        let turn = async { (own.acquire().await, self.turns.plans.acquire().await) };
        let (_own, shared) = previewing.cancel.run_until_cancelled(turn).await?;
        let mut heard = previewing.why.subscribe();
        // One namespace's broken profile must not hold up the others.
        let step_aside = async {
            let is_stuck = heard.wait_for(|why| matches!(why, Some(Wait::Start(_)))).await.is_ok();
            let _kept = (!is_stuck).then_some(shared);
            std::future::pending().await
        };
        tokio::select! {
            planned = self.flow.preview(key, what, effect, previewing) => Some(planned),
            never = step_aside => never,
        }
    }
}
