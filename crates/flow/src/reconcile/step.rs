//! Taking the step that was decided on: starting its job, and saying where the Stack stands.

use std::sync::Arc;
use std::time::Duration;

use furrow_api::{Finding, Phase, Reason, Ruling, Run};
use furrow_core::reconcile::ownership::Caution;
use furrow_core::reconcile::{account, rotation};
use furrow_core::{Problem, Readiness, Step};
use furrow_runner::Priority;
use furrow_store::StateStore;
use jiff::Timestamp;
use kube::ResourceExt;

use super::{RETRY, Reconcile, Resolution, SlotWait};
use crate::Error;
use crate::inputs::resolve::Resolved;
use crate::job::{Job, Work};

/// How long after an apply a plan still counts as following it at once.
const RECENT: Duration = Duration::from_secs(600);

impl Reconcile<'_> {
    pub(super) async fn take(
        &mut self,
        step: Step,
        resolution: Resolution,
        mut state_store: StateStore,
    ) -> Result<Option<Timestamp>, Error> {
        if step == Step::Leave {
            return self.finalize(state_store).await;
        }
        let retry = self.now.checked_add(RETRY).ok();
        let (mut readiness, mut next, mut work) = (self.readiness_now(), None, None);
        // A check that changes nothing in the status doesn't yet vouch for a new generation.
        let mut observed = true;
        match (step, resolution.clone(), self.active().cloned().map(Box::new)) {
            (Step::Check, Ok(resolved), _) => {
                let (known, resolved) = (self.is_known(&resolved), self.for_check(resolved));
                if let Some(gate) = self.gates.first().filter(|_| resolved.is_provisional) {
                    readiness = Readiness::blocked(gate);
                } else if known {
                    observed = false;
                    readiness = self.deferral().unwrap_or(readiness);
                } else {
                    readiness = Readiness::planning(&self.stack, &self.record);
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
                    readiness = Readiness::applying(&run);
                }
                work = Some(Work::Apply(resolved, run, route));
            }
            (Step::Follow, _, Some(run)) => {
                (readiness, work) = (Readiness::applying(&run), Some(Work::Follow(run)))
            }
            (Step::Examine, Ok(resolved), _) => {
                (readiness, work) = (Readiness::recovering(), Some(Work::Examine(resolved)))
            }
            (Step::Hold(problem, due), ..) => (readiness, next) = (Readiness::held(&problem), due),
            (Step::Suspend(suspension), ..) => {
                self.flow.parts.sources.forget(&self.stack.key()).await;
                (readiness, next) =
                    (Readiness::suspended(&self.stack, &suspension), suspension.until);
            }
            (Step::Block(problem), ..) => {
                next = match problem.reason {
                    reason if reason.is_transient() => retry,
                    // Only a direct dependency, or a dependant's going, wakes it.
                    Reason::AwaitingDependency
                    | Reason::AwaitingDependants
                    | Reason::DependencyCycle => self.now.checked_add(RETRY * 3).ok(),
                    _ => None,
                };
                readiness = match problem.reason {
                    Reason::AwaitingDependency => {
                        Readiness::behind(&self.stack, &self.record, &problem, self.active())
                    }
                    _ => Readiness::blocked(&problem),
                };
            }
            // Nothing tells it that the other state has been destroyed or discarded.
            (Step::Await, ..) if matches!(self.caution, Some(Caution::Renamed(_))) => {
                next = self.now.checked_add(RETRY * 3).ok();
            }
            (Step::Defer(closed_window), ..) => {
                (readiness, next) =
                    (Readiness::blocked(&closed_window.problem), Some(closed_window.until))
            }
            (Step::BackOff(failure), ..) => next = failure.retry_at,
            (Step::Rest(due), ..) => {
                let rotation =
                    self.record.caught_up.and(rotation::due(&self.record, &self.stack.spec));
                next = due.into_iter().chain(rotation).min();
            }
            _ => {}
        }
        // A check handles its sync when it ends. One that can't be read goes on being refused.
        if matches!(work, None | Some(Work::Apply(..) | Work::Examine(_)))
            && self.stack.requested_operation().is_ok()
        {
            self.handled_sync();
        }
        // A cancel of a plan that had only a place in line is for its job to answer.
        let cancels = self.memory.slot_wait.is_queued
            && self.stack.cancel_request().is_some()
            && matches!(work, Some(Work::Check(..)));
        if !cancels && !matches!(work, Some(Work::Follow(_))) {
            self.handled_cancel();
        }
        let mut approved = matches!(work, Some(Work::Apply(..) | Work::Follow(_)));
        // A person waits for it, so it goes before the step, which a later reconcile takes.
        if !cancels
            && let Some(state_operation) =
                self.work_for_state_operation(&resolution, &state_store).await?
        {
            if let Work::Shell(_, run, _) = &state_operation {
                (readiness, approved) = (Readiness::applying(run), true);
            }
            work = Some(state_operation);
        }
        self.record.caught_up.take_if(|_| approved);
        if let Err(problem) = self.describe(&resolution, &mut state_store, approved).await {
            next = next.into_iter().chain(retry).min();
            match readiness.ready {
                Some(true) => readiness = Readiness::blocked(&problem),
                _ => self.status().warnings.push(problem.message),
            }
        }
        self.warn_of_denied_operation();
        let priority = work.as_ref().and_then(Work::slot_wait).filter(|_| !cancels);
        let is_queued = priority.is_some_and(|priority| !self.has_slot(priority));
        if is_queued {
            work = None;
            readiness = if readiness.ready.is_none() { readiness.queued() } else { readiness };
        }
        let late = (priority == Some(Priority::Routine)).then(|| self.warn_if_late()).flatten();
        self.set_conditions(&readiness.during(self.record.operation.as_ref()), observed);
        self.write_status().await?;
        self.give_replies().await?;
        self.memory.job_result = None;
        self.spend_operation(&mut state_store).await?;
        self.prune(&mut state_store).await?;
        let reservation = self.reservation.take_if(|_| is_queued);
        self.memory.slot_wait = SlotWait { reservation, is_queued, has_yielded_slot: false };
        if let Some(work) = work.filter(|_| !self.flow.stopping.is_cancelled()) {
            let slot = self.reservation.take().and_then(|reservation| reservation.slot);
            let job = self.memory.job.insert(Job::start(
                self.flow,
                self.stack.clone(),
                state_store,
                work,
                slot,
            ));
            if cancels {
                job.cancel();
            }
            return Ok(late);
        }
        Ok(next.into_iter().chain(late).min())
    }

    /// Adds what a check must know of its occasion.
    fn for_check(&self, resolved: Arc<Resolved>) -> Arc<Resolved> {
        let inputs = &resolved.fingerprint.inputs;
        let follows_apply =
            self.record.streak.as_ref().is_some_and(|streak| streak.inputs == *inputs);
        let is_provisional = !self.record.awaits.is_empty()
            && !follows_apply
            && !account::is_drift(&self.record, &resolved.fingerprint);
        // After a longer time, a change that is back may as well be drift.
        let is_recent = |run: &&Run| {
            let finished = run.status.as_ref().and_then(|status| status.finished_at);
            run.phase() == Phase::Applied && finished.is_some_and(|at| at + RECENT > self.now)
        };
        let just_applied = self.runs.last().filter(is_recent).map(ResourceExt::name_any);
        Arc::new(Resolved { is_provisional, just_applied, ..Arc::unwrap_or_clone(resolved) })
    }

    /// Where the Stack stands by its record and its Runs.
    fn readiness_now(&self) -> Readiness {
        match (&self.record.failure, self.active()) {
            (Some(failure), _) => Readiness::failed(&self.stack, failure),
            (None, Some(run)) => {
                Readiness::awaiting(&self.stack, &self.record, run, self.caution.as_ref())
            }
            (None, None) => Readiness::resting(&self.stack, &self.record, self.runs.last()),
        }
    }

    /// The wait for a window that the status tells of, if its Run still waits.
    fn deferral(&self) -> Option<Readiness> {
        let ready = self.stack.ready().filter(|ready| Reason::AwaitingWindow.is(&ready.reason))?;
        let waits = self.active().is_some() && self.record.failure.is_none();
        waits.then(|| {
            Readiness::blocked(&Problem::new(Reason::AwaitingWindow, ready.message.clone()))
        })
    }

    /// A denied operation is dropped and the spec's own plan goes on, so only a warning tells of it.
    fn warn_of_denied_operation(&mut self) {
        let warning = self.runs.last().and_then(|run| {
            let (operation, denial) =
                (run.spec.plan.operation.as_ref()?, Ruling::denial(&run.spec.plan.verdicts)?);
            Some(format!("An operation was dropped ({operation}). {denial}"))
        });
        let was_said = |warning| self.before.iter().any(|status| status.warnings.contains(warning));
        let news = warning.as_ref().filter(|warning| !was_said(*warning)).cloned();
        self.news.extend(news.map(|news| (Reason::PolicyDenied, news)));
        let warnings = &mut self.status().warnings;
        warnings.extend(warning.filter(|warning| !warnings.contains(warning)));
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
