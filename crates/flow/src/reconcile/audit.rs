//! What a reconcile records in the audit trail.

use furrow_api::{Audited, Run};
use furrow_core::audit::{Entry, Event};
use furrow_core::reconcile::account;
use furrow_store::{Error, StateStore, VersionOrigin};

use super::Reconcile;

impl Reconcile<'_> {
    /// Remembers how far the trail goes. If the store has no room, the Stack goes on, since that may
    /// free some, and the entry that is lost shows as a gap.
    pub(super) fn note_audited(
        &mut self,
        recorded: Result<Option<Audited>, Error>,
    ) -> Result<(), Error> {
        let newest = match recorded {
            Err(error) if error.is_full() => {
                tracing::warn!(stack = %self.stack.key(), %error, "the audit trail lacks an entry");
                Some(Audited {
                    number: self.record.audited.map_or(0, |known| known.number) + 1,
                    at: self.now,
                })
            }
            recorded => recorded?,
        };
        newest.into_iter().for_each(|entry| account::audited(&mut self.record, entry));
        Ok(())
    }

    pub(super) async fn audit(&mut self, entry: Entry) -> Result<(), Error> {
        let recorded = self.runtime.audit(&self.stack, &[entry], None).await;
        self.note_audited(recorded)
    }

    pub(super) async fn audit_run(&mut self, run: &Run) -> Result<(), Error> {
        let recorded = self.runtime.audit_run(&self.stack, run).await;
        self.note_audited(recorded)
    }

    /// Records in the audit trail a state that a plain engine has written since the last status update.
    pub(super) async fn audit_plain_engine(
        &mut self,
        state_store: &StateStore,
    ) -> Result<(), Error> {
        let shown = self.before.as_ref().and_then(|status| status.state.as_ref()?.serial);
        let is_new = |version: &&furrow_store::Version| {
            version.origin == VersionOrigin::Engine && Some(version.serial) != shown
        };
        let Some(version) = state_store.head().current().filter(is_new) else { return Ok(()) };
        let (id, message) = (
            format!("version-{}", version.blob.name),
            format!("A plain engine wrote the state (serial {})", version.serial),
        );
        self.audit(self.runtime.entry(&self.stack, &id, Event::StateWritten, "", &message)).await
    }
}
