//! Storing how an apply ended, with all that it leaves to settle, in one write.

use furrow_api::{Action, ApplyProgress, Reason, Run, names};
use furrow_core::recovery::doubt::{Doubt, Effect, End, Transcript};
use furrow_core::recovery::progress::Steps;
use furrow_core::{Incident, Outputs, Problem, Rescue, State};
use furrow_runner::Connection;
use furrow_runner::protocol::Finished;
use furrow_store::{ApplyOutcome, Conclusion, Error};
use kube::ResourceExt;

use super::Context;
use super::journal::{Backlog, Confirmer};
use super::results::{download, download_json};

/// What following an apply has shown.
#[derive(Default)]
pub(super) struct Findings {
    pub transcript: Transcript,
    pub steps: Steps,
    pub backlog: Backlog,
    pub confirmer: Option<Confirmer>,
    /// Whether the controller is known to have heard of every provider call that began before the runner ended.
    pub has_every_call: bool,
    /// Whether an event of the runner's could not be read.
    pub has_gaps: bool,
    /// Whether the newest state was gone before it could be downloaded. A later state makes up for that.
    pub missed: bool,
    /// The newest state, and why the store refused it.
    pub refused: Option<(State, String)>,
    /// Whether the engine is not known to have ended.
    pub unproven: bool,
    /// What ended the runner, if that is known.
    pub cause: Option<Problem>,
}

impl Findings {
    /// Whether the apply's last state did not get where it belongs.
    fn lacks_state(&self, finished: &Finished) -> bool {
        let is_rescued = self.refused.is_some() || finished.apply.rescue.is_some();
        finished.apply.unrecorded || self.missed || is_rescued
    }
}

impl Context {
    pub(super) async fn store_outcome(
        &mut self,
        connection: &Connection,
        run: &Run,
        mut findings: Findings,
        finished: Finished,
    ) -> Result<(), Problem> {
        self.state_store.refresh().await?;
        let name = run.name_any();
        if findings.lacks_state(&finished) || finished.apply.cut_short {
            match findings.backlog.store(&mut self.state_store, &name).await {
                // What the journal lacks stays in doubt, and that takes less room.
                Err(error) if error.is_full() => {}
                stored => stored?,
            }
        }
        let rescued = match (&findings.refused, &finished.apply.rescue) {
            (Some((state, _)), _) => Some(self.state_store.put(state.bytes()).await?),
            (None, Some(digest)) => {
                Some(self.state_store.put(&download(connection, digest).await?).await?)
            }
            (None, None) => None,
        };
        let incident = self.incident(&name, &findings, &finished, rescued.is_some()).await?;
        let keeps_journal = incident.has_journal;
        let incident = match incident.is_settled() {
            true => None,
            false => Some(self.state_store.put_json(&incident, None).await?),
        };
        let problem = match findings.refused {
            Some((_, why)) => Some(Problem::new(Reason::StateNotStored, why)),
            None => finished.failure,
        };
        let progress = match problem {
            Some(_) => {
                self.progress(run, &findings.steps, finished.apply.gaps || findings.has_gaps).await
            }
            None => None,
        };
        let is_destroyed = problem.is_none() && self.stack.is_ended_by(run.spec.plan.action);
        let mut outputs = if is_destroyed { None } else { self.state_store.head().outputs.clone() };
        if let Some(blob) = &finished.state.outputs
            && !is_destroyed
            && rescued.is_none()
        {
            let found: Outputs = download_json(connection, blob).await?;
            // A workload should wait for its Secret, not start on an empty one.
            if (problem.is_none() && run.spec.plan.action == Action::Apply) || !found.0.is_empty() {
                outputs = Some(self.state_store.put_outputs(&found).await?);
            }
        }
        let is_emptied = is_destroyed && self.stack.spec.targets().is_empty();
        let secret_paths = match &finished.state.secret_paths {
            Some(paths) if !is_emptied => Some(self.state_store.put_secret_paths(paths).await?),
            _ => None,
        };
        let conclusion = Conclusion {
            stack: &self.stack,
            run,
            outcome: ApplyOutcome { problem, progress },
            reported: finished.state.known,
            outputs,
            incident,
            keeps_journal,
            rescued,
            secret_paths,
            is_destroyed,
        };
        Ok(self.state_store.conclude(conclusion).await?)
    }

    /// Which changes a failed apply has made. Its outcome is stored even if that can't be told.
    async fn progress(&mut self, run: &Run, steps: &Steps, gaps: bool) -> Option<ApplyProgress> {
        let diff =
            self.runtime.parts.stack_api.diff(&self.stack, &names::diff(&run.name_any())).await;
        let diff = diff.ok()?.filter(|diff| diff.is_of(&run.spec.plan))?;
        let masker = self.state_store.masker().await.ok()?;
        Some(steps.progress(&diff, &masker, gaps))
    }

    /// What the apply leaves to settle. A shell may have been opened with something left already.
    async fn incident(
        &self,
        run: &str,
        findings: &Findings,
        finished: &Finished,
        rescued: bool,
    ) -> Result<Incident, Problem> {
        let (unrecorded, cut_short) = (findings.lacks_state(finished), finished.apply.cut_short);
        let gaps = finished.apply.gaps || (findings.has_gaps && (unrecorded || cut_short));
        let end = End { unrecorded, cut_short, gaps, has_every_call: findings.has_every_call };
        let applying =
            self.state_store.head().applying.as_ref().filter(|applying| applying.awaits(run));
        let (effects, unknown) = match self
            .state_store
            .get_json(applying.and_then(|applying| applying.creations.as_ref()))
            .await
        {
            // The list of what the plan creates is damaged, so a person must check all of it.
            Err(Error::Damaged(_)) => (None, end.unrecorded || end.cut_short),
            effects => (effects?, false),
        };
        let (creations, moves) = Effect::split(effects.unwrap_or_default());
        let mut doubts = findings.transcript.doubts(creations, end);
        // If the state can't be read now, the examination narrows the doubts later.
        if !doubts.is_empty()
            && let Ok(Some(state)) = self.state_store.state().await
        {
            Doubt::narrow(&mut doubts, &state);
        }
        let earlier = self.state_store.incident().await?;
        let mut incident =
            earlier.unwrap_or_else(|| Incident { run: run.into(), ..Incident::default() });
        let needs_journal = end.unrecorded || !doubts.is_empty();
        incident.has_journal |= needs_journal && !self.state_store.head().journal.is_empty();
        incident.doubts.extend(doubts);
        if end.unrecorded {
            incident.moves.extend(findings.transcript.moves(moves));
        }
        let starved =
            finished.failure.clone().filter(|problem| problem.reason == Reason::OutOfMemory);
        incident.cause = findings.cause.clone().or(starved).map(|cause| cause.message);
        incident.unlisted |= unknown;
        incident.unproven |= findings.unproven || unknown;
        // Only a state has a lock. The next apply of a Release clears what a dead Helm has left pending.
        if self.stack.subject_kind().has_state() {
            incident.lock = finished.apply.dead_lock.clone().or(incident.lock);
        }
        incident.rescue = rescued.then_some(Rescue::Offered).or(incident.rescue);
        incident.examined = None;
        Ok(incident)
    }
}
