//! The steps of an apply up to its start. A crash after any of them is safe:
//!
//! 1. Plan again if the plan is old, and go on only if its id is the same.
//! 2. Take the lock, in the Run's name.
//! 3. Compare the stored state with the plan's.
//! 4. Claim the Run, which spends its approval, by a guarded write that names the runner.
//! 5. Start.
//!
//! The steps after the start are in `record`.

use furrow_api::{Approval, ApprovalRoute, Phase, Reason, Run, RunStatus, Stack, names};
use furrow_core::{Fingerprint, Log, Problem};
use furrow_runner::protocol::Work;
use furrow_runner::{Connection, Priority};
use furrow_store::{Error, SavedPlan};
use jiff::Timestamp;
use kube::ResourceExt;

use super::follower::Transcript;
use super::order::Parcel;
use super::{Context, ended};
use crate::resolve::Resolved;

impl Context {
    pub(super) async fn apply(
        &mut self,
        resolved: &Resolved,
        run: Run,
        route: ApprovalRoute,
    ) -> Result<(), Problem> {
        let loan = self.borrow_runner(Priority::Apply).await?;
        let (connection, name) = (loan.connection(), run.name_any());
        let mut transcript = self.transcript_of(&run).await?;
        let Some(bundle) = self.fresh_bundle(connection, resolved, &run, &mut transcript).await?
        else {
            return self
                .supersede(
                    &run,
                    "Planned again before applying, and the plan was no longer the same",
                )
                .await;
        };
        let approval = self.approval(resolved, &run, route).await;
        self.shelf.lock(&name).await?;
        let (run, (order, blobs)) =
            match self.claim(connection, resolved, run, approval, &bundle).await {
                Ok(Some(claimed)) => claimed,
                unclaimed => {
                    // The claim may have been written after all. Then the runner must be there to say
                    // that it never started.
                    self.flow.parts.pool.give_back(loan).await;
                    self.shelf.unlock(&name).await?;
                    return unclaimed.map(drop);
                }
            };
        self.flow.wake(self.stack.key());
        transcript.log.push(run.message());
        transcript.flush().await;
        // Whether a start that failed took effect is for the runner to say.
        let refusal = connection.start(&order, &blobs).await.err();
        if self.see_out(connection, run, transcript, refusal).await? {
            self.flow.parts.pool.give_back(loan).await;
        }
        Ok(())
    }

    pub(super) async fn transcript_of(&self, run: &Run) -> Result<Transcript, Problem> {
        let name = names::log(&run.name_any());
        let log = self.flow.parts.ledger.log(&self.stack, &name).await?;
        let mut log = log.unwrap_or_else(|| Log::new(Timestamp::now()));
        log.complete = false;
        Ok(Transcript::new(self, Some(name), log))
    }

    /// The Run's saved plan. An old one may hold expired tokens, so it is made again in its own
    /// folder. `None` if it is gone, or comes out otherwise.
    async fn fresh_bundle(
        &mut self,
        connection: &Connection,
        resolved: &Resolved,
        run: &Run,
        transcript: &mut Transcript,
    ) -> Result<Option<Vec<u8>>, Problem> {
        let plan = &run.spec.plan;
        let Some(saved) = self.shelf.head().plan.clone().filter(|saved| saved.id == plan.id) else {
            return Ok(None);
        };
        let bundle = match self.shelf.get(&saved.bundle).await {
            Err(Error::Damaged(_)) => return Ok(None),
            bundle => bundle?,
        };
        let (age, now) = (self.stack.spec.max_plan_age, Timestamp::now());
        if now.duration_since(saved.at).unsigned_abs() <= age.duration() {
            return Ok(Some(bundle));
        }
        transcript.log.push(&format!("The plan is over {age} old, so it is made again"));
        let planned = self.plan(connection, resolved, Some(&bundle), transcript).await;
        transcript.flush().await;
        let Some(changes) = planned??.changes else { return Ok(None) };
        let id = resolved.fingerprint.plan_id(
            &self.shelf.head().key,
            &changes.content,
            &run.spec.subject.uid,
            plan.applies_before,
        );
        if id != plan.id {
            return Ok(None);
        }
        let saved = SavedPlan { bundle: self.shelf.put(&changes.bundle).await?, at: now, ..saved };
        self.shelf.set(|head| head.plan = Some(saved.clone())).await?;
        Ok(Some(changes.bundle))
    }

    async fn supersede(&self, run: &Run, why: &str) -> Result<(), Problem> {
        let run = ended(run, Phase::Superseded, &Problem::new(Reason::Superseded, why));
        match self.flow.parts.ledger.write_run(&run).await {
            Ok(_) | Err(Error::Conflict) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    async fn approval(&self, resolved: &Resolved, run: &Run, via: ApprovalRoute) -> Approval {
        let (by, commit) = match via {
            ApprovalRoute::Run => {
                (run.spec.decision.as_ref().map(|decision| decision.by.clone()), None)
            }
            ApprovalRoute::Policy => (Some(format!("{:?}", self.stack.spec.approval)), None),
            ApprovalRoute::Spec => {
                let (key, id) = (self.stack.key(), run.spec.plan.id.as_str());
                match self.flow.parts.sources.commit_adding(&key, &resolved.checkout, id).await {
                    Some(commit) => (Some(commit.author), Some(commit.id)),
                    None => (manager_of_approval(&self.stack), None),
                }
            }
        };
        Approval { via, by: by.unwrap_or_else(|| "spec.approvePlan".into()), commit }
    }

    /// With the lock held, checks the live Stack and state, and claims the Run. `None` if something
    /// has changed since the decision, which the next pass then takes anew.
    async fn claim(
        &mut self,
        connection: &Connection,
        resolved: &Resolved,
        mut run: Run,
        approval: Approval,
        bundle: &[u8],
    ) -> Result<Option<(Run, Parcel)>, Problem> {
        let (parts, plan) = (&self.flow.parts, &run.spec.plan);
        self.shelf = parts.store.open(&self.stack.key(), &self.stack.spec.workspace).await?;
        self.shelf.reconcile().await?;
        let parcel = self.order(run.name_any(), Work::Apply, resolved, Some(bundle)).await?;
        let live = self.stop.or(async { Ok(parts.ledger.stack(&self.stack.key()).await?) }).await?;
        let same = |live: &Stack| {
            live.uid() == self.stack.uid()
                && live.generation() == self.stack.generation()
                && !live.is_suspended(Timestamp::now())
        };
        let state = Fingerprint::of_state(&self.shelf.head().key, self.shelf.state_digest());
        if state != plan.state || !live.as_ref().is_some_and(same) {
            return Ok(None);
        }
        // The state is about to be written by these versions.
        let toolchain = self.shelf.head().plan.as_ref().map(|saved| saved.toolchain.clone());
        self.shelf.set(|head| head.toolchain = toolchain.clone().or(head.toolchain.take())).await?;
        run.status = Some(RunStatus {
            phase: Phase::Applying,
            message: format!("Applying plan {}, {}", plan.id, approval),
            approval: Some(approval),
            runner: Some(connection.runner.clone()),
            started_at: Some(Timestamp::now()),
            ..RunStatus::default()
        });
        match parts.ledger.write_run(&run).await {
            Err(Error::Conflict) => Ok(None),
            claimed => Ok(Some((claimed?, parcel))),
        }
    }
}

/// The field manager that set `spec.approvePlan`, such as `kustomize-controller`.
fn manager_of_approval(stack: &Stack) -> Option<String> {
    let entry = stack.managed_fields().iter().rev().find(|entry| {
        entry
            .fields_v1
            .as_ref()
            .is_some_and(|fields| fields.0["f:spec"].get("f:approvePlan").is_some())
    });
    entry?.manager.clone()
}
