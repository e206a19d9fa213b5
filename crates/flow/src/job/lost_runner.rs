//! Finding out how an apply ended whose runner no longer answers.

use std::sync::Arc;
use std::time::Duration;

use furrow_api::{Reason, Run};
use furrow_core::{DeadLock, Problem};
use furrow_runner::protocol::wire::Greeting;
use furrow_runner::protocol::{Finished, Order, Salvage, Work};
use furrow_runner::{Blobs, Connection, Fate, RunnerHandle};
use futures::FutureExt;
use kube::ResourceExt;
use tokio::time::Instant;

use super::finish::never_started;
use super::follower::News;
use super::job_log::JobLog;
use super::outcome::Findings;
use super::{Context, folder_name};
use crate::runtime::Runtime;

/// How long a runner must have been out of reach for a cancel to give up on it.
const SILENCE: Duration = Duration::from_secs(30);
/// How often a runner is asked for a sign of life during an apply, and how long it has to give one.
const PULSE: Duration = Duration::from_secs(2);
/// How far a node's clock may be from the controller's.
const SKEW: Duration = Duration::from_secs(60);

/// The results of an apply whose runner was lost, and the order to acknowledge so that they can be discarded.
pub(super) struct LostApply {
    pub order: String,
    pub finished: Finished,
}

fn gone(cause: Option<&Problem>, then: &str) -> Problem {
    match cause {
        Some(cause) if cause.reason == Reason::OutOfMemory => {
            Problem::new(cause.reason, format!("{cause}. {then}"))
        }
        Some(cause) => Problem::new(Reason::RunnerLost, format!("{cause}. {then}")),
        None => Problem::new(Reason::RunnerLost, format!("The runner is gone. {then}")),
    }
}

/// Returns why the runner has ended, once it has gone without closing its connection, as a pod does that is
/// deleted by force. The connection itself takes 40 seconds to notice.
pub(super) async fn await_vanishing(runtime: Arc<Runtime>, connection: &Connection) -> Problem {
    loop {
        tokio::time::sleep(PULSE).await;
        let is_silent = tokio::time::timeout(PULSE, connection.greet()).await.is_err();
        if is_silent
            && let Ok(Fate::Ended(cause, _)) =
                runtime.parts.pool.launcher.fate(&connection.runner).await
        {
            return cause;
        }
    }
}

impl Context {
    /// Finds out how an apply ended after its runner stopped answering. `None` if the apply should be followed again.
    pub(super) async fn investigate_lost_runner(
        &mut self,
        runner_handle: &mut RunnerHandle,
        run: &Run,
        job_log: &mut JobLog,
        findings: &mut Findings,
    ) -> Result<Option<LostApply>, Problem> {
        // The runner also goes once another controller has acknowledged it.
        self.state_store.refresh().await?;
        let (name, runner) = (run.name_any(), runner_handle.connection().runner.clone());
        if !self.awaits(&name) {
            return Ok(None);
        }
        let unproven = "Nothing proves that its engine has ended";
        let Some(fate) = self.await_fate(runner_handle.connection(), run).await? else {
            return Ok(None);
        };
        let finished = match fate {
            Fate::Survived(cause) => {
                findings.cause.clone_from(&cause);
                match (self.runtime.parts.pool.take_over(runner_handle).await, cause) {
                    (Ok(()), _) => {
                        return self
                            .salvage(runner_handle, &name, job_log, findings)
                            .await
                            .map(Some);
                    }
                    (Err(problem), None) => return Err(problem),
                    // A known cause means that the container has ended, so a cancel can safely give up on
                    // it.
                    (Err(_), Some(cause)) if self.stop.asked().now_or_never().is_some() => {
                        Finished::lost(gone(Some(&cause), "Recovery of its state was cancelled"))
                    }
                    (Err(problem), Some(cause)) => {
                        let waits = format!(
                            "No replacement runner has started in its pod. To stop waiting, run furrow cancel. {problem}"
                        );
                        return self.note(&name, &gone(Some(&cause), &waits)).await.map(|()| None);
                    }
                }
            }
            Fate::OutOfReach => {
                findings.unproven = true;
                Finished::lost(Problem::new(
                    Reason::RunnerLost,
                    format!("The runner can't be reached. {unproven}"),
                ))
            }
            Fate::Unknown(cause) => {
                findings.unproven = true;
                Finished::lost(gone(Some(&cause), unproven))
            }
            Fate::Ended(cause, at) => {
                let mut finished =
                    Finished::lost(gone(Some(&cause), "Its working folder went with it"));
                // A lock in the pod's host name can only be this engine's.
                let claimed = run.status.as_ref().and_then(|status| status.started_at);
                let lock = DeadLock {
                    host: runner.name,
                    from: claimed.unwrap_or(at) - SKEW,
                    until: at + SKEW,
                };
                let has_own_lock = self.state_store.head().backend.is_some();
                finished.apply.dead_lock = has_own_lock.then_some(lock);
                findings.cause = Some(cause);
                let had_lease = findings.confirmer.as_ref().is_some_and(|one| one.covers(at));
                findings.has_every_call = had_lease && !findings.has_gaps;
                finished
            }
        };
        Ok(Some(LostApply { order: name, finished }))
    }

    /// Waits for the runner's end, or for a person to give up on it. `None` if it answers again.
    async fn await_fate(
        &self,
        connection: &Connection,
        run: &Run,
    ) -> Result<Option<Fate>, Problem> {
        let (runner, since, mut noted) = (&connection.runner, Instant::now(), false);
        loop {
            let fate = self.runtime.parts.pool.launcher.fate(runner).await?;
            if fate != Fate::OutOfReach {
                return Ok(Some(fate));
            }
            let cancelled = self.stop.asked().now_or_never().is_some();
            let is_back =
                |now: Greeting| now.instance == runner.instance && (now.applying || !cancelled);
            if connection.greet().await.is_ok_and(is_back) {
                if noted {
                    self.change_run(&run.name_any(), |live| live.status.clone_from(&run.status))
                        .await?;
                    self.runtime.wake(self.stack.key());
                }
                return Ok(None);
            }
            if cancelled && since.elapsed() > SILENCE {
                return Ok(Some(fate));
            }
            if !std::mem::replace(&mut noted, true) {
                let waits = format!(
                    "The runner {} can't be reached, and may still be at work. To stop waiting for it, run furrow cancel",
                    runner.name
                );
                self.note(&run.name_any(), &Problem::new(Reason::RunnerLost, waits)).await?;
            }
        }
    }

    /// Says in the Run, and so in the Stack's status, what it waits for.
    pub(super) async fn note(&self, run: &str, wait: &Problem) -> Result<(), Problem> {
        self.change_run(run, |live| {
            let status = live.status.get_or_insert_default();
            (status.reason, status.message) = (Some(wait.reason.to_string()), wait.message.clone());
        })
        .await?;
        self.runtime.wake(self.stack.key());
        Ok(())
    }

    /// Has a replacement runner wait for the dead runner's engine to end, and pass on what that left.
    async fn salvage(
        &mut self,
        runner_handle: &RunnerHandle,
        run: &str,
        job_log: &mut JobLog,
        findings: &mut Findings,
    ) -> Result<LostApply, Problem> {
        let order = Order {
            // A pod has one replacement runner, in which a later controller finds this order again.
            id: format!("salvage-{run}"),
            folder: folder_name(&self.stack),
            timeout: self.stack.spec.timeouts().apply,
            disk_budget: None,
            work: Work::Salvage(Salvage {
                order: run.into(),
                home: runner_handle.connection().runner.home.clone(),
            }),
        };
        let waits = "The lock stays until its engine has ended. furrow cancel interrupts that";
        self.note(run, &gone(findings.cause.as_ref(), waits)).await?;
        runner_handle.connection().start(&order, &Blobs::default()).await?;
        job_log.log.events = 0;
        job_log.log.push("The runner is gone");
        let news =
            self.follow(runner_handle.connection(), &order.id, run, job_log, findings).await?;
        let Some(News::Finished(mut finished)) = news else {
            return Err(Problem::new(
                Reason::RunnerFailed,
                "The runner that took over is gone too",
            ));
        };
        let cause = findings.cause.as_ref();
        let problem = match finished.failure.take() {
            Some(problem) if problem.reason != Reason::RunnerLost => return Err(problem),
            Some(problem) => {
                findings.unproven = true;
                finished.apply.unrecorded = true;
                finished.apply.gaps = true;
                gone(cause, &problem.message)
            }
            None if finished.apply.never_started => {
                findings.cause.clone().unwrap_or_else(never_started)
            }
            None => gone(
                cause,
                "Its engine has stopped, and a replacement runner recovered what it left",
            ),
        };
        finished.failure = Some(problem);
        Ok(LostApply { order: order.id, finished: *finished })
    }
}
