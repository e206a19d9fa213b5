//! One reconcile of one Stack: catch up, observe, decide, execute.
//!
//! *Catching up* takes in what has happened since the last reconcile: Runs that have ended, what
//! people have asked of the state, and the result of a job. *Observing* only reads. The *decision*
//! is [`furrow_core::decide`], which is pure. *Executing* writes the status and starts a job.
//!
//! A reconcile may fail at any step. The next one starts from the top, and does nothing twice.

mod audit;
mod catalog;
mod consent;
mod deletion;
mod execute;
mod forecast;
mod history;
mod idleness;
mod job_result;
mod observe;
mod plan_result;
mod pull_lock;
mod rollback;
mod running_job;
mod slot_wait;
mod state;
mod state_operations;
mod state_store;
mod status;
mod transfer;
mod units;

use std::ops::ControlFlow;
use std::sync::Arc;

use furrow_api::Operation;
use furrow_api::{Reason, Record, Run, StackStatus, Subject};
use furrow_core::reconcile::dependencies::Upstream;
use furrow_core::reconcile::gate::RETRY;
use furrow_core::reconcile::migration::Migration;
use furrow_core::reconcile::observation::Unresolved;
use furrow_core::reconcile::rollback::Rollback;
use furrow_core::reconcile::{account, operation};
use furrow_core::{Decision, Digest, Incident, Problem, Readiness, Step, decide, leaves_at_once};
use furrow_store::{Error, StateStore, cached_reads};
use jiff::Timestamp;
use kube::ResourceExt;

use self::slot_wait::{Reservation, SlotWait};
use self::state_operations::CarriedOut;
use crate::inputs::resolve::Cache;
use crate::job::{Job, JobResult};
use crate::resolved::Resolved;
use crate::runtime::Runtime;

/// What the reconciles of one Stack remember. Nothing here is needed after a restart.
#[derive(Default)]
pub(crate) struct Memory {
    pub job: Option<Job>,
    slot_wait: SlotWait,
    /// The result of the last job. It is kept until a status that reflects it has been written.
    pub job_result: Option<Arc<JobResult>>,
    /// The state operations that have been carried out. They are kept until a status that reflects them
    /// has been written, so that none is carried out twice.
    carried_out: Vec<CarriedOut>,
    pub cache: Cache,
    /// The Stack's generation and status as the last reconcile left them, if that went well.
    pub left_as: Option<Digest>,
    forecasting: Option<forecast::Forecasting>,
    /// The outputs that its last plan changes. They are kept only where forecasts are made on request.
    pub planned_outputs: furrow_core::forecast::PlannedOutputs,
}

/// One reconcile, with its own copies of what it reads and then writes.
pub(crate) struct Reconcile<'a> {
    runtime: &'a Arc<Runtime>,
    memory: &'a mut Memory,
    /// The Stack, whose status is being brought up to date.
    stack: Subject,
    /// The status as it was read.
    before: Option<StackStatus>,
    /// Only the functions of `furrow_core::reconcile` change it.
    record: Record,
    /// The newest Run, and every Run that the record does not reflect yet, oldest first.
    runs: Vec<Run>,
    /// A Run that the store says is under way, and that is deleted, or finished but for its last steps.
    untracked_run: Option<Run>,
    incident: Option<Incident>,
    /// Its place in the line for a runner, which is given up unless this reconcile needs it too.
    reservation: Option<Reservation>,
    /// Events to announce once the status is written.
    news: Vec<(Reason, String)>,
    /// Whether what belongs to the Stack may be read from the cache: nobody else has changed its spec or its
    /// status since the last reconcile. What it reads of other Stacks, Secrets and ConfigMaps is always live.
    trusts_cache: bool,
    now: Timestamp,
}

fn mark_of(stack: &Subject) -> Digest {
    Digest::of(
        serde_json::json!([stack.metadata.uid, stack.generation(), stack.status]).to_string(),
    )
}

type Resolution = Result<Arc<Resolved>, Unresolved>;

/// When to reconcile again, unless the Stack is woken before.
type Requeue = Option<Timestamp>;

impl<'a> Reconcile<'a> {
    pub fn new(runtime: &'a Arc<Runtime>, memory: &'a mut Memory, stack: Subject) -> Self {
        let before = stack.status.clone();
        let record = before.as_ref().map(|status| status.record.clone()).unwrap_or_default();
        let now = runtime.now();
        let trusts_cache = memory.left_as.take() == Some(mark_of(&stack))
            && !stack.is_deleting()
            && stack.state_operations().next().is_none();
        memory.cache.trusts_cache = trusts_cache;
        Self {
            runtime,
            trusts_cache,
            reservation: memory.slot_wait.reservation.take(),
            memory,
            stack,
            before,
            record,
            runs: Vec::new(),
            untracked_run: None,
            incident: None,
            news: Vec::new(),
            now,
        }
    }

    pub async fn run(mut self) -> Result<Requeue, Error> {
        let advanced = self.advance().await;
        // The cache may still have a Stack that has just gone, and its state may be another's by now.
        let may_be_cached = advanced.is_ok() && !self.stack.is_deleting();
        self.memory.left_as = may_be_cached.then(|| mark_of(&self.stack));
        match advanced {
            // Only a write conflict keeps the Stack's place in the queue. Other errors may repeat, so they
            // release it.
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

    async fn advance(&mut self) -> Result<Requeue, Error> {
        let trusts_cache = self.trusts_cache;
        if self.memory.job.is_some() {
            return cached_reads::allow_if(trusts_cache, self.monitor_job()).await;
        }
        let mut state_store = match cached_reads::allow_if(trusts_cache, self.open()).await? {
            ControlFlow::Continue(state_store) => state_store,
            ControlFlow::Break(requeue) => return Ok(requeue),
        };

        // Catch up.
        let mut copy = self.sync_copy(&mut state_store).await?;
        self.audit_plain_engine(&state_store).await?;
        cached_reads::allow_if(trusts_cache, self.account(&mut state_store)).await?;
        if let Some(with) = self.deleted_with().await? {
            return self.let_go(state_store, Some(with)).await;
        }
        if self.claimed().is_none() && account::has_lost_run(&self.record, &self.runs) {
            // Nothing else would free a lock that a deleted Run has left.
            state_store.free_stale_lock(None).await?;
        }
        let pending_operation = self.run_state_operations(&mut state_store).await?;
        if !self.memory.carried_out.is_empty() {
            copy = self.sync_copy(&mut state_store).await?;
        }
        operation::take_on(
            &mut self.record,
            &self.stack,
            state_store.head().spent_operation.as_ref(),
        );

        // Observe. The inputs come first, since a job's result is discarded if they have changed
        // meanwhile.
        let upstream = match self.follow_units(&state_store).await {
            Ok(()) => self.upstream().await,
            Err(problem) => Err(problem),
        };
        let giving = self.giving(&mut state_store).await?;
        let obstacle = giving.or(upstream.as_ref().err().cloned()).or(copy.err());
        let upstream = upstream.unwrap_or_default();
        let needs_folder = pending_operation.is_some();
        let mut chosen = self.choice_of_inputs(&state_store);
        let mut resolution = self.resolve(obstacle.as_ref(), needs_folder, &mut state_store).await;
        if let Some(when) = self.wake_idle_dependencies(&upstream) {
            // The Stack keeps its place in the queue for a runner.
            self.memory.slot_wait.reservation = self.reservation.take();
            return Ok(Some(when));
        }
        if let Some(job_result) = self.memory.job_result.clone()
            && let Some(when) =
                self.take_job_result(&job_result, &resolution, &mut state_store).await?
        {
            self.memory.job_result = None;
            return Ok(Some(when));
        }

        if self.forget_units_in_cycle(&upstream, &resolution, &mut state_store).await? {
            return Ok(Some(self.now));
        }

        if self.update_pull_lock(&resolution, &mut state_store).await? {
            resolution = self.resolve(obstacle.as_ref(), needs_folder, &mut state_store).await;
        }

        // Decide.
        let mut decision = self.decide(&upstream, &resolution, &mut state_store).await?;
        // An operation, a rollback or a migration has just begun or ended, so other inputs are to be planned.
        while self.choice_of_inputs(&state_store) != chosen {
            chosen = self.choice_of_inputs(&state_store);
            resolution = self.resolve(obstacle.as_ref(), needs_folder, &mut state_store).await;
            decision = self.decide(&upstream, &resolution, &mut state_store).await?;
        }

        if self.offer_migration(&decision.step, &resolution, &mut state_store).await? {
            resolution = self.resolve(obstacle.as_ref(), needs_folder, &mut state_store).await;
            decision = self.decide(&upstream, &resolution, &mut state_store).await?;
        }
        self.update_forecast(&upstream, &resolution, &mut state_store).await?;
        self.execute(decision, resolution, pending_operation, state_store).await
    }

    /// What decides which inputs are planned, beside the spec.
    fn choice_of_inputs(
        &self,
        state_store: &StateStore,
    ) -> (Option<Operation>, Option<Rollback>, Option<Migration>) {
        let head = state_store.head();
        (self.record.operation.clone(), head.rollback.clone(), head.migration.clone())
    }

    /// Reads the Stack's Runs and its state store. A Stack that can't have its state store gets no further.
    async fn open(&mut self) -> Result<ControlFlow<Requeue, StateStore>, Error> {
        let stack_api = &self.runtime.parts.stack_api;
        if !self.stack.is_deleting() {
            self.stack = stack_api.add_finalizer(self.stack.clone()).await?;
        }
        self.runs = stack_api.runs(&self.stack).await?;
        let refusal = match self.open_state_store().await {
            Ok(Ok(state_store)) => {
                let applying = state_store.head().applying.as_ref().map(|applying| &applying.run);
                let is_tracked = |run: &Run| {
                    self.claimed().is_some_and(|claimed| claimed.name_any() == run.name_any())
                };
                self.untracked_run = applying.filter(|run| !is_tracked(run)).cloned();
                self.incident = state_store.incident().await?;
                return Ok(ControlFlow::Continue(state_store));
            }
            // It has no state of its own to destroy.
            Ok(Err(_)) if self.stack.is_deleting() && self.record.known.is_none() => {
                stack_api.remove_finalizer(&self.stack).await?;
                return Ok(ControlFlow::Break(None));
            }
            // A short outage of the store is waited out, so that a deleted Stack can tidy its state.
            Err(error @ (Error::Io(_) | Error::Api(_))) if self.is_newly_deleted() => {
                return Err(error);
            }
            Ok(Err(conflict)) => Ok(conflict),
            Err(error) => Err(error),
        };
        let with = self.deleted_with().await?;
        if with.is_some() || (self.claimed().is_none() && leaves_at_once(&self.stack, &self.record))
        {
            self.let_go_unseen(with).await?;
            return Ok(ControlFlow::Break(None));
        }
        let conflict = refusal?;
        self.set_conditions(&Readiness::blocked(&conflict), true);
        self.handled_sync();
        self.refuse_state_operations(&conflict).await?;
        self.write_status().await?;
        Ok(ControlFlow::Break(self.now.checked_add(RETRY).ok()))
    }

    /// Brings the copy of the state and the store in step, unless an apply is doing so.
    async fn sync_copy(&self, state_store: &mut StateStore) -> Result<Result<(), Problem>, Error> {
        if self.claimed().is_some() {
            return Ok(Ok(()));
        }
        match cached_reads::allow_if(self.trusts_cache, state_store.sync_copy()).await {
            // The lock of a finished Run must not be freed while the copy is behind.
            Err(error @ (Error::Conflict | Error::Api(_) | Error::Io(_)))
                if !self.stack.is_deleting() =>
            {
                Err(error)
            }
            mirrored => Ok(mirrored.map_err(Problem::from)),
        }
    }

    /// Decides, and closes the waiting Run and decides again for as long as that is the step.
    async fn decide(
        &mut self,
        upstream: &Upstream,
        resolution: &Resolution,
        state_store: &mut StateStore,
    ) -> Result<Decision, Error> {
        let surroundings = self.surroundings(resolution, state_store).await?;
        loop {
            account::rolled_back(&mut self.record, state_store.head().rollback.as_ref());
            let decision = decide(&self.observation(upstream, resolution, &surroundings));
            self.record.clone_from(&decision.record);
            if decision.drops_sync {
                self.handled_sync();
            }
            let Step::Close(why) = decision.step else { return Ok(decision) };
            self.close(why, state_store).await?;
        }
    }
}
