//! Taking on the one-off operation that a sync asks for, once.

use furrow_core::Digest;
use furrow_store::Shelf;

use super::Pass;
use crate::Error;

impl Pass<'_> {
    /// Sets the record's operation from a sync that is new. A plain sync drops it.
    pub(super) fn take_on_operation(&mut self, shelf: &Shelf) {
        if self
            .stack
            .sync_request()
            .is_some_and(|token| shelf.head().spent_operation != Some(Digest::of(token)))
        {
            self.record.operation = self.stack.requested_operation().unwrap_or_default();
        }
        let retried = self.stack.sync_request().is_some() && self.record.failure.is_some();
        self.record.destroy_from_source |= retried && self.stack.is_deleting();
        self.record.operation.take_if(|_| self.stack.is_deleting());
    }

    /// Notes in the store that the sync's operation has been taken on, once the status says so.
    pub(super) async fn spend_operation(&mut self, shelf: &mut Shelf) -> Result<(), Error> {
        if self.stack.sync_request().is_none()
            && matches!(self.stack.requested_operation(), Ok(Some(_)))
        {
            let spent = self.status().last_handled_sync.as_ref().map(Digest::of);
            shelf.set(|head| head.spent_operation.clone_from(&spent)).await?;
        }
        Ok(())
    }
}
