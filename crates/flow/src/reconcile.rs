//! One reconcile of one Stack: observe, decide, take the step, write the status.

mod deletion;
mod gates;
mod history;
mod job_result;
mod operation;
mod ownership;
mod running_job;
mod slot_wait;
mod state;
mod state_operations;
mod state_store;
mod status;
mod step;

use std::sync::Arc;

use furrow_api::{Phase, Reason, Record, Run, Stack, StackStatus};
use furrow_core::reconcile::dependencies::Upstream;
use furrow_core::reconcile::gate::RETRY;
use furrow_core::reconcile::ownership::Caution;
use furrow_core::reconcile::{account, preview};
use furrow_core::{Facts, Incident, Problem, Readiness, Step, decide, leaves_at_once};
use furrow_store::StateStore;
use jiff::Timestamp;
use kube::ResourceExt;

use self::slot_wait::Reservation;
pub(crate) use self::slot_wait::SlotWait;
pub(crate) use self::state_operations::CarriedOut;
use crate::flow::Memory;
use crate::inputs::resolve::{Resolved, resolve};
use crate::inputs::tree;
use crate::{Error, Flow, OperationRequest};

pub(crate) struct Reconcile<'a> {
    flow: &'a Arc<Flow>,
    memory: &'a mut Memory,
    /// The Stack, whose status is being brought up to date.
    stack: Stack,
    /// The status as it was read.
    before: Option<StackStatus>,
    record: Record,
    /// The newest, and all that the record has not accounted for. Oldest first.
    runs: Vec<Run>,
    /// A Run that the store says is under way, and that is deleted, or finished but for its last steps.
    untracked_run: Option<Run>,
    incident: Option<Incident>,
    /// The other Stacks that a change or a deletion waits for.
    blocker: Option<Problem>,
    /// Why the waiting Run needs a person, whatever the approval mode.
    caution: Option<Caution>,
    /// A state operation that needs a runner.
    state_operation: Option<OperationRequest>,
    /// Its place in the line for a runner, which is given up unless this reconcile needs it too.
    reservation: Option<Reservation>,
    /// To be announced once the status is written.
    news: Vec<(Reason, String)>,
    now: Timestamp,
}

type Resolution = Result<Arc<Resolved>, Problem>;

impl<'a> Reconcile<'a> {
    pub fn new(flow: &'a Arc<Flow>, memory: &'a mut Memory, stack: Stack) -> Self {
        let before = stack.status.clone();
        let record = before.as_ref().map(|status| status.record.clone()).unwrap_or_default();
        let now = flow.now();
        Self {
            flow,
            reservation: memory.slot_wait.reservation.take(),
            memory,
            stack,
            before,
            record,
            runs: Vec::new(),
            untracked_run: None,
            incident: None,
            blocker: None,
            caution: None,
            state_operation: None,
            news: Vec::new(),
            now,
        }
    }

    pub async fn run(mut self) -> Result<Option<Timestamp>, Error> {
        match self.advance().await {
            // After any other error it may go on failing, and must not keep a slot from the others.
            Err(Error::Conflict) => {
                self.memory.slot_wait.reservation = self.reservation;
                Err(Error::Conflict)
            }
            Err(error) => {
                self.report_failed_reconcile(&error).await;
                Err(error)
            }
            // A state operation that nobody collects is removed by a later reconcile.
            Ok(next) if self.stack.state_operations().next().is_some() => {
                Ok(next.into_iter().chain(self.now.checked_add(RETRY).ok()).min())
            }
            next => next,
        }
    }

    async fn advance(&mut self) -> Result<Option<Timestamp>, Error> {
        let parts = &self.flow.parts;
        if self.memory.job.is_some() {
            return self.monitor_job().await;
        }
        if !self.stack.is_deleting() {
            self.stack = parts.stack_api.retain(self.stack.clone()).await?;
        }
        self.runs = parts.stack_api.runs(&self.stack).await?;
        let mut state_store = match self.open_state_store().await {
            Ok(Ok(state_store)) => state_store,
            // It has no state of its own to destroy.
            Ok(Err(_)) if self.stack.is_deleting() && self.record.known.is_none() => {
                return parts.stack_api.let_go(&self.stack).await.map(|()| None);
            }
            // A short outage of the store is waited out, so that a deleted Stack can tidy its state.
            Err(error @ (Error::Io(_) | Error::Api(_))) if self.is_newly_deleted() => {
                return Err(error);
            }
            _ if self.deleted_with().await?.is_some()
                || (self.claimed().is_none() && leaves_at_once(&self.stack, &self.record)) =>
            {
                return self.let_go_unseen().await;
            }
            Ok(Err(problem)) => {
                self.set_conditions(&Readiness::blocked(&problem), true);
                self.handled_sync();
                self.refuse_state_operations(&problem).await?;
                return self.write_status().await.map(|()| self.now.checked_add(RETRY).ok());
            }
            Err(error) => return Err(error),
        };
        let applying = state_store.head().applying.as_ref().map(|applying| &applying.run);
        self.untracked_run = applying
            .filter(|run| self.claimed().is_none_or(|claimed| claimed.name_any() != run.name_any()))
            .cloned();
        self.incident = state_store.incident().await?;
        let mut mirrored = self.sync_copy(&mut state_store).await?;
        self.account(&state_store).await?;
        if self.deleted_with().await?.is_some() {
            return self.let_go(state_store).await;
        }
        self.state_operation = self.run_state_operations(&mut state_store).await?;
        if !self.memory.carried_out.is_empty() {
            mirrored = self.sync_copy(&mut state_store).await?;
        }
        self.take_on_operation(&state_store);

        let operation = self.record.operation.clone();
        let upstream = self.upstream().await;
        let ready = upstream.as_ref().map(drop).map_err(Clone::clone).and(mirrored);
        let (upstream, mut resolution) =
            (upstream.unwrap_or_default(), self.resolve(&ready, &mut state_store).await);
        if let Some(job_result) = self.memory.job_result.clone()
            && let Some(when) =
                self.take_job_result(&job_result, &resolution, &mut state_store).await?
        {
            self.memory.job_result = None;
            return Ok(Some(when));
        }
        let mut step = self.decide(&upstream, &mut resolution, &state_store).await?;
        self.rotate_if_due(&step);
        self.note_left_out(&step, &resolution);
        // An operation has just begun, or has ended and the spec's own plan takes its place.
        if self.record.operation != operation {
            resolution = self.resolve(&ready, &mut state_store).await;
            step = self.decide(&upstream, &mut resolution, &state_store).await?;
        }
        self.take(step, resolution, state_store).await
    }

    /// Brings the copy of the state and the store in step, unless an apply is doing so.
    async fn sync_copy(&self, state_store: &mut StateStore) -> Result<Result<(), Problem>, Error> {
        match if self.claimed().is_some() { Ok(()) } else { state_store.sync_copy().await } {
            // The lock of a finished Run must not be freed while the copy is behind.
            Err(error @ (Error::Conflict | Error::Api(_) | Error::Io(_)))
                if !self.stack.is_deleting() =>
            {
                Err(error)
            }
            mirrored => Ok(mirrored.map_err(Problem::from)),
        }
    }

    async fn resolve(
        &mut self,
        ready: &Result<(), Problem>,
        state_store: &mut StateStore,
    ) -> Resolution {
        ready.clone()?;
        // No decision in these cases reads the inputs, so the source is not fetched.
        if self.claimed().is_some()
            || (self.stack.is_suspended(self.now) && self.state_operation.is_none())
            || leaves_at_once(&self.stack, &self.record)
        {
            return Err(Problem::new(Reason::Suspended, "The inputs were not resolved"));
        }
        resolve(&self.flow.parts, &self.stack, &self.record, state_store, &mut self.memory.cache)
            .await
            .map(Arc::new)
    }

    /// The next step that is not the closing of a Run.
    async fn decide(
        &mut self,
        upstream: &Upstream,
        resolution: &mut Resolution,
        state_store: &StateStore,
    ) -> Result<Step, Error> {
        self.take_turn(upstream, resolution).await?;
        if self.stack.cancel_request().is_some() {
            // The sync that asked for the operation would bring it back.
            if self.record.operation.is_some() {
                self.handled_sync();
            }
            account::cancelled(&mut self.record);
        }
        if let (Some(run), Some(saved), Ok(now)) =
            (self.active(), &state_store.head().plan, &*resolution)
            && run.phase() == Phase::Waiting
            && run.spec.plan.inputs == now.fingerprint.inputs
            && tree::is_lost(&self.stack, saved, &run.spec.plan, &now.checkout)
        {
            let why = "The source has changed, and the files that it was planned in are not kept";
            self.close(Phase::Superseded, why, state_store).await?;
        }
        let closed_window = self.check_policies(state_store).await?;
        let recovery = self.recovery(resolution, state_store);
        self.caution = self.find_caution().await?;
        let merged = match self.active().filter(|_| self.stack.spec.merge_approves()) {
            Some(run) => {
                preview::approval(&state_store.previews().await?, &run.spec.plan.id).is_some()
            }
            None => false,
        };
        loop {
            let step = decide(&Facts {
                stack: &self.stack,
                record: &self.record,
                active: self.active(),
                fingerprint: resolution.as_ref().map(|resolved| &resolved.fingerprint),
                state_is_empty: self.state_is_empty(state_store),
                recovery: recovery.as_ref(),
                blocker: self.blocker.as_ref(),
                caution: self.caution.as_ref(),
                closed_window: closed_window.as_ref(),
                merged,
                sync: self.stack.sync_request().is_some(),
                cancel: self.stack.cancel_request().is_some(),
                now: self.now,
            });
            let Step::Close(phase) = step else { return Ok(step) };
            self.close(
                phase,
                "An input, the state or the Stack's spec changed while it waited",
                state_store,
            )
            .await?;
        }
    }
}
