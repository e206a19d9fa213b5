//! Taking on the state operations that people ask, each once, and replying to them.

use furrow_api::Reason;
use furrow_core::Problem;
use furrow_core::audit::{Entry, Event};
use furrow_core::reconcile::account;
use furrow_core::reconcile::observation::Unresolved;
use furrow_core::recovery::state_operation::{Reply, StateOperation};
use furrow_store::StateStore;

use super::{Reconcile, Resolution};
use crate::job::JobKind;
use crate::{Error, OperationRequest};

/// A state operation that has changed the store. Its reply waits for a status that follows from it.
#[derive(Clone)]
pub(crate) struct CarriedOut {
    asked: OperationRequest,
    reply: Reply,
    /// What it did, in words.
    did: Option<String>,
}

impl Reconcile<'_> {
    /// Answers what it can, and returns a state operation that needs a runner. One that would change
    /// something waits for a running plan, and is refused during an apply.
    pub(super) async fn run_state_operations(
        &mut self,
        state_store: &mut StateStore,
    ) -> Result<Option<OperationRequest>, Error> {
        let (state_operations, mut pending_operation) =
            (self.runtime.parts.state_operations.clone(), None);
        let job = self.memory.job.as_ref().map(|job| job.work.clone());
        for asked in self.open_state_operations().await? {
            let recorded = self.runtime.audit_request(&self.stack, &asked).await;
            self.note_audited(recorded)?;
            let applying = self.claimed().is_some() || state_store.head().is_busy();
            let (reply, payload) = match self
                .read(&asked.state_operation, state_store)
                .await
                .transpose()
            {
                Some(Ok(read)) => read,
                Some(Err(problem)) => (Reply::Refused(problem.message), Vec::new()),
                None if matches!(&job, Some(JobKind::Shell(.., own) | JobKind::StateOperation(_, own)) if own.id == asked.id) =>
                {
                    continue;
                }
                None if applying => (
                    Reply::Refused(
                        "an apply or a shell is under way. Wait for it, or use furrow cancel"
                            .into(),
                    ),
                    Vec::new(),
                ),
                None if job.is_some() => continue,
                None if let Some(why) = self.lacks_consent(&asked, state_store).await? => {
                    (Reply::Refused(why), Vec::new())
                }
                None => {
                    match self.change(&asked, state_store).await.transpose() {
                        Some(done) => {
                            let (reply, did) = done
                                .unwrap_or_else(|problem| (Reply::Refused(problem.message), None));
                            self.memory.carried_out.push(CarriedOut {
                                asked: asked.clone(),
                                reply,
                                did,
                            });
                            self.spend_consent(&asked, state_store).await?;
                        }
                        None => pending_operation = pending_operation.or(Some(asked)),
                    }
                    continue;
                }
            };
            self.runtime.audit_refusal(&self.stack, &asked, &reply).await;
            state_operations.reply(&self.stack, &asked.id, &reply, &payload).await?;
        }
        for CarriedOut { asked, did, reply } in self.memory.carried_out.clone() {
            self.runtime.audit_refusal(&self.stack, &asked, &reply).await;
            if let Some(did) = did {
                self.take_carried_out(&asked, &did).await?;
            }
        }
        Ok(pending_operation)
    }

    /// Updates the record after a state operation, and reports the operation. `did` describes what it did.
    async fn take_carried_out(&mut self, asked: &OperationRequest, did: &str) -> Result<(), Error> {
        account::state_replaced(&mut self.record);
        let (reason, event, why) = match &asked.state_operation {
            StateOperation::Rollback { reason, .. } => {
                (Reason::RolledBack, Some(Event::RolledBack), reason.as_deref())
            }
            StateOperation::ReleaseRollback { reason } => {
                (Reason::RolledBack, Some(Event::RollbackReleased), reason.as_deref())
            }
            StateOperation::Unlock { .. } => (Reason::StateChanged, Some(Event::Unlocked), None),
            StateOperation::Recover(_) => (Reason::StateChanged, Some(Event::Recovered), None),
            // The others were recorded before they were carried out.
            _ => (Reason::StateChanged, None, None),
        };
        if reason == Reason::RolledBack {
            account::inputs_chosen(&mut self.record);
        }
        if matches!(&asked.state_operation, StateOperation::Recover(answers) if answers.accept_state)
        {
            account::saw_state(&mut self.record, None);
        }
        let news = Problem::new(reason, format!("{} {did}", asked.by));
        if let Some(event) = event {
            let entry = self.runtime.entry(&self.stack, &asked.id, event, &asked.by, &news.message);
            self.audit(Entry { reason: why.map(|why| format!("{why:.256}")), ..entry }).await?;
        }
        self.news.push((reason, news.message));
        Ok(())
    }

    /// The job for a state operation that needs a runner. It is refused if the inputs can't be had.
    pub(super) async fn work_for_state_operation(
        &mut self,
        asked: OperationRequest,
        resolution: &Resolution,
        state_store: &mut StateStore,
    ) -> Result<Option<JobKind>, Error> {
        self.spend_consent(&asked, state_store).await?;
        Ok(match resolution.clone() {
            Ok(resolved) if asked.state_operation == StateOperation::Shell => {
                let run = self.open_shell(&resolved, &asked.id, state_store).await?;
                Some(JobKind::Shell(resolved, run.into(), asked))
            }
            Ok(resolved) => Some(JobKind::StateOperation(resolved, asked)),
            Err(Unresolved::Failed(problem)) => {
                self.refuse(&asked, &problem).await?;
                None
            }
            // A state operation has the inputs read in every other case.
            Err(Unresolved::NotNeeded) => {
                self.refuse(
                    &asked,
                    &Problem::new(Reason::InvalidInput, "the Stack is being deleted"),
                )
                .await?;
                None
            }
        })
    }

    async fn refuse(&self, asked: &OperationRequest, why: &Problem) -> Result<(), Error> {
        let reply = Reply::Refused(why.message.clone());
        self.runtime.audit_refusal(&self.stack, asked, &reply).await;
        self.runtime.parts.state_operations.reply(&self.stack, &asked.id, &reply, &[]).await
    }

    async fn open_state_operations(&self) -> Result<Vec<OperationRequest>, Error> {
        let mut open = self.runtime.parts.state_operations.open(&self.stack).await?;
        open.retain(|asked| self.memory.carried_out.iter().all(|done| done.asked.id != asked.id));
        Ok(open)
    }

    /// Replies to the state operations that have been carried out.
    pub(super) async fn give_replies(&mut self) -> Result<(), Error> {
        while let Some(CarriedOut { asked, reply, .. }) = self.memory.carried_out.last() {
            self.runtime.parts.state_operations.reply(&self.stack, &asked.id, reply, &[]).await?;
            self.memory.carried_out.pop();
        }
        Ok(())
    }

    /// Tells whoever waits why the reconcile gets no further. A job replies for itself.
    pub(super) async fn refuse_state_operations(&self, why: &Problem) -> Result<(), Error> {
        if self.memory.job.is_some() {
            return Ok(());
        }
        for asked in &self.open_state_operations().await? {
            self.refuse(asked, why).await?;
        }
        Ok(())
    }
}
