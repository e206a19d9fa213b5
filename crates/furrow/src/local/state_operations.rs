//! The one state operation that a command with no cluster may have.

use async_trait::async_trait;
use furrow_api::Subject;
use furrow_core::recovery::state_operation::Reply;
use furrow_flow::{Error, OperationRequest, StateOperations};
use parking_lot::{Mutex, MutexGuard};

/// The state operation until it has a reply, and then that reply.
#[derive(Default)]
pub struct OneStateOperation(Mutex<(Option<OperationRequest>, Option<Reply>)>);

impl OneStateOperation {
    pub fn slots(&self) -> MutexGuard<'_, (Option<OperationRequest>, Option<Reply>)> {
        self.0.lock()
    }
}

#[async_trait]
impl StateOperations for OneStateOperation {
    async fn open(&self, _: &Subject) -> Result<Vec<OperationRequest>, Error> {
        Ok(self.slots().0.iter().cloned().collect())
    }

    /// With no cluster, the state is a file that needs no handing over.
    async fn payload(&self, _: &Subject, _: &str) -> Result<Vec<u8>, Error> {
        Ok(Vec::new())
    }

    async fn reply(&self, _: &Subject, _: &str, reply: &Reply, _: &[u8]) -> Result<(), Error> {
        *self.slots() = (None, Some(reply.clone()));
        Ok(())
    }
}
