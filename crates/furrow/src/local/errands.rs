//! The one errand that a command with no cluster may have.

use async_trait::async_trait;
use furrow_api::Stack;
use furrow_core::errand::Reply;
use furrow_flow::{Asked, Errands, Error};
use parking_lot::{Mutex, MutexGuard};

/// The errand until it has a reply, and then that reply.
#[derive(Default)]
pub struct OneErrand(Mutex<(Option<Asked>, Option<Reply>)>);

impl OneErrand {
    pub fn slots(&self) -> MutexGuard<'_, (Option<Asked>, Option<Reply>)> {
        self.0.lock()
    }
}

#[async_trait]
impl Errands for OneErrand {
    async fn open(&self, _: &Stack) -> Result<Vec<Asked>, Error> {
        Ok(self.slots().0.iter().cloned().collect())
    }

    /// With no cluster, the state is a file that needs no handing over.
    async fn payload(&self, _: &Stack, _: &str) -> Result<Vec<u8>, Error> {
        Ok(Vec::new())
    }

    async fn reply(&self, _: &Stack, _: &str, reply: &Reply, _: &[u8]) -> Result<(), Error> {
        *self.slots() = (None, Some(reply.clone()));
        Ok(())
    }
}
