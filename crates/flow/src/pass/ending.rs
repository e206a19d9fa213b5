//! Taking in what a job came to. A pass that fails takes in the same ending again.

use std::time::Duration;

use furrow_api::{Action, Check, Finding, Phase, Reason};
use furrow_core::account::{self, Attempt};
use furrow_core::{Fingerprint, Problem};
use furrow_store::{SavedPlan, Shelf};
use jiff::Timestamp;
use kube::ResourceExt;

use super::{Pass, Resolution};
use crate::Error;
use crate::job::{Changes, Ending, Planned, Work};
use crate::resolve::Resolved;

/// The pause before a claimed Run is followed again after the store or the API failed.
const FOLLOW_AGAIN: Duration = Duration::from_secs(2);

impl Pass<'_> {
    /// Returns a time if this pass should go no further, and another begin then.
    pub(super) async fn absorb(
        &mut self,
        ending: &Ending,
        now: &Resolution,
        shelf: &mut Shelf,
    ) -> Result<Option<Timestamp>, Error> {
        if let (Err(problem), Some(_)) = (&ending.result, self.claimed()) {
            tracing::warn!(stack = %self.stack.key(), %problem, "an apply will be followed again");
            return Ok(self.now.checked_add(FOLLOW_AGAIN).ok());
        }
        let (Work::Check(then, _) | Work::Apply(then, ..)) = &ending.work else { return Ok(None) };
        if ending.stack.uid() != self.stack.uid() {
            return Ok(None);
        }
        let is_current = |now: &Fingerprint| {
            now.inputs == then.fingerprint.inputs && now.state == then.fingerprint.state
        };
        match &ending.result {
            Ok(None) => {}
            Err(problem) if problem.reason == Reason::Superseded => return Ok(None),
            Err(problem) => self.fail(ending, then, problem),
            Ok(Some(_)) if !now.as_ref().is_ok_and(|now| is_current(&now.fingerprint)) => {
                return Ok(None);
            }
            Ok(Some(planned)) => match self.follow_backend(planned, shelf).await? {
                Switch::Refused(problem) => self.fail(ending, then, &problem),
                Switch::PlanAgain => return Ok(Some(self.now)),
                Switch::Done => self.take_plan(ending, then, planned, shelf).await?,
            },
        }
        if ending.stack.sync_request() == self.stack.sync_request() {
            self.handled_sync();
        }
        Ok(None)
    }

    /// Two Stacks on one state would each destroy what the other made, so the second is refused.
    async fn follow_backend(&self, planned: &Planned, shelf: &mut Shelf) -> Result<Switch, Error> {
        let ledger = &self.flow.parts.ledger;
        let exists = |key| async move { Ok(ledger.stack(&key).await?.is_some()) };
        let holder = match &planned.location {
            Some(location) => shelf.claim(location, exists).await?,
            None => shelf.set(|head| head.location = None).await.map(|()| None)?,
        };
        let Some(holder) = holder else { return switch_backend(planned, shelf).await };
        let message = format!(
            "The module's backend points at the same state as that of the Stack {holder}. Give it another key or workspace"
        );
        Ok(Switch::Refused(Problem::new(Reason::StateConflict, message)))
    }

    fn fail(&mut self, ending: &Ending, then: &Resolved, problem: &Problem) {
        let Fingerprint { inputs, credentials, .. } = &then.fingerprint;
        let attempt = Attempt {
            generation: ending.stack.generation(),
            inputs,
            credentials: Some(credentials),
        };
        account::failed(&mut self.record, &self.stack.spec, &attempt, problem, ending.at);
        if problem.reason == Reason::Cancelled {
            self.handled_sync();
        }
    }

    async fn take_plan(
        &mut self,
        ending: &Ending,
        then: &Resolved,
        planned: &Planned,
        shelf: &mut Shelf,
    ) -> Result<(), Error> {
        let clean = planned.changes.is_none() && then.action == Action::Apply;
        if clean || !planned.outputs.0.is_empty() {
            shelf.set_outputs(&planned.outputs).await?;
        }
        shelf.set(|head| head.resources = planned.resources.unwrap_or(head.resources)).await?;
        // The versions of an operation's plan count only once it is applied, or has nothing to apply.
        if then.inputs.operation.as_ref().is_none_or(|operation| operation.upgrade && clean) {
            shelf.set(|head| head.toolchain = Some(planned.toolchain.clone())).await?;
        }
        let finding = match &planned.changes {
            Some(changes) => self.take_changes(ending, then, (planned, changes), shelf).await?,
            None => {
                self.close(Phase::Superseded, "A new plan had no changes", shelf).await?;
                Finding::Clean
            }
        };
        let Fingerprint { inputs, credentials, state } = then.fingerprint.clone();
        let check = Check {
            at: ending.at,
            generation: ending.stack.generation(),
            inputs,
            credentials,
            state,
            finding,
        };
        account::checked(&mut self.record, then.action, check);
        Ok(())
    }

    async fn take_changes(
        &mut self,
        ending: &Ending,
        then: &Resolved,
        plan: (&Planned, &Changes),
        shelf: &mut Shelf,
    ) -> Result<Finding, Error> {
        let (changes, uid) = (plan.1, self.stack.uid().unwrap_or_default());
        let id = then.fingerprint.plan_id(
            &shelf.head().key,
            &changes.content,
            &uid,
            self.record.applies,
        );
        let finding =
            account::finding(&self.stack.spec, account::is_drift(&self.record, &then.fingerprint));
        let phase = if finding == Finding::Offered { Phase::Waiting } else { Phase::Reported };
        let known =
            self.runs.last().is_some_and(|run| run.spec.plan.id == id && run.phase() == phase);
        if !known {
            self.close(Phase::Superseded, "A new plan had other changes", shelf).await?;
        }
        if finding == Finding::Offered {
            let saved = SavedPlan {
                id: id.clone(),
                bundle: shelf.put(&changes.bundle).await?,
                toolchain: plan.0.toolchain.clone(),
                at: ending.at,
            };
            shelf.set(|head| head.plan = Some(saved.clone())).await?;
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

/// Follows the module to the backend that the plan found, unless the resources were left behind.
async fn switch_backend(planned: &Planned, shelf: &mut Shelf) -> Result<Switch, Error> {
    let (before, had_state) = (shelf.head().backend.clone(), shelf.state_digest().is_some());
    if before == planned.backend {
        return Ok(Switch::Done);
    }
    let expected =
        shelf.head().current().map_or(shelf.head().resources, |version| version.resources as u64);
    shelf.set(|head| head.backend.clone_from(&planned.backend)).await?;
    shelf.reconcile().await?;
    let found = match planned.backend {
        Some(_) => planned.resources,
        None => Some(shelf.head().current().map_or(0, |version| version.resources as u64)),
    };
    // A module that always had this backend may merely share its name with a state beside it.
    let ours = before.is_some()
        || shelf.head().resources > 0
        || shelf.head().versions.iter().any(|version| version.run.is_some());
    if ours && expected > 0 && found == Some(0) {
        shelf.set(|head| head.backend.clone_from(&before)).await?;
        let place = |backend: &Option<String>| {
            backend.as_ref().map_or("Furrow".into(), |kind| format!("the {kind} backend"))
        };
        let message = format!(
            "The module now keeps its state in {}, which has none of the {expected} resources that {} has. \
             Move the state with the engine's `init -migrate-state`, or undo the change",
            place(&planned.backend),
            place(&before)
        );
        return Ok(Switch::Refused(Problem::new(Reason::StateConflict, message)));
    }
    Ok(if had_state || planned.backend.is_none() { Switch::PlanAgain } else { Switch::Done })
}
