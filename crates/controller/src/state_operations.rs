//! The controller's end of state operations.

use async_trait::async_trait;
use furrow_api::Subject;
use furrow_client::state_operations::{self, Envelope, LIFE, Side};
use furrow_core::State;
use furrow_core::recovery::state_operation::{Reply, StateOperation};
use furrow_flow::{Error, OperationRequest, StateOperations};
use jiff::Timestamp;
use kube::{Client, ResourceExt};

/// The most state operations that one reconcile looks at.
const MOST: usize = 16;

pub(crate) struct ClusterStateOperations(pub Client);

#[async_trait]
impl StateOperations for ClusterStateOperations {
    async fn open(&self, stack: &Subject) -> Result<Vec<OperationRequest>, Error> {
        let mut open = Vec::new();
        for (id, by) in stack.state_operations().take(MOST) {
            let envelope = Envelope::new(&self.0, stack, id);
            let is_young = |made: Timestamp| made + LIFE > Timestamp::now();
            let first = envelope
                .open()
                .await?
                .filter(|first| first.creation_timestamp().is_some_and(|made| is_young(made.0)));
            let Some(first) = first else {
                envelope.discard().await?;
                continue;
            };
            if state_operations::message(&first, Side::Reply).is_some() {
                continue;
            }
            let state_operation = state_operations::message(&first, Side::Request)
                .and_then(|json| serde_json::from_slice::<StateOperation>(json).ok());
            // The admission policy saw only the id.
            match state_operation.filter(|state_operation| id.starts_with(state_operation.kind())) {
                Some(state_operation) => {
                    open.push(OperationRequest { id: id.into(), by: by.into(), state_operation })
                }
                None => {
                    self.reply(
                        stack,
                        id,
                        &Reply::Refused("the controller does not know this state operation".into()),
                        &[],
                    )
                    .await?
                }
            }
        }
        Ok(open)
    }

    async fn payload(&self, stack: &Subject, id: &str) -> Result<Vec<u8>, Error> {
        let envelope = Envelope::new(&self.0, stack, id);
        let payload = match envelope.open().await? {
            Some(first) => envelope.read(&first, Side::Request, State::MAX_BYTES).await?,
            None => None,
        };
        payload.ok_or_else(|| {
            Error::State(format!(
                "The state came damaged, or is over {} MiB, the limit",
                State::MAX_BYTES >> 20
            ))
        })
    }

    async fn reply(
        &self,
        stack: &Subject,
        id: &str,
        reply: &Reply,
        payload: &[u8],
    ) -> Result<(), Error> {
        let envelope = Envelope::new(&self.0, stack, id);
        let Some(first) = envelope.open().await? else { return Ok(()) };
        let write = |reply: &Reply, payload| {
            envelope.write(&first, Side::Reply, serde_json::json!(reply).to_string(), payload)
        };
        match write(reply, payload).await {
            // A quota may leave no room for the payload.
            Err(error) if !payload.is_empty() => {
                Ok(write(&Reply::Refused(Error::from(error).to_string()), &[]).await?)
            }
            written => Ok(written?),
        }
    }
}
