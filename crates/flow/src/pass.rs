//! One pass over one Stack: observe, decide, take the step, write the status.

mod ending;
mod errands;
mod history;
mod leaving;
mod operation;
mod shelf;
mod status;

use std::sync::Arc;
use std::time::Duration;

use furrow_api::{Finding, Reason, Record, Run, Stack, StackStatus};
use furrow_core::errand::{Errand, Reply};
use furrow_core::{Facts, Incident, Problem, Standing, Step, account, decide, leaves_at_once};
use furrow_runner::Priority;
use furrow_store::{Shelf, Version};
use jiff::Timestamp;
use kube::ResourceExt;

pub(crate) use self::errands::CarriedOut;
use crate::flow::Memory;
use crate::job::{Job, Work};
use crate::resolve::{Resolved, resolve};
use crate::{Asked, Error, Flow};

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
    /// A Run that the store says is under way, and that is deleted, or finished but for its last steps.
    adrift: Option<Run>,
    incident: Option<Incident>,
    /// An errand that needs a runner.
    errand: Option<Asked>,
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
        Self {
            flow,
            memory,
            stack,
            before,
            record,
            runs: Vec::new(),
            adrift: None,
            incident: None,
            errand: None,

            news: Vec::new(),
            now,
        }
    }

    pub async fn run(mut self) -> Result<Option<Timestamp>, Error> {
        match self.advance().await {
            Err(Error::Conflict) => Err(Error::Conflict),
            Err(error) => {
                self.report_failed_pass(&error).await;
                Err(error)
            }
            // An errand that nobody collects is removed by a later pass.
            Ok(next) if self.stack.errands().next().is_some() => {
                Ok(next.into_iter().chain(self.now.checked_add(RETRY).ok()).min())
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
        let mut shelf = match self.open_shelf().await {
            Ok(Ok(shelf)) => shelf,
            // It has no state of its own to destroy.
            Ok(Err(_)) if self.stack.is_deleting() && self.record.known.is_none() => {
                return parts.ledger.let_go(&self.stack).await.map(|()| None);
            }
            _ if self.goes_with_namespace(None).await?
                || (self.claimed().is_none() && leaves_at_once(&self.stack, &self.record)) =>
            {
                return parts.ledger.let_go(&self.stack).await.map(|()| None);
            }
            Ok(Err(problem)) => {
                self.stand(&Standing::blocked(&problem), true);
                self.refuse_errands(&problem).await?;
                return self.write_status().await.map(|()| self.now.checked_add(RETRY).ok());
            }
            Err(error) => return Err(error),
        };
        let applying = shelf.head().applying.as_ref().map(|applying| &applying.run);
        self.adrift = applying
            .filter(|run| self.claimed().is_none_or(|claimed| claimed.name_any() != run.name_any()))
            .cloned();
        self.incident = shelf.incident().await?;
        let mut mirrored = self.reconcile(&mut shelf).await?;
        self.account(&shelf).await?;
        if self.goes_with_namespace(Some(&shelf)).await? {
            return self.let_go(shelf).await;
        }
        self.errand = self.run_errands(&mut shelf).await?;
        if !self.memory.carried_out.is_empty() {
            mirrored = self.reconcile(&mut shelf).await?;
        }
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

    /// Brings the copy of the state and the store in step, unless an apply is doing so.
    async fn reconcile(&self, shelf: &mut Shelf) -> Result<Result<(), Problem>, Error> {
        match if self.claimed().is_some() { Ok(()) } else { shelf.reconcile().await } {
            // The lock of a finished Run must not be freed while the copy is behind.
            Err(error @ (Error::Conflict | Error::Api(_) | Error::Io(_)))
                if !self.stack.is_deleting() =>
            {
                Err(error)
            }
            mirrored => Ok(mirrored.map_err(Problem::from)),
        }
    }

    async fn resolve(&mut self, mirrored: &Result<(), Problem>, shelf: &mut Shelf) -> Resolution {
        mirrored.clone()?;
        // No decision in these cases reads the inputs, so the source is not fetched.
        if self.claimed().is_some()
            || (self.stack.is_suspended(self.now) && self.errand.is_none())
            || leaves_at_once(&self.stack, &self.record)
        {
            return Err(Problem::new(Reason::Suspended, "The inputs were not resolved"));
        }
        resolve(&self.flow.parts, &self.stack, &self.record, shelf, &mut self.memory.cache)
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
        if self.stack.errands().next().is_some() {
            let (store, stack) = (&self.flow.parts.store, job.stack.clone());
            self.run_errands(&mut store.open(&stack.state_key(), &stack.spec.workspace).await?)
                .await?;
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
        let recovery = self.recovery(resolution, shelf);
        loop {
            let step = decide(&Facts {
                stack: &self.stack,
                record: &self.record,
                active: self.active(),
                fingerprint: resolution.as_ref().map(|resolved| &resolved.fingerprint),
                state_is_empty: shelf.head().backend.is_none()
                    && shelf.head().current().is_none_or(Version::is_empty)
                    && self
                        .record
                        .known
                        .as_ref()
                        .is_none_or(|known| known.backend.is_none() || known.resources == 0),
                recovery: recovery.as_ref(),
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
            (Step::Examine, Ok(resolved), _) => {
                (standing, work) = (Standing::recovering(), Some(Work::Examine(resolved)))
            }
            (Step::Hold(problem, due), ..) => (standing, next) = (Standing::held(&problem), due),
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
        if matches!(work, None | Some(Work::Apply(..) | Work::Examine(_)))
            && self.stack.requested_operation().is_ok()
        {
            self.handled_sync();
        }
        if !matches!(work, Some(Work::Follow(_))) {
            self.handled_cancel();
        }
        let approved = matches!(work, Some(Work::Apply(..) | Work::Follow(_)));
        // A person waits for it, so it goes before the step, which a later pass takes.
        match (self.errand.take(), resolution.clone()) {
            (Some(asked), Ok(resolved)) if asked.errand == Errand::Shell => {
                let run = self.open_shell(&resolved, &asked.id, &shelf).await?;
                (standing, work) =
                    (Standing::applying(&run), Some(Work::Shell(resolved, run.into(), asked)));
            }
            (Some(asked), Ok(resolved)) => work = Some(Work::Errand(resolved, asked)),
            (Some(asked), Err(problem)) => {
                self.flow
                    .parts
                    .errands
                    .reply(&self.stack, &asked.id, &Reply::Refused(problem.message), &[])
                    .await?
            }
            (None, _) => {}
        }
        let approved = approved || matches!(work, Some(Work::Shell(..)));
        if let Err(problem) = self.describe(&resolution, &mut shelf, approved).await {
            next = next.into_iter().chain(retry).min();
            match standing.ready {
                Some(true) => standing = Standing::blocked(&problem),
                _ => self.status().warnings.push(problem.message),
            }
        }
        self.stand(&standing.during(self.record.operation.as_ref()), observed);
        self.write_status().await?;
        self.give_replies().await?;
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
}
