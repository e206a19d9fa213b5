//! Processing the result of a job. If a reconcile fails, the next one processes the same result again.

use std::sync::Arc;
use std::time::Duration;

use furrow_api::Reason;
use furrow_core::reconcile::account::{self, Attempt};
use furrow_core::reconcile::ownership;
use furrow_core::reconcile::plan_result::{is_inherited, refusal_of_state};
use furrow_core::recovery::state_operation::StateOperation;
use furrow_core::{Fingerprint, Problem};
use furrow_source::Snapshot;
use furrow_store::{Claim, StateStore};
use jiff::Timestamp;
use kube::ResourceExt;

use super::{Reconcile, Resolution};
use crate::job::{JobKind, JobResult, Planned};
use crate::resolved::Resolved;
use crate::{Error, OperationRequest, driver};

/// The pause before a claimed Run is followed again after the store or the API failed.
const FOLLOW_AGAIN: Duration = Duration::from_secs(2);

impl Reconcile<'_> {
    /// Processes a job's result. If this reconcile should stop here, returns the time at which the next should start.
    pub(super) async fn take_job_result(
        &mut self,
        job_result: &JobResult,
        now: &Resolution,
        state_store: &mut StateStore,
    ) -> Result<Option<Timestamp>, Error> {
        if let (Err(problem), Some(_)) = (&job_result.result, self.claimed()) {
            tracing::warn!(stack = %self.stack.key(), %problem, "an apply will be followed again");
            return Ok(self.now.checked_add(FOLLOW_AGAIN).ok());
        }
        let planned_from = match (&job_result.work, &job_result.result) {
            (JobKind::Check(planned_from, _) | JobKind::Apply(planned_from, ..), _) => planned_from,
            // The examination's result could not be stored, so without a pause it would start again at
            // once.
            (JobKind::Examine(_), Err(_)) => return Ok(self.now.checked_add(FOLLOW_AGAIN).ok()),
            (JobKind::StateOperation(_, OperationRequest { state_operation, .. }), Ok(_))
                if matches!(
                    state_operation,
                    StateOperation::Push { .. } | StateOperation::Unlock { id: Some(_) }
                ) =>
            {
                account::state_replaced(&mut self.record);
                if matches!(state_operation, StateOperation::Push { .. }) {
                    self.know(None, state_store).await?;
                }
                return Ok(None);
            }
            (JobKind::Follow(_), _) => {
                // Its Run may be gone, and then nothing else says that the state has changed.
                account::state_may_have_changed(&mut self.record);
                return Ok(None);
            }
            _ => return Ok(None),
        };
        if job_result.stack.uid() != self.stack.uid() {
            return Ok(None);
        }
        let planned_from = self.with_observed_reads(planned_from, job_result.observed.as_ref());
        let is_current = |now: &Fingerprint| {
            now.inputs == planned_from.fingerprint.inputs
                && now.state == planned_from.fingerprint.state
        };
        match &job_result.result {
            Ok(None) => {}
            Err(problem) if problem.reason == Reason::Superseded => return Ok(None),
            Err(problem) => self.fail(job_result, planned_from, problem),
            Ok(Some(_)) if !now.as_ref().is_ok_and(|now| is_current(&now.fingerprint)) => {
                return Ok(None);
            }
            Ok(Some(planned)) if planned.report.terragrunt.has_no_plan() => {
                self.take_no_plan(job_result, planned_from, planned, state_store).await?
            }
            // A migration is expected to find a different state from the one that the Stack knows.
            Ok(Some(planned)) if planned_from.action == furrow_api::Action::Migrate => {
                self.take_plan(job_result, planned_from, planned, state_store).await?
            }
            Ok(Some(planned)) => match self.follow_backend(planned, state_store).await? {
                Switch::Refused(problem) => self.fail(job_result, planned_from, &problem),
                Switch::PlanAgain => return Ok(Some(self.now)),
                Switch::Done => {
                    self.take_plan(job_result, planned_from, planned, state_store).await?
                }
            },
        }
        if job_result.stack.sync_request() == self.stack.sync_request() {
            self.handled_sync();
        }
        Ok(None)
    }

    /// Returns the inputs that a plan is recorded under, which include the files that it was seen to read.
    fn with_observed_reads<'r>(
        &mut self,
        started: &'r Arc<Resolved>,
        observed: Option<&'r Arc<Resolved>>,
    ) -> &'r Resolved {
        let Some(observed) = observed else { return started };
        // The runner had only some files of so large a source, and may have missed the new ones.
        let is_partial = started.checkout.snapshot.size > Snapshot::MAX_BYTES;
        if is_partial && observed.module.digest != started.module.digest {
            return started;
        }
        account::fingerprint_refined(&mut self.record, &started.plain, &observed.plain);
        observed
    }

    /// Two Stacks on one state would each destroy what the other made, so the second is refused.
    async fn follow_backend(
        &mut self,
        planned: &Planned,
        state_store: &mut StateStore,
    ) -> Result<Switch, Error> {
        let stack_api = &self.runtime.parts.stack_api;
        let exists = |key| async move { Ok(stack_api.stack(&key).await?.is_some()) };
        let location = planned.init.location.as_ref();
        let has_moved =
            state_store.head().location.as_ref().is_some_and(|old| Some(old) != location);
        if has_moved
            && planned.report.helm.is_none()
            && let Some(problem) = driver::of(&self.stack).refusal_of_empty_target(&self.record)
        {
            return Ok(Switch::Refused(problem));
        }
        let lineage = planned.state.known.as_ref().map(|found| found.lineage.as_str());
        let claim = match location {
            Some(location) => {
                state_store
                    .claim(location, lineage.zip(planned.report.state_content.as_ref()), exists)
                    .await?
            }
            None => state_store.release_claim().await.map(|()| Claim::Granted)?,
        };
        if let Claim::TakenOver(listed) = &claim {
            stack_api.forget_orphan(listed).await?;
        }
        let Claim::Refused(holder) = claim else {
            return self.follow_state(planned, state_store, has_moved).await;
        };
        let message = driver::of(&self.stack).conflict_with(&holder);
        Ok(Switch::Refused(Problem::new(Reason::StateConflict, message)))
    }

    /// Accepts the state that the plan found as the Stack's, unless the Stack's resources are in another.
    async fn follow_state(
        &mut self,
        planned: &Planned,
        state_store: &mut StateStore,
        has_moved: bool,
    ) -> Result<Switch, Error> {
        let (before, had_state) =
            (state_store.head().backend.clone(), state_store.state_digest().is_some());
        let backend = planned.init.backend.as_ref();
        let is_switched = before.as_ref() != backend;
        let Some(mut found) = planned.state.known.clone() else {
            // There is no state, but Helm may have a release that someone else has installed.
            if planned.report.helm.is_some() && ownership::is_new(&self.record) {
                account::inherited(&mut self.record);
            }
            return Ok(Switch::Done);
        };
        if is_switched {
            state_store.set_backend(backend).await?;
            state_store.sync_copy().await?;
            // The plan was not given the state that Furrow holds.
            if state_store.head().current().is_some() {
                self.record.known.iter_mut().for_each(|known| found = known.clone());
            }
        }
        if let Some(problem) =
            refusal_of_state(&self.stack, &self.record, &found, planned.changes.is_some())
        {
            return Ok(Switch::Refused(problem));
        }
        if is_switched && (had_state || backend.is_none()) {
            return Ok(Switch::PlanAgain);
        }
        if is_inherited(&self.record, &found, has_moved) {
            self.inherit().await?;
        }
        self.know(Some(found), state_store).await.map(|()| Switch::Done)
    }

    fn fail(&mut self, job_result: &JobResult, planned_from: &Resolved, problem: &Problem) {
        let Fingerprint { inputs, credentials, .. } = &planned_from.fingerprint;
        let attempt = Attempt {
            generation: job_result.stack.generation(),
            inputs,
            credentials: Some(credentials),
        };
        if matches!(job_result.work, JobKind::Check(..)) {
            self.status().planned_revision = Some(planned_from.checkout.revision.clone());
            account::planned_ahead(&mut self.record, planned_from.is_provisional);
        }
        account::failed(&mut self.record, &self.stack.spec, &attempt, problem, job_result.at);
        if problem.reason == Reason::Cancelled {
            self.handled_sync();
        }
    }
}

/// Whether a plan counts, given the state that it has found.
enum Switch {
    Done,
    /// The plan was fingerprinted against the wrong state.
    PlanAgain,
    Refused(Problem),
}
