//! The steps of an apply after its start. Each can be done again, so a new controller begins them
//! from the top:
//!
//! 6. Store each state.
//! 7. Store the outputs and the outcome, and acknowledge.
//! 8. Write the outputs Secret.
//! 9. Finish the Run.
//! 10. Free the lock.

use std::time::Duration;

use furrow_api::{Action, Phase, Reason, Run, RunStatus};
use furrow_core::{Outputs, Problem, State};
use furrow_runner::Connection;
use furrow_runner::protocol::Finished;
use furrow_store::{Error, Outcome};
use jiff::Timestamp;
use kube::ResourceExt;

use super::Context;
use super::follower::{Follower, News, Transcript, download_json};
use crate::outputs;

/// The Run as it is once it has ended in `phase`.
pub(crate) fn ended(run: &Run, phase: Phase, why: &Problem) -> Run {
    let status = RunStatus {
        phase,
        reason: Some(why.reason.to_string()),
        message: why.message.clone(),
        finished_at: Some(Timestamp::now()),
        ..run.status.clone().unwrap_or_default()
    };
    Run { status: Some(status), ..run.clone() }
}

fn lost(cause: &str) -> Problem {
    let message = format!(
        "The apply's last state was not stored, so resources may exist that no state records. \
         Compare them with the Run's plan. {cause}"
    );
    Problem::new(Reason::RunnerLost, message)
}

impl Context {
    /// Follows a Run that an earlier controller, or an earlier job, claimed.
    pub(super) async fn resume(&mut self, run: Run) -> Result<(), Problem> {
        // A cancel may be waiting for there to be a job.
        self.flow.wake(self.stack.key());
        let runner = run.status.as_ref().and_then(|status| status.runner.clone());
        let connection = Connection::new(runner.ok_or_else(|| lost("The Run names no runner"))?)?;
        let transcript = self.transcript_of(&run).await?;
        self.see_out(&connection, run, transcript, None).await.map(drop)
    }

    /// Takes a claimed Run to its end, and says whether its runner is free again. After an error the
    /// Run is still claimed, and the runner still has whatever was not stored.
    pub(super) async fn see_out(
        &mut self,
        connection: &Connection,
        run: Run,
        mut transcript: Transcript,
        refusal: Option<Problem>,
    ) -> Result<bool, Problem> {
        let name = run.name_any();
        let outcome = match self.shelf.head().outcome.clone().filter(|outcome| outcome.run == name)
        {
            Some(stored) => stored,
            None => {
                let problem = self.follow(connection, &run, &mut transcript, refusal).await?;
                let outcome = Outcome { run: name.clone(), problem };
                self.shelf.set(|head| head.outcome = Some(outcome.clone())).await?;
                outcome
            }
        };
        let free = connection.acknowledge(&name).await.is_ok();

        // The next pass tries these two again, and reports what stops them.
        let mirrored = self.shelf.reconcile().await.is_ok();
        let stored = self.shelf.outputs().await?;
        let _ = outputs::publish(
            &*self.flow.parts.values,
            &self.stack,
            &mut self.shelf,
            stored.as_ref(),
        )
        .await;

        let plan = &run.spec.plan;
        let approval = run.approval().map(ToString::to_string).unwrap_or_default();
        let applied = Problem::new(
            Reason::Applied,
            format!("Applied plan {} ({}), {approval}", plan.id, plan.summary),
        );
        let (phase, why) = match &outcome.problem {
            None => (Phase::Applied, &applied),
            Some(problem) if problem.reason == Reason::Cancelled => (Phase::Cancelled, problem),
            Some(problem) => (Phase::Failed, problem),
        };
        outcome.problem.iter().for_each(|problem| transcript.log.conclude(problem));
        transcript.log.close();
        transcript.flush().await;
        self.finish(&name, phase, why).await?;
        if mirrored {
            self.shelf.unlock(&name).await?;
        }
        Ok(free)
    }

    /// Stores each state and then the outputs, and returns why the apply failed, if it did.
    async fn follow(
        &mut self,
        connection: &Connection,
        run: &Run,
        transcript: &mut Transcript,
        refusal: Option<Problem>,
    ) -> Result<Option<Problem>, Problem> {
        let name = run.name_any();
        let mut follower = Follower::new(self, connection, &name, transcript);
        // What kept the newest state from being stored. A newer one makes up for it.
        let mut unstored = None;
        loop {
            match follower.next().await {
                Ok(News::State(digest)) => {
                    unstored = self.store_state(connection, &digest, &name).await?
                }
                Ok(News::Finished(finished)) => {
                    self.store_outputs(connection, run, &finished).await?;
                    return Ok(unstored.or(finished.failure.map(Into::into)));
                }
                Ok(News::NeverStarted) => {
                    let stopped = || {
                        Problem::new(
                            Reason::Interrupted,
                            "Furrow was stopped before the apply began",
                        )
                    };
                    return Ok(Some(refusal.unwrap_or_else(stopped)));
                }
                Err(_) => return Ok(Some(lost("The runner is gone"))),
            }
        }
    }

    async fn store_state(
        &mut self,
        connection: &Connection,
        digest: &str,
        run: &str,
    ) -> Result<Option<Problem>, Problem> {
        let Some(state) =
            connection.download(digest).await?.and_then(|bytes| State::parse(bytes).ok())
        else {
            return Ok(Some(lost("The runner no longer has it")));
        };
        // A short outage is waited out. After a long one, the next job follows from the start.
        let mut pause = Duration::from_millis(250);
        loop {
            match self.shelf.commit(&state, run).await {
                Ok(()) => break,
                Err(Error::State(why)) => return Ok(Some(lost(&why))),
                Err(error) if pause > Duration::from_secs(8) => return Err(error.into()),
                Err(_) => tokio::time::sleep(pause).await,
            }
            pause *= 2;
        }
        // The copy is written again before the lock is freed.
        let _ = self.shelf.reconcile().await;
        Ok(None)
    }

    async fn store_outputs(
        &mut self,
        connection: &Connection,
        run: &Run,
        finished: &Finished,
    ) -> Result<(), Problem> {
        let succeeded = finished.failure.is_none();
        if succeeded && run.spec.plan.action == Action::Destroy {
            self.shelf.set(|head| (head.outputs, head.resources) = (None, 0)).await?;
        } else if let Some(digest) = &finished.outputs {
            let outputs: Outputs = download_json(connection, digest).await?;
            // A workload should wait for its Secret, not start on an empty one.
            if succeeded || !outputs.0.is_empty() {
                self.shelf.set_outputs(&outputs).await?;
            }
        }
        Ok(())
    }

    async fn finish(&self, name: &str, phase: Phase, why: &Problem) -> Result<(), Error> {
        let ledger = &self.flow.parts.ledger;
        let runs = ledger.runs(&self.stack).await?;
        if let Some(live) =
            runs.iter().find(|run| run.name_any() == name && run.phase() == Phase::Applying)
        {
            ledger.write_run(&ended(live, phase, why)).await?;
        }
        Ok(())
    }
}
