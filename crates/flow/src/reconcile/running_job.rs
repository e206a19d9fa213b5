//! Monitoring a job that is still running, and saying in the status what it waits for.

use furrow_api::Reason;
use furrow_core::reconcile::account;
use furrow_core::{Health, Readiness};
use furrow_runner::{Priority, Wait};
use jiff::Timestamp;
use kube::ResourceExt;

use super::Reconcile;
use crate::Error;
use crate::job::JobKind;
use crate::lookup::profile;

impl Reconcile<'_> {
    pub(super) async fn monitor_job(&mut self) -> Result<Option<Timestamp>, Error> {
        let Some(job) = &self.memory.job else { return Ok(None) };
        let (work, wait) = (job.work.clone(), job.wait());
        let changed = job.stack.uid() != self.stack.uid()
            || job.stack.generation() != self.stack.generation()
            || (self.stack.is_suspended(self.now)
                && !matches!(work, JobKind::Shell(..) | JobKind::StateOperation(..)));
        if changed {
            job.abandon_if_check();
        }
        // The cancel request stays unhandled until the job has ended, since it may end before the request
        // reaches it.
        if self.stack.cancel_request().is_some() {
            job.cancel();
        }
        if let (Some(Wait::Start(_)), Some(then)) = (&wait, work.resolved())
            && (changed
                || profile::find(&self.runtime.parts, &job.stack).await.ok().as_ref()
                    != Some(&then.profile))
        {
            job.withdraw();
        }
        // Whatever woke the Stack may be a commit or a sync, which must not wait behind its own check.
        if matches!((&work, &wait), (JobKind::Check(_, Priority::Routine), Some(Wait::Turn))) {
            job.withdraw();
            self.memory.slot_wait.has_yielded_slot = true;
        }
        if self.stack.state_operations().next().is_some() {
            let (store, stack) = (&self.runtime.parts.store, job.stack.clone());
            self.run_state_operations(
                &mut store.open(&stack.state_key(), stack.spec.workspace()).await?,
            )
            .await?;
        }
        if !changed {
            self.show_wait(&work, wait);
        }
        if !matches!(work, JobKind::Check(..)) {
            self.runs = self.runtime.parts.stack_api.runs(&self.stack).await?;
            if let Some(run) = self.claimed().cloned() {
                account::run(&mut self.record, &self.stack, &run, None, self.now);
                self.set_conditions(&Readiness::applying(&run), false);
                self.status().pending_plan = None;
            }
        }
        self.write_status().await.map(|()| None)
    }

    fn show_wait(&mut self, work: &JobKind, wait: Option<Wait>) {
        let Some(ready) = self.stack.ready().cloned() else { return };
        let rests = !matches!(
            Health::of_stack(&self.stack),
            Health::Failing | Health::Working | Health::Suspended
        );
        let working = match work {
            // A routine check never makes Ready flicker. One that gives up is a failure.
            JobKind::Check(_, Priority::Routine) if rests => {
                if let (Some(Wait::Start(problem)), Some(resolved)) = (wait, work.resolved()) {
                    self.status().warnings = [&resolved.warnings[..], &[problem.message]].concat();
                }
                return;
            }
            JobKind::Check(..) => Readiness::planning(&self.stack, &self.record),
            JobKind::Apply(_, run, _) | JobKind::Shell(_, run, _) => Readiness::applying(run),
            JobKind::Examine(_) => Readiness::recovering(),
            JobKind::StateOperation(..) | JobKind::Follow(_) => return,
        };
        let working = working.during(self.record.operation.as_ref());
        let (is_pending, is_working) =
            (Reason::RunnerPending.is(&ready.reason), ready.reason == working.reason);
        match wait {
            Some(Wait::Start(problem)) => self.set_conditions(&Readiness::blocked(&problem), true),
            Some(Wait::Turn) if is_pending || is_working => {
                self.set_conditions(&working.queued(), false)
            }
            None if is_pending || is_working => self.set_conditions(&working, false),
            _ => {}
        }
    }
}
