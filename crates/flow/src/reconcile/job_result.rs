//! Taking in what a job came to. A reconcile that fails takes in the same result again.

use std::sync::Arc;
use std::time::Duration;

use furrow_api::{Action, Check, Finding, Phase, Reason, Ruling};
use furrow_core::reconcile::account::{self, Attempt};
use furrow_core::reconcile::{continuity, ownership, repairs, takeover};
use furrow_core::recovery::state_operation::StateOperation;
use furrow_core::{Fingerprint, Problem};
use furrow_source::Snapshot;
use furrow_store::{Claim, Head, SavedPlan, StateStore};
use jiff::Timestamp;
use kube::ResourceExt;

use super::{Reconcile, Resolution};
use crate::inputs::resolve::Resolved;
use crate::inputs::{applied, tree};
use crate::job::{Changes, JobResult, Planned, Work};
use crate::{Error, OperationRequest};

/// The pause before a claimed Run is followed again after the store or the API failed.
const FOLLOW_AGAIN: Duration = Duration::from_secs(2);

impl Reconcile<'_> {
    /// Returns a time if this reconcile should go no further, and another begin then.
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
        let then = match (&job_result.work, &job_result.result) {
            (Work::Check(then, _) | Work::Apply(then, ..), _) => then,
            // The store did not take its result, so it would start again at once.
            (Work::Examine(_), Err(_)) => return Ok(self.now.checked_add(FOLLOW_AGAIN).ok()),
            (Work::StateOperation(_, OperationRequest { state_operation, .. }), Ok(_))
                if matches!(
                    state_operation,
                    StateOperation::Push { .. } | StateOperation::Unlock { id: Some(_) }
                ) =>
            {
                let known = self
                    .record
                    .known
                    .clone()
                    .filter(|_| !matches!(state_operation, StateOperation::Push { .. }));
                self.start_afresh();
                return self.know(known, state_store).await.map(|()| None);
            }
            (Work::Follow(_), _) => {
                // Its Run may be gone, and then nothing else says that the state has changed.
                self.record.check = None;
                return Ok(None);
            }
            _ => return Ok(None),
        };
        if job_result.stack.uid() != self.stack.uid() {
            return Ok(None);
        }
        let then = self.with_observed_reads(then, job_result.observed.as_ref());
        let is_current = |now: &Fingerprint| {
            now.inputs == then.fingerprint.inputs && now.state == then.fingerprint.state
        };
        match &job_result.result {
            Ok(None) => {}
            Err(problem) if problem.reason == Reason::Superseded => return Ok(None),
            Err(problem) => self.fail(job_result, then, problem),
            Ok(Some(_)) if !now.as_ref().is_ok_and(|now| is_current(&now.fingerprint)) => {
                return Ok(None);
            }
            Ok(Some(planned)) => match self.follow_backend(planned, state_store).await? {
                Switch::Refused(problem) => self.fail(job_result, then, &problem),
                Switch::PlanAgain => return Ok(Some(self.now)),
                Switch::Done => self.take_plan(job_result, then, planned, state_store).await?,
            },
        }
        if job_result.stack.sync_request() == self.stack.sync_request() {
            self.handled_sync();
        }
        Ok(None)
    }

    /// What a plan counts as made from. Learning what it reads changes no input, so what was drift stays drift.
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
        if account::is_drift(&self.record, &started.plain) {
            self.record.settled = Some(observed.plain.inputs.clone());
        }
        observed
    }

    /// Two Stacks on one state would each destroy what the other made, so the second is refused.
    async fn follow_backend(
        &mut self,
        planned: &Planned,
        state_store: &mut StateStore,
    ) -> Result<Switch, Error> {
        let stack_api = &self.flow.parts.stack_api;
        let exists = |key| async move { Ok(stack_api.stack(&key).await?.is_some()) };
        let has_moved = state_store
            .head()
            .location
            .as_ref()
            .is_some_and(|old| Some(old) != planned.location.as_ref());
        if has_moved
            && planned.helm.is_none()
            && let Some(problem) = continuity::other_cluster(&self.stack, &self.record)
        {
            return Ok(Switch::Refused(problem));
        }
        let lineage = planned.found.as_ref().map(|found| found.lineage.as_str());
        let claim = match &planned.location {
            Some(location) => {
                state_store
                    .claim(location, lineage.zip(planned.state_content.as_ref()), exists)
                    .await?
            }
            None => state_store.set(|head| head.location = None).await.map(|()| Claim::Granted)?,
        };
        if let Claim::TakenOver(listed) = &claim {
            stack_api.forget_orphan(listed).await?;
        }
        let Claim::Refused(holder) = claim else {
            return self.follow_state(planned, state_store, has_moved).await;
        };
        let message = match self.stack.helm_key() {
            Some(key) => format!(
                "Helm's release {key} is that of {holder}. Delete that one with onDelete: Keep, or use another releaseName"
            ),
            None => format!(
                "The module's backend points at the same state as that of the Stack {holder}. Give it another key or workspace"
            ),
        };
        Ok(Switch::Refused(Problem::new(Reason::StateConflict, message)))
    }

    /// Follows the module to the state that the plan found, unless the resources were left behind.
    async fn follow_state(
        &mut self,
        planned: &Planned,
        state_store: &mut StateStore,
        has_moved: bool,
    ) -> Result<Switch, Error> {
        let (before, had_state) =
            (state_store.head().backend.clone(), state_store.state_digest().is_some());
        let Some(mut found) = planned.found.clone() else {
            self.record.inherited |= planned.helm.is_some() && ownership::is_new(&self.record);
            return Ok(Switch::Done);
        };
        if before != planned.backend {
            state_store.set(|head| head.backend.clone_from(&planned.backend)).await?;
            state_store.sync_copy().await?;
            // The plan was not given the state that Furrow holds.
            if state_store.head().current().is_some() {
                self.record.known.iter_mut().for_each(|known| found = known.clone());
            }
        }
        let breach =
            |known| continuity::breach(&self.stack, known, &found, planned.changes.is_some());
        let missing = || takeover::missing_state(&self.stack, &self.record, &found);
        if let Some(problem) = self.record.known.as_ref().and_then(breach).or_else(missing) {
            return Ok(Switch::Refused(problem));
        }
        if before != planned.backend && (had_state || planned.backend.is_none()) {
            return Ok(Switch::PlanAgain);
        }
        let is_another = has_moved
            && self.record.known.as_ref().is_some_and(|known| known.lineage != found.lineage);
        if found.resources > 0 && (is_another || ownership::is_new(&self.record)) {
            self.inherit().await?;
        }
        self.know(Some(found), state_store).await.map(|()| Switch::Done)
    }

    fn fail(&mut self, job_result: &JobResult, then: &Resolved, problem: &Problem) {
        let Fingerprint { inputs, credentials, .. } = &then.fingerprint;
        let attempt = Attempt {
            generation: job_result.stack.generation(),
            inputs,
            credentials: Some(credentials),
        };
        if matches!(job_result.work, Work::Check(..)) {
            self.status().planned_revision = Some(then.checkout.revision.clone());
            self.record.provisional = then.is_provisional;
        }
        account::failed(&mut self.record, &self.stack.spec, &attempt, problem, job_result.at);
        if problem.reason == Reason::Cancelled {
            self.handled_sync();
        }
    }

    async fn take_plan(
        &mut self,
        job_result: &JobResult,
        then: &Resolved,
        planned: &Planned,
        state_store: &mut StateStore,
    ) -> Result<(), Error> {
        let clean =
            planned.changes.is_none() && then.action == Action::Apply && !then.is_provisional;
        self.record.provisional = then.is_provisional;
        if planned.changes.as_ref().is_some_and(|changes| changes.only_drift)
            && !then.is_provisional
        {
            self.record.settled = Some(then.plain.inputs.clone());
        }
        if then.action == Action::Apply
            && then.inputs.operation.as_ref().is_none_or(|one| one.revision.is_none())
        {
            // New code is a change, although no input shows it.
            if planned.changes.is_some()
                && state_store.head().has_other_modules(planned.remote_modules.as_ref())
            {
                self.record.settled.take_if(|settled| *settled == then.fingerprint.inputs);
            }
            // An upgrade's modules stay only if it is applied, so the plan after it tells which they are.
            let is_undecided =
                !clean && then.inputs.operation.as_ref().is_some_and(|one| one.upgrade);
            let modules = planned.remote_modules.clone().filter(|_| !is_undecided);
            state_store.set(|head| head.remote_modules.clone_from(&modules)).await?;
        }
        if clean && then.inputs.operation.is_none() {
            state_store.set_unsettled(&planned.unsettled).await?;
            self.record.inherited &= !self.stack.spec.targets.is_empty();
        }
        let repaired = planned.changes.iter().flat_map(|changes| &changes.repairs);
        let differing = Vec::from_iter(planned.left.iter().chain(repaired).cloned());
        state_store
            .set(|head| repairs::expire(&mut head.repairs, &differing, job_result.at))
            .await?;
        self.status().planned_revision = Some(then.checkout.revision.clone());
        self.status().helm.clone_from(&planned.helm);
        self.status().inventory.clone_from(&planned.inventory);
        if (clean && self.stack.spec.release.is_none()) || !planned.outputs.0.is_empty() {
            // What a plan with changes will do makes no output secret, or public, before it is applied.
            let (mut outputs, stored) =
                (planned.outputs.clone(), state_store.outputs_as_stored().await.ok().flatten());
            stored.iter().filter(|_| !clean).for_each(|stored| outputs.keep_judgements(stored));
            state_store.set_outputs(&outputs).await?;
        }
        if clean
            && then.inputs.operation.is_none()
            && let Err(problem) = applied::keep(state_store, then, None).await
        {
            tracing::warn!(stack = %self.stack.key(), %problem, "a destroy would need the source");
        }
        // The versions of an operation's plan count only once it is applied, or has nothing to apply.
        let has_versions =
            then.inputs.operation.as_ref().is_none_or(|operation| operation.upgrade && clean);
        let is_destroyed = planned.changes.is_none()
            && !then.is_provisional
            && then.action == Action::Destroy
            && self.stack.spec.targets.is_empty();
        let secret_paths = match &planned.secret_paths {
            Some(paths) => Some(state_store.put_secret_paths(paths).await?),
            None => None,
        };
        let adopt = |head: &mut Head| {
            secret_paths.iter().for_each(|paths| paths.put_in(head));
            if is_destroyed {
                (head.applied, head.secrets) = (None, None);
            }
            if has_versions {
                let earlier = std::mem::replace(&mut head.toolchain, planned.toolchain.clone());
                head.applied_toolchain = match clean {
                    true => planned.toolchain.clone(),
                    false => head.applied_toolchain.take().or(earlier),
                };
            }
        };
        state_store.set(adopt).await?;
        state_store.forget_secrets(&planned.forgotten).await?;
        let finding = match &planned.changes {
            Some(changes) => {
                self.take_changes(job_result, then, (planned, changes), state_store).await?
            }
            None => {
                self.close(Phase::Superseded, "A new plan had no changes", state_store).await?;
                Finding::Clean
            }
        };
        let Fingerprint { inputs, credentials, state } = then.fingerprint.clone();
        let check = Check {
            at: job_result.at,
            generation: job_result.stack.generation(),
            inputs,
            credentials,
            state,
            finding,
            rules: planned.changes.as_ref().and_then(|changes| changes.rules.clone()),
            unhealthy: planned.unhealthy.clone(),
            unsettled: !(planned.unsettled.is_empty() && planned.left.is_empty()),
            warnings: planned.warnings.clone(),
        };
        account::checked(&mut self.record, then.action, check);
        self.record.destroyed &= self.stack.spec.targets.is_empty() || self.stack.is_deleting();
        Ok(())
    }

    async fn take_changes(
        &mut self,
        job_result: &JobResult,
        then: &Resolved,
        plan: (&Planned, &Changes),
        state_store: &mut StateStore,
    ) -> Result<Finding, Error> {
        let (changes, uid) = (plan.1, self.stack.uid().unwrap_or_default());
        let id = then.fingerprint.plan_id(
            &state_store.head().key,
            &changes.content,
            &uid,
            self.record.applies,
        );
        let is_drift = account::is_drift(&self.record, &then.fingerprint);
        let finding = match account::finding(&self.stack.spec, is_drift) {
            // No route can approve a report, and its plan is not even kept.
            Finding::Offered if Ruling::denial(&changes.diff.verdicts).is_some() => {
                Finding::Reported
            }
            finding => finding,
        };
        let phase = if finding == Finding::Offered { Phase::Waiting } else { Phase::Reported };
        let mut known = self.runs.last().is_some_and(|run| {
            (&run.spec.plan.id, &run.spec.plan.rules, run.phase()) == (&id, &changes.rules, phase)
        });
        let waiting = self.active().filter(|_| known).zip(state_store.head().plan.as_ref());
        let is_of_other_files = self.stack.spec.release.is_none()
            && waiting
                .is_some_and(|(run, saved)| !tree::is_same(saved, &run.spec.plan, &then.checkout));
        if is_of_other_files {
            // A Run names one revision, and applies that. A sync asks for the newest.
            let is_decided = self.active().is_some_and(|run| run.spec.decision.is_some());
            known = is_decided || job_result.stack.sync_request().is_none();
        }
        if !known {
            let why = if is_of_other_files {
                "A sync planned a newer revision"
            } else {
                "A new plan had other changes"
            };
            self.close(Phase::Superseded, why, state_store).await?;
        }
        if known && is_of_other_files {
            state_store
                .set(|head| head.plan.iter_mut().for_each(|saved| saved.at = Timestamp::UNIX_EPOCH))
                .await?;
        } else if finding == Finding::Offered {
            let (bundle, creations, tree) = tokio::join!(
                state_store.put(&changes.bundle),
                state_store.put_some(changes.creations.as_deref()),
                tree::keep(&self.flow.parts, &self.stack, &then.checkout, state_store),
            );
            let saved = SavedPlan {
                id: id.clone(),
                bundle: bundle?,
                creations: creations?,
                tree: tree?,
                toolchain: plan.0.toolchain.clone(),
                essence: Some(then.inputs.essence(&self.stack.spec, then.action, &changes.content)),
                repairs: changes.repairs.clone(),
                at: job_result.at,
            };
            state_store.set(|head| head.plan = Some(saved.clone())).await?;
        }
        if let Some((to, json)) = self.stack.spec.plan_secret.as_ref().zip(changes.json.as_ref())
            && let Err(error) =
                self.flow.parts.stack_api.write_plan(&self.stack, to, &id, json).await
        {
            let news = format!("The Secret {} does not have plan {id}: {error}", to.name);
            self.news.push((Reason::OutputsFailed, news));
        }
        if !known && finding != Finding::Ignored {
            self.open(id, finding, then, plan).await?;
        }
        Ok(finding)
    }
}

enum Switch {
    Done,
    /// The plan was fingerprinted against the wrong state.
    PlanAgain,
    Refused(Problem),
}
