//! What a pull request would do to a Stack. A preview runs beside the Stack's reconciles and jobs, takes
//! no lock, and is kept in the state store only by whoever asked for it.

use std::sync::Arc;

use furrow_api::names;
use furrow_api::{Reason, StackKey, Subject};
use furrow_core::Digest;
use furrow_core::audit::{Entry, Event};
use furrow_core::credentials::access::Grant;
use furrow_core::query::Previewed;
use furrow_core::reconcile::preview::{Outcome, Preview, Previews};
use furrow_core::{Problem, Reads};
use furrow_runner::Wait;
use furrow_source::{Access, Checkout, Freshness, Layout, Proposal, Snapshot};
use furrow_store::StateStore;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::inputs::reads;
use crate::job::Context;
use crate::lookup::grants;
use crate::{Error, Flow};

/// What a preview shares with whoever asked for it.
pub struct Previewing {
    /// Interrupts it.
    pub cancel: CancellationToken,
    /// Why it has no runner yet.
    pub why: watch::Sender<Option<Wait>>,
}

fn passing(message: &str) -> Problem {
    Problem::new(Reason::Superseded, message)
}

fn applies(stack: &Subject) -> i64 {
    stack.status.as_ref().map_or(0, |status| status.record.applies)
}

fn refuse_while_applying(state_store: &StateStore) -> Result<(), Problem> {
    match state_store.head().is_busy() {
        true => Err(Problem::new(Reason::StateLocked, "It is applying, and is planned after that")),
        false => Ok(()),
    }
}

impl Flow {
    /// The state store, and the Stack's branch without and with the proposal.
    async fn proposed(
        &self,
        stack: &Subject,
        proposal: &Proposal,
        freshness: Freshness,
    ) -> Result<(StateStore, [Checkout; 2]), Problem> {
        let state_store = self
            .parts
            .own_state_store(stack)
            .await?
            .ok_or_else(|| passing("It has no state of its own yet"))?;
        let (sources, key) = (&self.parts.sources, stack.key());
        let access = Access {
            grant: grants::for_source(&*self.parts.values, stack, stack.spec.source()).await?,
            pinned: &state_store.head().host_keys,
        };
        let both = async {
            let base = sources.checkout(&key, stack.spec.source(), &access, freshness).await?;
            let merged = sources.merged(&key, &base, proposal).await?;
            Ok([base, merged])
        };
        let both = both.await.map_err(|problem| grants::masked(&problem, &access.grant))?;
        Ok((state_store, both))
    }

    /// Whether the proposal changes a file that the Stack uses. While the snapshots are held, the
    /// next Stack on that repository needs no new ones.
    pub async fn is_affected(
        &self,
        stack: &Subject,
        proposal: &Proposal,
        freshness: Freshness,
    ) -> Result<(bool, [Arc<Snapshot>; 2]), Problem> {
        let (layout, (state_store, both)) =
            (Layout::of(stack), self.proposed(stack, proposal, freshness).await?);
        let both = both.map(|checkout| checkout.snapshot);
        let known = reads::known(stack, &state_store).unwrap_or_else(Reads::everything);
        reads::blocking(move || Ok((layout.differs(&known, &both[0], &both[1]), both))).await
    }

    /// Plans the proposal. An error is a trouble that will pass, and no verdict on it.
    pub async fn preview(
        self: &Arc<Self>,
        key: &StackKey,
        proposal: &Proposal,
        shared: Previewing,
    ) -> Result<Preview, Problem> {
        let stack =
            self.parts.stack_api.stack(key).await?.ok_or_else(|| passing("It has been deleted"))?;
        let mut preview = Preview {
            commit: proposal.head.clone(),
            generation: stack.generation(),
            ..Preview::default()
        };
        let made = self
            .runtime
            .jobs
            .track_future(Box::pin(self.make(&stack, proposal, shared, &mut preview)))
            .await;
        if self
            .parts
            .stack_api
            .stack(key)
            .await?
            .is_none_or(|live| applies(&live) != applies(&stack))
        {
            return Err(passing("It has applied something meanwhile"));
        }
        let is_strict = stack.spec.pull_requests().is_some_and(|pulls| pulls.strict);
        match made {
            Ok(()) if is_strict && preview.checks.failures().next().is_some() => {
                preview.outcome = Outcome::Failed
            }
            Ok(()) => {}
            Err(problem) if problem.reason.is_transient() => return Err(problem),
            Err(problem) => {
                let waits = problem.reason == Reason::AwaitingDependency;
                preview.outcome = if waits { Outcome::Waiting } else { Outcome::Failed };
                preview.message = Some(problem.message);
            }
        }
        Ok(preview)
    }

    async fn make(
        self: &Arc<Self>,
        own: &Subject,
        proposal: &Proposal,
        shared: Previewing,
        preview: &mut Preview,
    ) -> Result<(), Problem> {
        self.refuse_preview(own)?;
        let (state_store, [_, merged]) = self.proposed(own, proposal, Freshness::Polled).await?;
        refuse_while_applying(&state_store)?;
        if Layout::of(own).is_missing(&merged.snapshot) {
            preview.outcome = Outcome::Waiting;
            preview.message = Some("Its folder is removed, so nothing is planned. Its resources stay until it is deleted, and then go by onDelete".into());
            return Ok(());
        }
        self.plan_aside(
            own,
            state_store,
            &format!("pull-{}", proposal.number),
            merged,
            shared,
            preview,
        )
        .await
    }

    /// Plans code that has not been merged, under the profile for that.
    async fn plan_aside(
        &self,
        own: &Subject,
        state_store: StateStore,
        label: &str,
        checkout: Checkout,
        shared: Previewing,
        preview: &mut Preview,
    ) -> Result<(), Problem> {
        let mut stack = own.clone();
        if let Some(named) = own.spec.pull_requests().and_then(|pulls| pulls.runner_profile.clone())
        {
            *stack.spec.editable().runner_profile = Some(named);
        }
        let (context, stop) = Context::new(&self.runtime, stack, state_store.detached());
        let mut work = std::pin::pin!(context.preview(own, label, checkout, shared.why, preview));
        tokio::select! {
            made = &mut work => return made,
            () = shared.cancel.cancelled() => stop.send_replace(Some(passing("The plan is no longer wanted"))),
        };
        work.await
    }

    /// Plans the checkout in `archive` for the user `by`, and keeps nothing of it but an entry in the audit trail.
    pub async fn preview_checkout(
        &self,
        key: &StackKey,
        archive: Vec<u8>,
        by: &str,
        cancel: CancellationToken,
    ) -> Result<Previewed, Problem> {
        let stack_api = &self.parts.stack_api;
        let stack = stack_api.stack(key).await?.ok_or_else(|| passing("It has been deleted"))?;
        self.refuse_preview(&stack)?;
        let state_store = self
            .parts
            .own_state_store(&stack)
            .await?
            .ok_or_else(|| passing("It has no state of its own yet"))?;
        refuse_while_applying(&state_store)?;
        let snapshot = Arc::new(reads::blocking(move || Snapshot::from_archive(&archive)).await?);
        let checkout = Checkout::of(format!("checkout@sha256:{}", snapshot.digest), snapshot);
        let label =
            format!("local-{:.12}", Digest::of(self.parts.store.environment.random()).as_str());
        let entry = self.runtime.entry(
            &stack,
            &label,
            Event::Previewed,
            by,
            "A checkout was planned with the state and the credentials",
        );
        self.runtime
            .audit(&stack, &[Entry { revision: Some(checkout.revision.clone()), ..entry }], None)
            .await?;

        let (shared, mut preview) =
            (Previewing { cancel, why: watch::Sender::default() }, Preview::default());
        let planning =
            Box::pin(self.plan_aside(&stack, state_store, &label, checkout, shared, &mut preview));
        let planned = self.runtime.jobs.track_future(planning).await;
        let name = names::aside(&stack, &label);
        let (diff, log) = (
            stack_api.diff(&stack, &names::diff(&name)).await,
            stack_api.log(&stack, &names::log(&name)).await,
        );
        stack_api.delete_texts(&stack, &name).await?;
        let denial = preview.message.clone().filter(|_| preview.outcome == Outcome::Failed);
        let failure = planned.err().map(|problem| problem.message).or(denial);
        let diff = diff?.filter(|diff| preview.is_of(diff));
        if diff.is_none() && preview.plan.is_some() {
            return Err(passing("Its diff was changed before it could be read"));
        }
        Ok(Previewed { diff, failure, log: log? })
    }

    fn refuse_preview(&self, stack: &Subject) -> Result<(), Problem> {
        if let Some(violation) = stack.violations().first() {
            return Err(Problem::new(Reason::InvalidSpec, violation.to_string()));
        }
        if stack.is_suspended(self.runtime.now()) {
            return Err(Problem::new(
                Reason::Suspended,
                "It is suspended, and is planned once it is resumed",
            ));
        }
        Ok(())
    }

    /// The previews that have been kept.
    pub async fn previews(&self, stack: &Subject) -> Result<Previews, Error> {
        match self.parts.own_state_store(stack).await {
            Ok(Some(state_store)) => state_store.previews().await,
            // Its next preview says what is damaged.
            Ok(None) | Err(Error::Damaged(_)) => Ok(Previews::new()),
            Err(error) => Err(error),
        }
    }

    /// Keeps these in their place. A merge among them may approve the plan that waits.
    pub async fn keep_previews(&self, stack: &Subject, previews: &Previews) -> Result<(), Error> {
        if let Some(mut state_store) = self.parts.own_state_store(stack).await? {
            self.runtime.replace_previews(stack, &mut state_store, previews).await?;
        }
        if previews.values().any(|preview| preview.merge.is_some()) {
            self.runtime.wake(stack.key());
        }
        Ok(())
    }

    /// The grant for the API of the Stack's forge.
    pub async fn forge_grant(&self, stack: &Subject, api: &str) -> Result<Grant, Problem> {
        grants::for_forge(&*self.parts.values, stack, api).await
    }

    /// Has the Stack's status warn of what keeps its pull requests from being reported on, or no longer.
    pub async fn set_trouble(&self, key: &StackKey, trouble: Option<String>) {
        let mut troubles = self.runtime.troubles.lock().await;
        let before = match trouble.clone() {
            Some(trouble) => troubles.insert(key.clone(), trouble),
            None => troubles.remove(key),
        };
        if before != trouble {
            self.runtime.wake(key.clone());
        }
    }
}
