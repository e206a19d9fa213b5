//! Storing how an apply ended, with all that it leaves to settle, in one write.

use furrow_api::{Action, ApplyProgress, KnownState, Reason, Run, names};
use furrow_core::reconcile::continuity;
use furrow_core::recovery::doubt::{Doubt, Effect, End, Journal};
use furrow_core::recovery::progress::Steps;
use furrow_core::{Incident, Outputs, Problem, Rescue, State};
use furrow_runner::Connection;
use furrow_runner::protocol::Finished;
use furrow_store::{ApplyOutcome, Error, Head};
use kube::ResourceExt;

use super::Context;
use super::results::{download, download_json, parse};

/// What following an apply has shown.
#[derive(Default)]
pub(super) struct Findings {
    pub journal: Journal,
    pub steps: Steps,
    /// Whether an event of the runner's could not be read.
    pub has_gaps: bool,
    /// Whether the newest state was gone before it could be had. A newer one makes up for that.
    pub missed: bool,
    /// The newest state, and why the store refused it.
    pub refused: Option<(State, String)>,
    /// Whether the engine is not known to have ended.
    pub unproven: bool,
    /// What ended the runner, if that is known.
    pub cause: Option<Problem>,
}

impl Context {
    pub(super) async fn store_outcome(
        &mut self,
        connection: &Connection,
        run: &Run,
        findings: Findings,
        finished: Finished,
    ) -> Result<(), Problem> {
        self.state_store.refresh().await?;
        let name = run.name_any();
        let rescued = match (&findings.refused, &finished.rescue) {
            (Some((state, _)), _) => Some(self.state_store.put(state.bytes()).await?),
            (None, Some(digest)) => {
                Some(self.state_store.put(&download(connection, digest).await?).await?)
            }
            (None, None) => None,
        };
        let incident = self.incident(&name, &findings, &finished, rescued.is_some()).await?;
        let incident = match incident.is_settled() {
            true => None,
            false => Some(self.state_store.put_json(&incident, None).await?),
        };
        let problem = match findings.refused {
            Some((_, why)) => Some(Problem::new(Reason::StateNotStored, why)),
            None => finished.failure.map(Into::into),
        };
        let progress = match problem {
            Some(_) => {
                self.progress(run, &findings.steps, finished.gaps || findings.has_gaps).await
            }
            None => None,
        };
        let destroyed = problem.is_none() && self.stack.is_ended_by(run.spec.plan.action);
        let mut outputs = self.state_store.head().outputs.clone().filter(|_| !destroyed);
        if let Some(digest) = finished.outputs.as_ref().filter(|_| !destroyed && rescued.is_none())
        {
            let found: Outputs = download_json(connection, digest).await?;
            // A workload should wait for its Secret, not start on an empty one.
            if (problem.is_none() && run.spec.plan.action == Action::Apply) || !found.0.is_empty() {
                outputs = Some(self.state_store.put_outputs(&found).await?);
            }
        }
        let is_emptied = destroyed && self.stack.spec.targets.is_empty();
        let secret_paths = match finished.secret_paths.as_deref().filter(|_| !is_emptied) {
            Some(json) => Some(self.state_store.put_secret_paths(&parse(json)?).await?),
            None => None,
        };
        let reported: Option<KnownState> = finished.known.as_deref().map(parse).transpose()?;
        let (stack, engine) = (self.stack.clone(), self.stack.spec.engine.name);
        let conclude = |head: &mut Head| {
            let Some(applying) = head.applying.as_mut().filter(|applying| applying.awaits(&name))
            else {
                return;
            };
            applying.outcome =
                Some(ApplyOutcome { problem: problem.clone(), progress: progress.clone() });
            let found = head.held(engine).or(reported.clone());
            // A shell must not pass off as known the very state that the Stack holds on.
            let is_breach = |found: &KnownState| {
                head.known
                    .as_ref()
                    .is_some_and(|known| continuity::breach(&stack, known, found, true).is_some())
            };
            let found =
                found.filter(|found| run.spec.plan.action != Action::Shell || !is_breach(found));
            head.known = found.or(head.known.take().filter(|_| !destroyed));
            (head.outputs, head.incident) = (outputs.clone(), incident.clone());
            head.rescued = rescued.clone().or(head.rescued.take());
            secret_paths.iter().for_each(|paths| paths.put_in(head));
            head.applied.take_if(|_| destroyed);
            if is_emptied {
                (head.secrets, head.secret_paths) = (None, None);
            }
        };
        Ok(self.state_store.set(conclude).await?)
    }

    /// Which changes a failed apply has made. Its outcome is stored even if that can't be told.
    async fn progress(&mut self, run: &Run, steps: &Steps, gaps: bool) -> Option<ApplyProgress> {
        let diff = self.flow.parts.stack_api.diff(&self.stack, &names::diff(&run.name_any())).await;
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
        let (unrecorded, cut_short) =
            (finished.unrecorded || findings.missed || rescued, finished.cut_short);
        let gaps = finished.gaps || (findings.has_gaps && (unrecorded || cut_short));
        let end = End { unrecorded, cut_short, gaps };
        let applying =
            self.state_store.head().applying.as_ref().filter(|applying| applying.awaits(run));
        let (effects, unknown) = match self
            .state_store
            .get_json(applying.and_then(|applying| applying.creations.as_ref()))
            .await
        {
            // Nothing can be listed, so a person must vouch for all of it.
            Err(Error::Damaged(_)) => (None, end.unrecorded || end.cut_short),
            effects => (effects?, false),
        };
        let (creations, moves) = Effect::split(effects.unwrap_or_default());
        let mut doubts = findings.journal.doubts(creations, end);
        // Doubts that are left standing here are looked into again.
        if !doubts.is_empty()
            && let Ok(Some(state)) = self.state_store.state().await
        {
            Doubt::narrow(&mut doubts, &state);
        }
        let earlier = self.state_store.incident().await?;
        let mut incident =
            earlier.unwrap_or_else(|| Incident { run: run.into(), ..Incident::default() });
        incident.doubts.extend(doubts);
        if end.unrecorded {
            incident.moves.extend(findings.journal.moves(moves));
        }
        let starved = finished
            .failure
            .clone()
            .map(Problem::from)
            .filter(|problem| problem.reason == Reason::OutOfMemory);
        incident.cause = findings.cause.clone().or(starved).map(|cause| cause.message);
        incident.unlisted |= unknown;
        incident.unproven |= findings.unproven || unknown;
        // The next apply of a Release clears what a dead Helm has left pending.
        let lock = finished.dead_lock.as_deref().filter(|_| self.stack.spec.release.is_none());
        incident.lock = lock.map(parse).transpose()?.or(incident.lock);
        incident.rescue = rescued.then_some(Rescue::Offered).or(incident.rescue);
        incident.examined = None;
        Ok(incident)
    }
}
