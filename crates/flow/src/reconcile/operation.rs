//! Taking on a one-off operation: the one that a sync asks for, once, or a rotation that is due.

use furrow_api::Reason;
use furrow_core::reconcile::rotation;
use furrow_core::{Digest, Step};
use furrow_store::StateStore;

use super::{Reconcile, Resolution};
use crate::Error;

impl Reconcile<'_> {
    /// Sets the record's operation from a sync that is new. A plain sync drops it.
    pub(super) fn take_on_operation(&mut self, state_store: &StateStore) {
        if self
            .stack
            .sync_request()
            .is_some_and(|token| state_store.head().spent_operation != Some(Digest::of(token)))
        {
            self.record.operation = self.stack.requested_operation().unwrap_or_default();
            self.record.rotating = false;
        }
        rotation::revise(&mut self.record, &self.stack.spec);
        // What was kept for the destroy may be damaged, which stops it before any plan can fail.
        let is_held =
            self.stack.ready().is_some_and(|ready| Reason::StateConflict.is(&ready.reason));
        let retried =
            self.stack.sync_request().is_some() && (self.record.failure.is_some() || is_held);
        self.record.destroy_from_source |= retried && self.stack.is_deleting();
        self.record.operation.take_if(|_| self.stack.is_deleting());
    }

    /// A rotation waits until the Stack has nothing else to do.
    pub(super) fn rotate_if_due(&mut self, step: &Step) {
        if matches!(step, Step::Rest(_))
            && self.record.caught_up.is_some()
            && self.record.operation.is_none()
        {
            rotation::advance(&mut self.record, &self.stack.spec, self.now);
        }
    }

    /// Keeps what a `--target` leaves out from being applied by the approval mode a moment later.
    pub(super) fn note_left_out(&mut self, step: &Step, resolution: &Resolution) {
        let is_targeted = self.record.operation.as_ref().is_some_and(|one| !one.target.is_empty());
        if let (Step::Apply(_), Ok(resolved), true) = (step, resolution, is_targeted) {
            self.record.left_out = Some(resolved.plain.inputs.clone());
        }
    }

    /// Notes in the store that the sync's operation has been taken on, once the status says so.
    pub(super) async fn spend_operation(
        &mut self,
        state_store: &mut StateStore,
    ) -> Result<(), Error> {
        if self.stack.sync_request().is_none()
            && matches!(self.stack.requested_operation(), Ok(Some(_)))
        {
            let spent = self.status().last_handled_sync.as_ref().map(Digest::of);
            state_store.set(|head| head.spent_operation.clone_from(&spent)).await?;
        }
        Ok(())
    }
}
