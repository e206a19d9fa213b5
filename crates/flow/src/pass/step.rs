//! Taking the step that was decided on: starting its job, and saying where the Stack stands.

use std::sync::Arc;
use std::time::Duration;

use furrow_api::{Finding, Phase, Reason, Ruling, Run};
use furrow_core::ownership::Caution;
use furrow_core::{Problem, Standing, Step, account, rotation};
use furrow_runner::Priority;
use furrow_store::Shelf;
use jiff::Timestamp;
use kube::ResourceExt;

use super::{Pass, RETRY, Resolution, Seating};
use crate::Error;
use crate::job::{Job, Work};
use crate::resolve::Resolved;

/// How long after an apply a plan still counts as following it at once.
const RECENT: Duration = Duration::from_secs(600);

impl Pass<'_> {
    pub(super) async fn take(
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
                let (known, resolved) = (self.is_known(&resolved), self.for_check(resolved));
                if let Some(gate) = self.gates.first().filter(|_| resolved.is_provisional) {
                    standing = Standing::blocked(gate);
                } else if known {
                    observed = false;
                    standing = self.deferral().unwrap_or(standing);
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
                next = match problem.reason {
                    reason if reason.passes() => retry,
                    // Only a direct dependency, or a dependant's going, wakes it.
                    Reason::AwaitingDependency
                    | Reason::AwaitingDependants
                    | Reason::DependencyCycle => self.now.checked_add(RETRY * 3).ok(),
                    _ => None,
                };
                standing = match problem.reason {
                    Reason::AwaitingDependency => {
                        Standing::behind(&self.stack, &self.record, &problem, self.active())
                    }
                    _ => Standing::blocked(&problem),
                };
            }
            // Nothing tells it that the other state has been destroyed or discarded.
            (Step::Await, ..) if matches!(self.caution, Some(Caution::Renamed(_))) => {
                next = self.now.checked_add(RETRY * 3).ok();
            }
            (Step::Defer(closure), ..) => {
                (standing, next) = (Standing::blocked(&closure.problem), Some(closure.until))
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
        let cancels = self.memory.seating.is_queued
            && self.stack.cancel_request().is_some()
            && matches!(work, Some(Work::Check(..)));
        if !cancels && !matches!(work, Some(Work::Follow(_))) {
            self.handled_cancel();
        }
        let mut approved = matches!(work, Some(Work::Apply(..) | Work::Follow(_)));
        // A person waits for it, so it goes before the step, which a later pass takes.
        if !cancels && let Some(errand) = self.work_for_errand(&resolution, &shelf).await? {
            if let Work::Shell(_, run, _) = &errand {
                (standing, approved) = (Standing::applying(run), true);
            }
            work = Some(errand);
        }
        self.record.caught_up.take_if(|_| approved);
        if let Err(problem) = self.describe(&resolution, &mut shelf, approved).await {
            next = next.into_iter().chain(retry).min();
            match standing.ready {
                Some(true) => standing = Standing::blocked(&problem),
                _ => self.status().warnings.push(problem.message),
            }
        }
        self.mind_denied_operation();
        let priority = work.as_ref().and_then(Work::seating).filter(|_| !cancels);
        let is_queued = priority.is_some_and(|priority| !self.is_seated(priority));
        if is_queued {
            work = None;
            standing = if standing.ready.is_none() { standing.queued() } else { standing };
        }
        let late = (priority == Some(Priority::Routine)).then(|| self.mind_lateness()).flatten();
        self.stand(&standing.during(self.record.operation.as_ref()), observed);
        self.write_status().await?;
        self.give_replies().await?;
        self.memory.ending = None;
        self.spend_operation(&mut shelf).await?;
        self.prune(&mut shelf).await?;
        let place = self.place.take_if(|_| is_queued);
        self.memory.seating = Seating { place, is_queued, has_stood_up: false };
        if let Some(work) = work.filter(|_| !self.flow.stopping.is_cancelled()) {
            let seat = self.place.take().and_then(|place| place.seat);
            let job = self.memory.job.insert(Job::start(
                self.flow,
                self.stack.clone(),
                shelf,
                work,
                seat,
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
    fn standing_now(&self) -> Standing {
        match (&self.record.failure, self.active()) {
            (Some(failure), _) => Standing::failed(&self.stack, failure),
            (None, Some(run)) => {
                Standing::awaiting(&self.stack, &self.record, run, self.caution.as_ref())
            }
            (None, None) => Standing::resting(&self.stack, &self.record, self.runs.last()),
        }
    }

    /// The wait for a window that the status tells of, if its Run still waits.
    fn deferral(&self) -> Option<Standing> {
        let ready = self.stack.ready().filter(|ready| Reason::AwaitingWindow.is(&ready.reason))?;
        let waits = self.active().is_some() && self.record.failure.is_none();
        waits.then(|| {
            Standing::blocked(&Problem::new(Reason::AwaitingWindow, ready.message.clone()))
        })
    }

    /// A denied operation is dropped and the spec's own plan goes on, so only a warning tells of it.
    fn mind_denied_operation(&mut self) {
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
