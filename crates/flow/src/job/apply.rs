//! The steps of an apply up to its start. A crash after any of them is safe:
//!
//! 1. Plan again if the plan is old, and go on only if its id is the same.
//! 2. Take the lock, in the Run's name.
//! 3. Compare the stored state with the plan's.
//! 4. Claim the Run, which spends its approval, by a guarded write that names the runner.
//! 5. Note the Run in the store, and start.
//!
//! The steps after the start are in `record`.

use furrow_api::{Action, Approval, ApprovalRoute, Phase, Reason, Run, RunStatus, Stack, names};
use furrow_core::{Fingerprint, Log, Problem, preview, repairs};
use furrow_runner::protocol::Work;
use furrow_runner::{Connection, Loan, Priority};
use furrow_store::{Error, Head, SavedPlan};
use jiff::Timestamp;
use kube::ResourceExt;

use super::order::Parcel;
use super::transcript::Transcript;
use super::{Context, ended};
use crate::resolve::Resolved;
use crate::{applied, tree};

impl Context {
    pub(super) async fn apply(
        &mut self,
        resolved: &Resolved,
        run: Run,
        route: ApprovalRoute,
    ) -> Result<(), Problem> {
        let loan = self.borrow_runner(resolved, Priority::Apply).await?;
        let connection = loan.connection();
        let mut transcript = self.transcript_of(&run).await?;
        let (parts, plan) = (&self.flow.parts, &run.spec.plan);
        let Some(planned) =
            tree::as_planned(parts, &self.stack, resolved, plan, &self.shelf).await?
        else {
            return self
                .supersede(&run, "Its saved plan, or the files that it was planned in, are gone")
                .await;
        };
        let Some(bundle) = self.fresh_bundle(connection, &planned, &run, &mut transcript).await?
        else {
            return self
                .supersede(
                    &run,
                    "Planned again before applying, and the plan was no longer the same",
                )
                .await;
        };
        let Some(approval) = self.approval(resolved, &run, route).await? else { return Ok(()) };
        self.start(loan, &planned, (run, approval), Some(&bundle), transcript).await
    }

    /// A shell is an apply with no plan, whose approval is the right to ask for it.
    pub(super) async fn shell(
        &mut self,
        resolved: &Resolved,
        run: Run,
        by: String,
    ) -> Result<(), Problem> {
        if resolved.profile.spec.cluster.is_some() {
            let message = "Its runners are in another cluster, which your kubeconfig does not lead to. Use furrow state, or a RunnerProfile in this cluster";
            return Err(Problem::new(Reason::InvalidSpec, message));
        }
        let (loan, transcript) =
            (self.borrow_runner(resolved, Priority::Apply).await?, self.transcript_of(&run).await?);
        let approval = Approval { via: ApprovalRoute::Run, by, commit: None };
        self.start(loan, resolved, (run.clone(), approval), None, transcript).await?;
        // If the shell never opened, its Run says why.
        let runs = self.flow.parts.ledger.runs(&self.stack).await?;
        let failed = runs
            .iter()
            .find(|live| live.name_any() == run.name_any() && live.phase() == Phase::Failed);
        failed.map_or(Ok(()), |failed| Err(Problem::new(Reason::RunnerFailed, failed.message())))
    }

    async fn start(
        &mut self,
        loan: Loan,
        resolved: &Resolved,
        (run, approval): (Run, Approval),
        bundle: Option<&[u8]>,
        mut transcript: Transcript,
    ) -> Result<(), Problem> {
        let (connection, name) = (loan.connection().clone(), run.name_any());
        let claimed = match self.shelf.lock(&name).await {
            Ok(()) => self.claim(&connection, resolved, run, approval, bundle).await,
            Err(error) => Err(error.into()),
        };
        let (run, (order, blobs)) = match claimed {
            Ok(Some(claimed)) => claimed,
            unclaimed => {
                // The claim may have been written after all, by this controller or by another.
                // Then the lock is its own, and the runner must be there to say that it never started.
                let (pool, live) = (&self.flow.parts.pool, self.live(&name).await);
                if matches!(live, Ok(None)) {
                    self.shelf.unlock(&name).await?;
                    pool.launcher.release(&connection.runner, &name).await?;
                }
                pool.give_back(loan);
                live?;
                return unclaimed.map(drop);
            }
        };
        self.flow.wake(self.stack.key());
        self.shelf.begin(&run).await?;
        transcript.log.push(run.message());
        transcript.post();
        let started = async {
            // A controller that lost the claim may have freed it just before that was written.
            self.shelf.lock(&name).await?;
            self.keep_what_applies(resolved, &run).await?;
            self.store_leases(resolved).await?;
            connection.start(&order, &blobs).await
        };
        // Whether a start that failed took effect is for the runner to say.
        let refusal = started.await.err();
        self.see_out(loan, run, transcript, refusal).await
    }

    /// The resources are about to be changed by this source, these inputs and these versions.
    async fn keep_what_applies(&mut self, resolved: &Resolved, run: &Run) -> Result<(), Problem> {
        let Some(saved) =
            self.shelf.head().plan.clone().filter(|saved| saved.id == run.spec.plan.id)
        else {
            return Ok(());
        };
        let now = self.flow.now();
        let adopt = |head: &mut Head| {
            head.toolchain.clone_from(&saved.toolchain);
            head.applied_toolchain.clone_from(&saved.toolchain);
            repairs::count(&mut head.repairs, &saved.repairs, now);
        };
        self.shelf.set(adopt).await?;
        if run.spec.plan.action == Action::Apply {
            applied::keep(&mut self.shelf, resolved, Some(saved.bundle)).await?;
        }
        Ok(())
    }

    pub(super) async fn transcript_of(&self, run: &Run) -> Result<Transcript, Problem> {
        let name = names::log(&run.name_any());
        let log = self.flow.parts.ledger.log(&self.stack, &name).await?;
        let mut log = log.unwrap_or_else(|| Log::new(self.flow.now()));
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
        let (age, now) = (self.stack.spec.max_plan_age, self.flow.now());
        let why = if !resolved.inputs.leased.is_empty() {
            "The plan's credentials from Vault have been revoked".into()
        } else if saved.at == Timestamp::UNIX_EPOCH {
            "The plan's credentials may have changed".into()
        } else if now.duration_since(saved.at).unsigned_abs() > age.duration() {
            format!("The plan is over {age} old")
        } else {
            return Ok(Some(bundle));
        };
        transcript.log.push(&format!("{why}, so it is made again"));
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
        let creations = self.shelf.put_some(changes.creations.as_deref()).await?;
        let saved = SavedPlan {
            creations,
            bundle: self.shelf.put(&changes.bundle).await?,
            at: now,
            ..saved
        };
        self.shelf.set(|head| head.plan = Some(saved.clone())).await?;
        Ok(Some(changes.bundle))
    }

    async fn supersede(&self, run: &Run, why: &str) -> Result<(), Problem> {
        let run =
            ended(run, Phase::Superseded, &Problem::new(Reason::Superseded, why), self.flow.now());
        match self.flow.parts.ledger.write_run(&run).await {
            Ok(_) | Err(Error::Conflict) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    /// `None` if it has been withdrawn since the decision.
    async fn approval(
        &mut self,
        resolved: &Resolved,
        run: &Run,
        via: ApprovalRoute,
    ) -> Result<Option<Approval>, Problem> {
        let (by, commit) = match via {
            ApprovalRoute::Merge => {
                self.shelf.refresh().await?;
                return Ok(preview::approval(&self.shelf.previews().await?, &run.spec.plan.id));
            }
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
        Ok(Some(Approval { via, by: by.unwrap_or_else(|| "spec.approvePlan".into()), commit }))
    }

    /// With the lock held, checks the live Stack and state, and claims the Run. `None` if something
    /// has changed since the decision, which the next pass then takes anew.
    async fn claim(
        &mut self,
        connection: &Connection,
        resolved: &Resolved,
        mut run: Run,
        approval: Approval,
        bundle: Option<&[u8]>,
    ) -> Result<Option<(Run, Parcel)>, Problem> {
        let flow = self.flow.clone();
        let (parts, plan) = (&flow.parts, &run.spec.plan);
        self.shelf = parts.store.open(&self.stack.state_key(), &self.stack.spec.workspace).await?;
        self.shelf.reconcile().await?;
        let (work, message) = match plan.action {
            Action::Shell => (Work::Shell, format!("A shell is open for {}", approval.by)),
            _ => (
                Work::Apply,
                format!("Applying plan {}, {approval}{}", plan.id, run.override_words()),
            ),
        };
        let parcel = self.order(run.name_any(), work, resolved, bundle, Default::default()).await?;
        let live = self.stop.or(async { Ok(parts.ledger.stack(&self.stack.key()).await?) }).await?;
        let same = |live: &Stack| {
            live.uid() == self.stack.uid()
                && live.generation() == self.stack.generation()
                && (work == Work::Shell || !live.is_suspended(self.flow.now()))
        };
        let state = Fingerprint::of_state(&self.shelf.head().key, self.shelf.state_digest());
        let head = self.shelf.head();
        let busy = head.applying.is_some() || (head.incident.is_some() && work == Work::Apply);
        let Some(live) = live.filter(|live| !busy && state == plan.state && same(live)) else {
            return Ok(None);
        };
        // A rule may have come, or a window closed, while it waited for its runner.
        if work == Work::Apply {
            let guards = parts.values.governance(&live).await?;
            if guards.trial(&live).digest() != plan.rules
                || guards.closure(&run, self.flow.now()).is_some()
            {
                return Ok(None);
            }
        }
        parts.pool.launcher.protect(&connection.runner, &self.stack, &run.name_any()).await?;
        run.status = Some(RunStatus {
            phase: Phase::Applying,
            message,
            approval: Some(approval),
            runner: Some(connection.runner.clone()),
            started_at: Some(self.flow.now()),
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
