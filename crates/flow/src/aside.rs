//! Plans that can't be applied: of a pull request, of a user's checkout, or a forecast. Each runs beside the
//! Stack's reconciles and jobs, on a runner that serves nothing else, and takes no lock.

use std::sync::Arc;

use furrow_api::{Reason, StackKey, Subject, names};
use furrow_core::audit::{Entry, Event};
use furrow_core::diff::Diff;
use furrow_core::forecast::Expected;
use furrow_core::query::Previewed;
use furrow_core::reconcile::preview::{Outcome, Preview};
use furrow_core::{Digest, Problem};
use furrow_runner::Wait;
use furrow_source::{Checkout, Snapshot};
use furrow_store::StateStore;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::Flow;
use crate::job::Context;
use crate::runtime::Runtime;

/// What a preview or a forecast shares with the caller that started it.
#[derive(Clone, Default)]
pub struct Previewing {
    /// Cancelling this token interrupts the plan.
    pub cancel: CancellationToken,
    /// Why it has no runner yet.
    pub why: watch::Sender<Option<Wait>>,
}

/// What to plan.
pub(crate) struct Aside<'a> {
    /// The Stack, with any change to its spec that is to be planned.
    pub own: &'a Subject,
    /// Tells the plan from the Stack's others, such as `pull-7`.
    pub label: String,
    pub checkout: Checkout,
    /// Whether the checkout is unmerged code, which runs under the profile for pull requests.
    pub is_unmerged: bool,
    pub expected: &'a Expected,
}

pub(crate) fn passing(message: &str) -> Problem {
    Problem::new(Reason::Superseded, message)
}

impl Runtime {
    /// The state store to plan on, unless the Stack can't be planned now.
    pub(crate) async fn open_aside(&self, stack: &Subject) -> Result<StateStore, Problem> {
        if let Some(violation) = stack.violations().first() {
            return Err(Problem::new(Reason::InvalidSpec, violation.to_string()));
        }
        if stack.is_suspended(self.now()) {
            return Err(Problem::new(
                Reason::Suspended,
                "It is suspended, and is planned once it is resumed",
            ));
        }
        let state_store = self
            .parts
            .own_state_store(stack)
            .await?
            .ok_or_else(|| passing("It has no state of its own yet"))?;
        match state_store.head().is_busy() {
            true => {
                Err(Problem::new(Reason::StateLocked, "It is applying, and is planned after that"))
            }
            false => Ok(state_store),
        }
    }

    /// Fills in `preview` as far as it gets, and returns the diff. The log is written beside the Stack.
    pub(crate) async fn plan_aside(
        self: &Arc<Self>,
        aside: &Aside<'_>,
        state_store: StateStore,
        shared: &Previewing,
        preview: &mut Preview,
    ) -> Result<Diff, Problem> {
        let mut stack = aside.own.clone();
        let named = stack.spec.pull_requests().and_then(|pulls| pulls.runner_profile.clone());
        if aside.is_unmerged && named.is_some() {
            *stack.spec.editable().runner_profile = named;
        }
        let (context, stop) = Context::new(self, stack, state_store.detached());
        let mut work =
            Box::pin(self.jobs.track_future(context.preview(aside, shared.why.clone(), preview)));
        tokio::select! {
            made = &mut work => return made,
            () = shared.cancel.cancelled() => stop.send_replace(Some(passing("The plan is no longer wanted"))),
        };
        work.await
    }
}

impl Flow {
    pub(crate) async fn live(&self, key: &StackKey) -> Result<Subject, Problem> {
        self.parts.stack_api.stack(key).await?.ok_or_else(|| passing("It has been deleted"))
    }

    /// Plans the checkout in `archive` for the user `by`, and keeps nothing of it but an entry in the audit trail.
    pub async fn preview_checkout(
        &self,
        key: &StackKey,
        archive: Vec<u8>,
        by: &str,
        cancel: CancellationToken,
    ) -> Result<Previewed, Problem> {
        let (stack_api, stack) = (&self.parts.stack_api, self.live(key).await?);
        let state_store = self.runtime.open_aside(&stack).await?;
        let snapshot =
            Arc::new(crate::inputs::blocking(move || Snapshot::from_archive(&archive)).await?);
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

        let (name, mut preview) = (names::aside(&stack, &label), Preview::default());
        let aside = Aside {
            own: &stack,
            label,
            checkout,
            is_unmerged: true,
            expected: &Expected::default(),
        };
        let shared = Previewing { cancel, ..Previewing::default() };
        let planned = self.runtime.plan_aside(&aside, state_store, &shared, &mut preview).await;
        let log = stack_api.log(&stack, &names::log(&name)).await;
        stack_api.delete_texts(&stack, &name).await?;
        let denial = preview.message.filter(|_| preview.outcome == Outcome::Failed);
        let failure = planned.as_ref().err().map(|problem| problem.message.clone()).or(denial);
        Ok(Previewed { diff: planned.ok().filter(|_| preview.plan.is_some()), failure, log: log? })
    }
}
