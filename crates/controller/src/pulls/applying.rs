//! Applying before the merge: telling the flow what the forge and the previews say, and merging afterwards.
//! The decisions are in [`furrow_core::reconcile::pull_lock`].

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use furrow_api::{ApprovalMode, MergeMethod, StackKey, Subject};
use furrow_core::reconcile::dependencies::is_caught_up;
use furrow_core::reconcile::preview::Outcome;
use furrow_core::reconcile::pull_lock::{self, Offer, PullLock, Request, Standing};
use furrow_flow::PullRequest;
use furrow_forge::{ForgeClient, State, code};
use jiff::Timestamp;

use super::reporter::{Reporter, Setback};
use super::thread::{Leave, PreviewState, Thread};

impl Reporter {
    /// The locks that the pull request has.
    pub fn locks_of(&self, pull: u64) -> impl Iterator<Item = (&StackKey, &PullLock)> {
        self.locks
            .iter()
            .filter(move |(_, lock)| lock.pull == pull && lock.standing != Standing::Closed)
    }

    fn asked_locks(&self, pull: u64) -> impl Iterator<Item = (&StackKey, &PullLock)> {
        self.locks_of(pull).filter(|(_, lock)| lock.standing == Standing::Asked)
    }

    /// The members whose files it is known to change.
    fn changed<'a>(
        &'a self,
        thread: &'a Thread,
    ) -> impl Iterator<Item = (&'a StackKey, &'a Subject)> {
        let changed = self
            .followers(&thread.pull)
            .filter(|(key, _)| self.last(thread, key).is_some_and(|last| last.changes_files));
        changed.map(|(key, stack)| (key, &**stack))
    }

    /// Returns the Stacks that an apply comment would lock: those that the pull request changes and that apply
    /// before the merge.
    fn to_lock(&self, thread: &Thread) -> BTreeSet<StackKey> {
        self.changed(thread)
            .filter(|(_, stack)| stack.spec.apply_before_merge().is_some())
            .map(|(key, _)| key.clone())
            .collect()
    }

    fn offer(&self, thread: &Thread) -> Offer {
        match thread.leave {
            Leave::Given => {}
            Leave::Unknown => return Offer::Pending,
            Leave::Awaited | Leave::Refused => {
                return Offer::Refused("It has not been planned".into());
            }
        }
        for (key, stack) in self.followers(&thread.pull) {
            let failed = || Offer::Refused(format!("The plan of {} has failed", self.label(stack)));
            match (self.current(thread, key), thread.preview_states.get(key)) {
                (Some(preview), _) if preview.changes_manifest || !preview.others.is_empty() => {
                    return Offer::Refused("It changes a manifest or a StackSet's folders, and only its merge brings that to the cluster".into());
                }
                (Some(preview), _) if preview.outcome == Outcome::Failed => return failed(),
                (None, Some(PreviewState::Stopped { problem, .. })) => {
                    return if problem.reason.is_transient() { Offer::Pending } else { failed() };
                }
                _ if !self.is_settled(thread, key) => return Offer::Pending,
                _ => {}
            }
        }
        let (locked, mut plans, mut later) = (self.to_lock(thread), BTreeMap::new(), None);
        for (key, stack) in self.changed(thread).filter(|(key, _)| locked.contains(key)) {
            let is_left = |other: &&StackKey| {
                !locked.contains(other)
                    && self
                        .current(thread, other)
                        .is_some_and(|own| own.changes_files && own.outcome != Outcome::Unchanged)
            };
            if let Some(other) =
                self.above(key).find(is_left).and_then(|other| self.members.get(other))
            {
                return Offer::Refused(format!(
                    "{} depends on {}, which is applied only after the merge",
                    self.label(stack),
                    self.label(other)
                ));
            }
            match self.current(thread, key).map(|preview| (preview.outcome, &preview.plan)) {
                Some((Outcome::Planned, _)) if stack.spec.approval() == ApprovalMode::Never => {
                    return Offer::Refused(format!("{} has approval: Never", self.label(stack)));
                }
                Some((Outcome::Planned, Some((id, _)))) => {
                    drop(plans.insert(key.clone(), id.clone()))
                }
                Some((Outcome::Forecast | Outcome::Waiting, _)) => later = Some(stack),
                _ => {}
            }
        }
        match later {
            _ if locked.is_empty() => {
                Offer::Refused("Nothing that it changes has pullRequests.applyBeforeMerge".into())
            }
            _ if !plans.is_empty() => Offer::Plans(plans),
            Some(stack) => {
                Offer::Refused(format!("{} has no plan yet that can be applied", self.label(stack)))
            }
            None => Offer::Nothing,
        }
    }

    /// Whether the pull request has an unanswered command, or is about to be applied or merged.
    fn is_busy(&self, thread: &Thread) -> bool {
        let mut asked = self.asked_locks(thread.pull.number).peekable();
        if !thread.pull.is_open || asked.peek().is_none() {
            return thread.pull.is_open && thread.open_command().is_some();
        }
        match self.offer(thread) {
            _ if thread.open_command().is_some() => true,
            Offer::Pending => true,
            Offer::Plans(plans) => {
                asked.any(|(key, lock)| lock.plan.is_some() && lock.plan.as_ref() == plans.get(key))
            }
            Offer::Nothing => self.merge_method(thread).is_some() && thread.merge_failure.is_none(),
            Offer::Refused(_) => asked.any(|(key, _)| {
                self.members.get(key).is_some_and(|stack| {
                    stack.status.iter().any(|status| status.pending_plan.is_some())
                })
            }),
        }
    }

    /// Whether any pull request is busy (see `is_busy`), in which case the forge must be polled again soon.
    pub fn is_applying(&self) -> bool {
        self.threads.values().any(|thread| self.is_busy(thread))
    }

    /// Reads again each pull request that has a lock or asks for one, and has the flow decide on those.
    pub async fn settle_locks(&mut self, forge: &ForgeClient, looks: bool) -> Result<(), Setback> {
        let asking = self
            .threads
            .values()
            .filter(|thread| thread.pull.is_open && thread.open_command().is_some());
        let numbers = BTreeSet::from_iter(
            self.locks
                .values()
                .map(|lock| lock.pull)
                .chain(asking.map(|thread| thread.pull.number)),
        );
        if numbers.is_empty() || !(looks || self.is_applying()) {
            return Ok(());
        }
        let (seen, mut pulls, mut keys) =
            (Timestamp::now(), Vec::new(), BTreeSet::from_iter(self.locks.keys().cloned()));
        let mut failed = Ok(());
        for number in numbers {
            let request = match self.read_again(forge, number).await {
                Ok(()) => self.request(forge, number).await,
                Err(setback) => Err(setback),
            };
            // With no request, its locks stay as they are and approve nothing.
            match request {
                Ok(request) => pulls.push(request),
                Err(setback) if setback.is_rate_limit() => return Err(setback),
                Err(setback) => failed = Err(setback),
            }
        }
        keys.extend(pulls.iter().flat_map(|pull| pull.request.stacks.iter().cloned()));
        let stacks = Vec::from_iter(keys.iter().filter_map(|key| Some(&**self.members.get(key)?)));
        let mut result = match self.shared.flow.settle_pull_locks(&stacks, &pulls, seen).await {
            Ok(result) => result,
            Err(error) => {
                // Some may have been written.
                for stack in stacks {
                    self.locks.extend(
                        self.shared.flow.pull_lock(stack).await?.map(|lock| (stack.key(), lock)),
                    );
                }
                return Err(error.into());
            }
        };
        self.locks = result.locks;
        for (number, thread) in &mut self.threads {
            thread.waits = result.waits.remove(number).unwrap_or_default();
            let Some(answer) = result.answers.remove(number) else { continue };
            for (key, preview) in
                self.previews.iter_mut().filter_map(|(key, all)| Some((key, all.get_mut(number)?)))
            {
                preview.answer = Some(answer.clone());
                self.unsaved.insert(key.clone());
            }
            (thread.answer, thread.merge_failure) = (Some(answer), None);
        }
        failed
    }

    async fn read_again(&mut self, forge: &ForgeClient, number: u64) -> Result<(), Setback> {
        let Some(thread) = self.threads.get_mut(&number) else { return Ok(()) };
        if !thread.is_fresh
            && let Some(pull) = forge.pull(number).await?
        {
            thread.follow(pull);
        }
        if thread.pull.is_open {
            thread
                .read(
                    forge,
                    &self.report_target.name,
                    self.shared.flow.parts.pool.launcher.has_pods(),
                )
                .await?;
        }
        Ok(())
    }

    async fn request(&self, forge: &ForgeClient, number: u64) -> Result<PullRequest, Setback> {
        let thread = self
            .threads
            .get(&number)
            .filter(|thread| self.followers(&thread.pull).next().is_some());
        let state = match thread.map(|thread| &thread.pull) {
            Some(pull) if pull.is_open => pull_lock::State::Open,
            pull => pull
                .and_then(|pull| pull.merge.clone())
                .map_or(pull_lock::State::Closed, |merge| pull_lock::State::Merged(merge.commit)),
        };
        let mut request = Request {
            number,
            head: thread.map(|thread| thread.pull.head.clone()).unwrap_or_default(),
            state,
            command: None,
            objection: None,
            hindrance: None,
            stacks: BTreeSet::new(),
            offer: Offer::Pending,
        };
        let Some(thread) = thread.filter(|thread| thread.pull.is_open) else {
            return Ok(PullRequest { request, proposed: None });
        };
        request.command = thread.open_command().map(|(command, _)| command.clone());
        let applies = request.command.as_ref().is_some_and(|command| command.plan.is_some());
        if applies || self.asked_locks(number).next().is_some() {
            request.objection = forge.reviews(&thread.pull).await?.objection();
        }
        if !applies {
            return Ok(PullRequest { request, proposed: None });
        }
        (request.stacks, request.offer) = (self.to_lock(thread), self.offer(thread));
        let stacks = Vec::from_iter(request.stacks.iter().filter_map(|key| self.members.get(key)));
        let Some(first) = stacks.first().filter(|_| matches!(request.offer, Offer::Plans(_)))
        else {
            return Ok(PullRequest { request, proposed: None });
        };
        let proposed = match self
            .shared
            .flow
            .up_to_date(first, &thread.proposal(), &thread.pull.author.name)
            .await
        {
            Err(problem) if !problem.reason.is_transient() => None,
            proposed => proposed?,
        };
        let must_be_mergeable = stacks
            .iter()
            .any(|stack| stack.spec.apply_before_merge().is_some_and(|how| how.mergeable));
        let is_mergeable =
            if must_be_mergeable { forge.is_mergeable(&thread.pull).await? } else { Some(true) };
        match is_mergeable {
            _ if thread.open_command().is_some_and(|(_, is_edited)| *is_edited) => {
                request.hindrance = Some("The comment has been edited. Write a new one".into())
            }
            _ if proposed.is_none() => {
                request.hindrance = Some("It is behind its base branch. Update it".into())
            }
            Some(false) => {
                request.hindrance = Some("The Git host reports that it is not mergeable yet".into())
            }
            Some(true) => {}
            None => request.offer = Offer::Pending,
        }
        Ok(PullRequest { request, proposed })
    }

    /// How to merge it once it is applied. Every Stack that it changes must say the same.
    /// A merge that would approve a reader's plan is left to a person.
    fn merge_method(&self, thread: &Thread) -> Option<MergeMethod> {
        let would_approve = |(key, stack): (&StackKey, &Arc<Subject>)| {
            stack.spec.pull_requests().is_some_and(|pulls| pulls.merge_approves)
                && self
                    .current(thread, key)
                    .is_some_and(|own| own.outcome == Outcome::Planned && !own.changes_files)
        };
        if self.followers(&thread.pull).any(would_approve) {
            return None;
        }
        let mut methods =
            self.changed(thread).map(|(_, stack)| stack.spec.apply_before_merge()?.merge);
        let first = methods.next()??;
        methods.all(|method| method == Some(first)).then_some(first)
    }

    /// Merges the commit that is applied, once every Stack that it changes is found to match it.
    pub async fn merge_if_applied(
        &self,
        forge: &ForgeClient,
        thread: &mut Thread,
    ) -> Result<(), Setback> {
        let (pull, locks) =
            (&thread.pull, BTreeMap::from_iter(self.asked_locks(thread.pull.number)));
        let Some(method) =
            self.merge_method(thread).filter(|_| thread.is_fresh && !locks.is_empty())
        else {
            return Ok(());
        };
        let has_it = |(key, stack): (&StackKey, &Subject)| {
            let followed =
                stack.status.as_ref().and_then(|status| status.record.locked_by.as_ref());
            locks.get(key).is_some_and(|lock| lock.head == pull.head)
                && followed.is_some_and(|lock| lock.commit == pull.head)
                && is_caught_up(stack)
        };
        let is_done = thread.state == Some(State::Success)
            && self.offer(thread) == Offer::Nothing
            && self.changed(thread).all(has_it);
        if !is_done || forge.reviews(pull).await?.objection().is_some() {
            return Ok(());
        }
        let merged = match self.merger().await {
            Ok(merger) => {
                merger.merge(pull, &pull.head, method).await.map_err(|error| error.to_string())
            }
            Err(why) => Err(why),
        };
        thread.merge_failure = merged.err();
        Ok(())
    }

    /// What the comment says of applying before the merge, as Markdown.
    pub fn words_on_applying(&self, thread: &Thread) -> Vec<String> {
        let (number, mut words) = (thread.pull.number, Vec::new());
        if thread.command.is_none()
            && self.to_lock(thread).is_empty()
            && self.locks_of(number).next().is_none()
        {
            return words;
        }
        let refusal = thread
            .answer
            .as_ref()
            .filter(|_| thread.open_command().is_none())
            .and_then(|answer| answer.refusal.as_ref());
        words.extend(
            refusal.map(|why| {
                format!("**The last `/furrow apply` is not carried out:** {}", code(why))
            }),
        );
        let ahead = BTreeSet::from_iter(thread.waits.values());
        if let Some(stack) = thread.waits.keys().next().and_then(|key| self.members.get(key)) {
            let pulls = Vec::from_iter(ahead.iter().map(|pull| pull.to_string())).join(" and ");
            words.push(format!(
                "**The apply waits for pull request {pulls},** which goes first on {}.",
                code(&self.label(stack))
            ));
        }
        if let Some((_, lock)) = self.locks_of(number).next() {
            words.push(format!(
                "{} has locked {} of the Stacks below. They follow commit {} until this is merged or closed, or someone comments `/furrow unlock`.",
                code(&lock.by),
                self.locks_of(number).count(),
                code(&format!("{:.12}", lock.head))
            ));
        }
        words.extend(
            thread
                .merge_failure
                .as_ref()
                .map(|why| format!("**It is applied, and could not be merged:** {}", code(why))),
        );
        let offer = self.offer(thread);
        let is_new = |(key, id): (&StackKey, _)| {
            self.asked_locks(number)
                .all(|(locked, lock)| locked != key || lock.plan.as_ref() != Some(id))
        };
        match (&offer, offer.id(&thread.pull.head)) {
            (Offer::Plans(plans), Some(id)) if thread.open_command().is_none() && plans.iter().any(is_new) => words.push(format!(
                "Once this is approved and up to date, someone who can write can apply its plans before the merge:\n\n`/furrow apply {id}`"
            )),
            (Offer::Refused(why), _) if refusal != Some(why) => words.push(format!("It can't be applied before the merge: {}", code(why))),
            _ => {}
        }
        words
    }
}
