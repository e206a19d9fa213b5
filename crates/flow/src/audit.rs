//! Recording in the audit trail.
//!
//! An entry is recorded before the event that it describes could be lost: before an engine starts,
//! before a state is handed over, and before a Run is accounted for. A step that is retried records its
//! entry again, and the trail stores it only once.

use furrow_api::{Audited, Run, Subject, names};
use furrow_core::audit::{self, Entry, Event};
use furrow_core::diff::Stored;
use furrow_core::recovery::state_operation::{Pull, Reply, StateOperation};
use furrow_store::Error;
use kube::ResourceExt;

use crate::Flow;
use crate::OperationRequest;
use crate::runtime::Runtime;

fn state_access(operation: &StateOperation) -> Option<(Event, String)> {
    Some(match operation {
        StateOperation::Pull(Pull::Current) => (Event::StateRead, "A pull of the state".into()),
        StateOperation::Pull(Pull::Version(number)) => {
            (Event::StateRead, format!("A pull of version {number}"))
        }
        StateOperation::Pull(Pull::Rescued) => {
            (Event::StateRead, "A pull of the rescued state".into())
        }
        StateOperation::Pull(Pull::Workspace(name)) => {
            (Event::StateRead, format!("A pull from the workspace {name:.63}"))
        }
        StateOperation::Push { force: false } => (Event::StateWritten, "A push of a state".into()),
        StateOperation::Push { force: true } => {
            (Event::StateWritten, "A push of a state, with --force".into())
        }
        StateOperation::Restore { version } => {
            (Event::StateWritten, format!("A restore of version {version}"))
        }
        _ => return None,
    })
}

impl Runtime {
    /// Builds an audit entry about the Stack, with the current time.
    pub(crate) fn entry(
        &self,
        stack: &Subject,
        id: &str,
        event: Event,
        by: &str,
        message: &str,
    ) -> Entry {
        Entry::new(stack.key(), id.into(), event, by, message, self.now())
    }

    /// Records the entries, and returns the newest of them.
    pub(crate) async fn audit(
        &self,
        stack: &Subject,
        entries: &[Entry],
        diff: Option<&Stored>,
    ) -> Result<Option<Audited>, Error> {
        let (store, now) = (&self.parts.store, self.now());
        let known = store.budget.audit.last_known(stack, now);
        let recorded = store.trail(&stack.key()).record(entries, diff, known, now).await?;
        self.parts.stack_api.export(&recorded).await;
        Ok(recorded.last().map(|entry| Audited { number: entry.number, at: entry.time }))
    }

    /// Records a state operation that hands a state over or replaces it, before it is carried out.
    pub(crate) async fn audit_request(
        &self,
        stack: &Subject,
        asked: &OperationRequest,
    ) -> Result<Option<Audited>, Error> {
        let Some((event, what)) = state_access(&asked.state_operation) else { return Ok(None) };
        self.audit(stack, &[self.entry(stack, &asked.id, event, &asked.by, &what)], None).await
    }

    /// Records that a state operation which was already audited has been refused. If this write fails,
    /// the trail shows an operation that never happened.
    pub(crate) async fn audit_refusal(
        &self,
        stack: &Subject,
        asked: &OperationRequest,
        reply: &Reply,
    ) {
        if let (Reply::Refused(why), Some((_, what))) =
            (reply, state_access(&asked.state_operation))
        {
            let entry = self.entry(
                stack,
                &format!("{}/refused", asked.id),
                Event::Refused,
                &asked.by,
                &format!("{what}: {why}"),
            );
            let _ = self.audit(stack, &[entry], None).await;
        }
    }

    /// Records all that follows from the Run as it is now. Its diff goes with the entries that come
    /// before its end, or with those of a Run that never began.
    pub(crate) async fn audit_run(
        &self,
        stack: &Subject,
        run: &Run,
    ) -> Result<Option<Audited>, Error> {
        let entries = audit::of_run(&stack.key(), run, self.now());
        let has_diff = entries.first().is_some_and(|entry| entry.diff_digest.is_some());
        let mut diff = None;
        if has_diff && !(run.phase().is_finished() && run.approval().is_some()) {
            let found = self.parts.stack_api.diff(stack, &names::diff(&run.name_any())).await?;
            diff = found
                .filter(|diff| diff.is_of(&run.spec.plan))
                .as_ref()
                .map(Stored::of)
                .transpose()?;
        }
        self.audit(stack, &entries, diff.as_ref()).await
    }
}

impl Flow {
    /// Records an entry about a Stack that may be gone.
    pub async fn audit(&self, entry: Entry) -> Result<(), Error> {
        let trail = self.parts.store.trail(&entry.stack);
        let recorded = trail.record(&[entry], None, 0, self.runtime.now()).await?;
        self.parts.stack_api.export(&recorded).await;
        Ok(())
    }
}
