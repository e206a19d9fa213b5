//! Having a runner work on the state: examining an incident, and state operations on a module's own backend.

use std::time::Duration;

use furrow_api::{Reason, names};
use furrow_core::recovery::state_operation::{Reply, StateOperation};
use furrow_core::{Digest, Examined, Holder, Incident, Log, Problem, Rescue, State};
use furrow_runner::protocol::Work;
use furrow_runner::{Examination, Priority, RunnerHandle, StateCommand};
use furrow_store::VersionOrigin;

use super::Context;
use super::job_log::JobLog;
use super::results::{download, parse};
use crate::OperationRequest;
use crate::inputs::resolve::Resolved;

/// The name in which the lock is held while resources are imported.
const IMPORTS: &str = "furrow-recovery";
/// The wait before an examination that failed is tried again.
const RETRY: Duration = Duration::from_secs(15);

/// A state command's result, while its runner still has the blobs that it names.
struct Done {
    runner_handle: RunnerHandle,
    order: String,
    result: Vec<u8>,
}

impl Context {
    async fn state_command(
        &mut self,
        resolved: &Resolved,
        state_command: &StateCommand,
        payload: Option<Vec<u8>>,
        job_log: &mut JobLog,
    ) -> Result<Done, Problem> {
        let (runner_handle, id) = (
            self.borrow_runner(resolved, Priority::Apply).await?,
            format!("state-command-{}", self.flow.now().as_nanosecond()),
        );
        let (mut order, mut blobs) =
            self.order(id.clone(), Work::StateCommand, resolved, None, Default::default()).await?;
        order.state_command = serde_json::to_string(state_command).unwrap_or_default();
        if let Some(bytes) = payload {
            order.payload = Some(Digest::of(&bytes).to_string());
            blobs.push((Digest::of(&bytes), furrow_runner::BlobSource::Bytes(bytes.into())));
        }
        let finished = self.carry_out(runner_handle.connection(), &(order, blobs), job_log).await?;
        if let Some(failure) = finished.failure {
            self.release(runner_handle, &id).await;
            return Err(failure.into());
        }
        let result =
            download(runner_handle.connection(), &finished.result.unwrap_or_default()).await?;
        Ok(Done { runner_handle, order: id, result })
    }

    /// Settles what can be settled of the incident, and notes in it what stopped that.
    pub(super) async fn examine(&mut self, resolved: &Resolved) -> Result<(), Problem> {
        let Some(incident) = self.state_store.incident().await? else { return Ok(()) };
        let mut job_log =
            JobLog::new(self, Some(names::plan_log(&self.stack)), Log::new(self.flow.now()));
        job_log.log.push(&format!("Looking into what Run {} has left", incident.run));
        let examined = self.examine_locked(resolved, &incident, &mut job_log).await;
        self.state_store.unlock(IMPORTS).await?;
        let (mut left, news, obstacle) = match examined {
            Ok(Examination { left, news, .. }) => (left, news, None),
            Err(problem) => {
                job_log.log.conclude(&problem);
                (incident, Vec::new(), Some((problem, self.flow.now() + RETRY)))
            }
        };
        left.examined = Some(Examined { with: resolved.fingerprint.clone(), obstacle });
        self.state_store.set_incident(&left).await?;
        news.iter().for_each(|text| job_log.log.push(text));
        job_log.log.close();
        job_log.flush().await;
        if !news.is_empty() {
            let all = Problem::new(Reason::Recovered, news.join(". "));
            self.flow.parts.stack_api.announce(&self.stack, all.reason, &all.message).await;
        }
        Ok(())
    }

    async fn examine_locked(
        &mut self,
        resolved: &Resolved,
        incident: &Incident,
        job_log: &mut JobLog,
    ) -> Result<Examination, Problem> {
        self.state_store.lock(IMPORTS).await?;
        self.state_store.sync_copy().await?;
        let rescued = self.state_store.head().rescued.clone();
        let payload = match rescued.filter(|_| incident.rescue == Some(Rescue::Accepted)) {
            Some(rescued) => Some(self.state_store.get(&rescued).await?),
            None => None,
        };
        let done = self
            .state_command(
                resolved,
                &StateCommand::Examine(incident.clone().into()),
                payload,
                job_log,
            )
            .await?;
        let examination: Examination = parse(&done.result)?;
        if let Some(digest) = &examination.state {
            let state = State::parse(download(done.runner_handle.connection(), digest).await?);
            let state = state.map_err(|error| {
                Problem::new(Reason::RunnerFailed, format!("The engine wrote a state, but {error}"))
            })?;
            self.state_store
                .replace(
                    &state,
                    VersionOrigin::Other(format!("imports after Run {}", incident.run)),
                )
                .await?;
            self.state_store.sync_copy().await?;
        }
        self.release(done.runner_handle, &done.order).await;
        Ok(examination)
    }

    /// Carries out a state operation on the state in the module's own backend, and answers it.
    pub(super) async fn state_operation(
        &mut self,
        resolved: &Resolved,
        asked: &OperationRequest,
    ) -> Result<(), Problem> {
        let (state_command, payload) = match &asked.state_operation {
            StateOperation::Push { force } => (
                StateCommand::Push { force: *force },
                Some(self.flow.parts.state_operations.payload(&self.stack, &asked.id).await?),
            ),
            StateOperation::Unlock { id } => (StateCommand::Unlock(id.clone()), None),
            _ => (StateCommand::Pull, None),
        };
        let mut job_log = JobLog::new(self, None, Log::new(self.flow.now()));
        let Done { runner_handle, order, result } =
            self.state_command(resolved, &state_command, payload, &mut job_log).await?;
        self.release(runner_handle, &order).await;
        let (reply, did) = match state_command {
            StateCommand::Push { .. } => (Reply::Done, Some("pushed a state".into())),
            StateCommand::Unlock(id) => {
                let holder: Option<Holder> = parse(&result)?;
                let did = Holder::named(&holder, id.as_deref())
                    .map(|freed| format!("freed the lock {}", freed.id));
                (Reply::Lock(holder), did)
            }
            _ if result.is_empty() => (Reply::Refused("the backend has no state yet".into()), None),
            _ => (Reply::Done, None),
        };
        if let Some(did) = did {
            self.flow
                .parts
                .stack_api
                .announce(&self.stack, Reason::StateChanged, &format!("{} {did}", asked.by))
                .await;
        }
        self.reply(&reply, if reply == Reply::Done { &result } else { &[] }).await;
        Ok(())
    }
}
