//! One pass over one Stack: observe, decide, take the step, write the status.

mod ending;
mod history;
mod operation;
mod status;

use std::sync::Arc;
use std::time::Duration;

use furrow_api::{Finding, OnDelete, Reason, Record, Run, Stack, StackStatus};
use furrow_core::{Facts, Problem, Standing, Step, account, decide, leaves_at_once};
use furrow_runner::Priority;
use furrow_store::{Shelf, Version};
use jiff::Timestamp;
use kube::ResourceExt;

use crate::flow::Memory;
use crate::job::{Job, Work, folder_name};
use crate::resolve::{Resolved, resolve};
use crate::{Error, Flow, outputs};

/// When to look again at a problem whose end nothing would announce.
const RETRY: Duration = Duration::from_secs(10);

pub(crate) struct Pass<'a> {
    flow: &'a Arc<Flow>,
    memory: &'a mut Memory,
    /// The Stack, whose status is being brought up to date.
    stack: Stack,
    /// The status as it was read.
    before: Option<StackStatus>,
    record: Record,
    /// Oldest first.
    runs: Vec<Run>,
    /// To be announced once the status is written.
    news: Vec<(Reason, String)>,
    now: Timestamp,
}

type Resolution = Result<Arc<Resolved>, Problem>;

impl<'a> Pass<'a> {
    pub fn new(flow: &'a Arc<Flow>, memory: &'a mut Memory, stack: Stack) -> Self {
        let before = stack.status.clone();
        let record = before.as_ref().map(|status| status.record.clone()).unwrap_or_default();
        let now = Timestamp::now();
        Self { flow, memory, stack, before, record, runs: Vec::new(), news: Vec::new(), now }
    }

    pub async fn run(mut self) -> Result<Option<Timestamp>, Error> {
        match self.advance().await {
            Err(Error::Conflict) => Err(Error::Conflict),
            Err(error) => {
                self.report_failed_pass(&error).await;
                Err(error)
            }
            next => next,
        }
    }

    async fn advance(&mut self) -> Result<Option<Timestamp>, Error> {
        let parts = &self.flow.parts;
        if self.memory.job.is_some() {
            return self.attend().await;
        }
        if !self.stack.is_deleting() {
            self.stack = parts.ledger.retain(self.stack.clone()).await?;
        }
        self.runs = parts.ledger.runs(&self.stack).await?;
        let mut shelf = match parts.store.open(&self.stack.key(), &self.stack.spec.workspace).await
        {
            Err(_) if self.runs.is_empty() && leaves_at_once(&self.stack, &self.record) => {
                return parts.ledger.let_go(&self.stack).await.map(|()| None);
            }
            shelf => shelf?,
        };
        let mirrored = match if self.claimed().is_some() { Ok(()) } else { shelf.reconcile().await }
        {
            // The lock of a finished Run must not be freed while the copy is behind.
            Err(error @ (Error::Conflict | Error::Api(_) | Error::Io(_)))
                if !self.stack.is_deleting() =>
            {
                return Err(error);
            }
            mirrored => mirrored.map_err(Problem::from),
        };
        self.account(&shelf).await?;

        self.take_on_operation(&shelf);

        let operation = self.record.operation.clone();
        let mut resolution = self.resolve(&mirrored, &mut shelf).await;
        if let Some(ending) = self.memory.ending.clone()
            && let Some(when) = self.absorb(&ending, &resolution, &mut shelf).await?
        {
            self.memory.ending = None;
            return Ok(Some(when));
        }
        let mut step = self.decide(&resolution, &shelf).await?;
        // An operation has just ended, and the spec's own plan takes its place.
        if self.record.operation != operation {
            resolution = self.resolve(&mirrored, &mut shelf).await;
            step = self.decide(&resolution, &shelf).await?;
        }
        self.take(step, resolution, shelf).await
    }

    async fn resolve(&mut self, mirrored: &Result<(), Problem>, shelf: &mut Shelf) -> Resolution {
        mirrored.clone()?;
        // No decision in these cases reads the inputs, so the source is not fetched.
        if self.claimed().is_some()
            || self.stack.is_suspended(self.now)
            || leaves_at_once(&self.stack, &self.record)
        {
            return Err(Problem::new(Reason::Suspended, "The inputs were not resolved"));
        }
        let operation = self.record.operation.as_ref();
        resolve(&self.flow.parts, &self.stack, operation, shelf, &mut self.memory.cache)
            .await
            .map(Arc::new)
    }

    /// Minds a job that is still running.
    async fn attend(&mut self) -> Result<Option<Timestamp>, Error> {
        let Some(job) = &self.memory.job else { return Ok(None) };
        let is_check = matches!(job.work, Work::Check(..));
        if job.stack.uid() != self.stack.uid()
            || job.stack.generation() != self.stack.generation()
            || self.stack.is_suspended(self.now)
        {
            job.abandon_if_check();
        }
        // The request stands until the job has ended, which it may do without hearing of it.
        if self.stack.cancel_request().is_some() {
            job.cancel();
        }
        if !is_check {
            self.runs = self.flow.parts.ledger.runs(&self.stack).await?;
            if let Some(run) = self.claimed().cloned() {
                account::run(&mut self.record, &self.stack, &run, None, self.now);
                self.stand(&Standing::applying(&run), false);
                self.status().pending_plan = None;
            }
        }
        self.write_status().await.map(|()| None)
    }

    /// The next step that is not the closing of a Run.
    async fn decide(&mut self, resolution: &Resolution, shelf: &Shelf) -> Result<Step, Error> {
        if self.stack.cancel_request().is_some() {
            // The sync that asked for the operation would bring it back.
            if self.record.operation.is_some() {
                self.handled_sync();
            }
            account::cancelled(&mut self.record);
        }
        loop {
            let step = decide(&Facts {
                stack: &self.stack,
                record: &self.record,
                active: self.active(),
                fingerprint: resolution.as_ref().map(|resolved| &resolved.fingerprint),
                state_is_empty: shelf.head().backend.is_none()
                    && shelf.head().current().is_none_or(Version::is_empty),
                sync: self.stack.sync_request().is_some(),
                cancel: self.stack.cancel_request().is_some(),
                now: self.now,
            });
            let Step::Close(phase) = step else { return Ok(step) };
            self.close(
                phase,
                "An input, the state or the Stack's policy changed while it waited",
                shelf,
            )
            .await?;
        }
    }

    async fn take(
        &mut self,
        step: Step,
        resolution: Resolution,
        mut shelf: Shelf,
    ) -> Result<Option<Timestamp>, Error> {
        if step == Step::Leave {
            return self.leave(shelf).await;
        }
        let retry = self.now.checked_add(RETRY).ok();
        let (mut standing, mut next, mut work) = (self.standing_now(), None, None);
        // A check that changes nothing in the status doesn't yet vouch for a new generation.
        let mut observed = true;
        match (step, resolution.clone(), self.active().cloned().map(Box::new)) {
            (Step::Check, Ok(resolved), _) => {
                let known = self.is_known(&resolved);
                if known {
                    observed = false;
                } else {
                    standing = Standing::planning(&self.stack, &self.record);
                }
                let asked = !self.stack.is_observed();
                work = Some(Work::Check(
                    resolved,
                    if known && !asked { Priority::Routine } else { Priority::Change },
                ));
            }
            (Step::Apply(route), Ok(resolved), Some(run)) => {
                // While a lock is waited for, the status goes on saying so.
                if self.record.failure.is_none() {
                    standing = Standing::applying(&run);
                }
                work = Some(Work::Apply(resolved, run, route));
            }
            (Step::Follow, _, Some(run)) => {
                (standing, work) = (Standing::applying(&run), Some(Work::Follow(run)))
            }
            (Step::Suspend(suspension), ..) => {
                self.flow.parts.sources.forget(&self.stack.key()).await;
                (standing, next) =
                    (Standing::suspended(&self.stack, &suspension), suspension.until);
            }
            (Step::Block(problem), ..) => {
                next = retry.filter(|_| {
                    matches!(
                        problem.reason,
                        Reason::StorageFailed | Reason::StateLocked | Reason::SourceUnavailable
                    )
                });
                standing = Standing::blocked(&problem);
            }
            (Step::BackOff(failure), ..) => next = failure.retry_at,
            (Step::Rest(due), ..) => next = due,
            _ => {}
        }
        // A check handles its sync when it ends. One that can't be read goes on being refused.
        if matches!(work, None | Some(Work::Apply(..))) && self.stack.requested_operation().is_ok()
        {
            self.handled_sync();
        }
        if !matches!(work, Some(Work::Follow(_))) {
            self.handled_cancel();
        }
        let approved = matches!(work, Some(Work::Apply(..) | Work::Follow(_)));
        if let Err(problem) = self.describe(&resolution, &mut shelf, approved).await {
            next = next.into_iter().chain(retry).min();
            match standing.ready {
                Some(true) => standing = Standing::blocked(&problem),
                _ => self.status().warnings.push(problem.message),
            }
        }
        self.stand(&standing.during(self.record.operation.as_ref()), observed);
        self.write_status().await?;
        self.memory.ending = None;
        self.spend_operation(&mut shelf).await?;
        self.prune(&mut shelf).await?;
        if let Some(work) = work.filter(|_| !self.flow.stopping.is_cancelled()) {
            self.memory.job = Some(Job::start(self.flow, self.stack.clone(), shelf, work));
            return Ok(None);
        }
        Ok(next)
    }

    /// Where the Stack stands by its record and its Runs.
    fn standing_now(&self) -> Standing {
        match (&self.record.failure, self.active()) {
            (Some(failure), _) => Standing::failed(&self.stack, failure),
            (None, Some(run)) => Standing::awaiting(&self.stack, &self.record, run),
            (None, None) => Standing::resting(&self.stack, &self.record, self.runs.last()),
        }
    }

    /// Whether the record already says what came of these inputs. Checking them again must then
    /// not make Ready flicker.
    fn is_known(&self, resolved: &Resolved) -> bool {
        let inputs = &resolved.fingerprint.inputs;
        match (&self.record.failure, &self.record.check) {
            (Some(failure), _) => failure.inputs == *inputs,
            (None, Some(check)) => {
                check.inputs == *inputs
                    && (check.finding != Finding::Offered || self.active().is_some())
            }
            (None, None) => false,
        }
    }

    async fn leave(&mut self, mut shelf: Shelf) -> Result<Option<Timestamp>, Error> {
        let parts = &self.flow.parts;
        let emptied = self.record.destroyed || !leaves_at_once(&self.stack, &self.record);
        if self.stack.spec.on_delete == OnDelete::Destroy && emptied {
            shelf.set(|head| head.outputs = None).await?;
            if let Err(problem) =
                outputs::publish(&*parts.values, &self.stack, &mut shelf, None).await
            {
                self.stand(&Standing::blocked(&problem), true);
                return self.write_status().await.map(|()| self.now.checked_add(RETRY).ok());
            }
        }
        if let Some(run) = self.active() {
            shelf.unlock(&run.name_any()).await?;
        }
        shelf.vacate().await?;
        parts.pool.forget(&folder_name(&self.stack.key())).await;
        self.announce().await;
        parts.ledger.let_go(&self.stack).await?;
        self.memory.ending = None;
        Ok(None)
    }
}
