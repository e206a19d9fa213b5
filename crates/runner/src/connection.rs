//! The controller's side of the protocol.

use std::sync::Arc;

use furrow_api::RunnerRef;
use furrow_core::{Digest, Problem};
use tonic::transport::{Channel, Endpoint};
use tonic::{Code, Status, Streaming};

use crate::protocol::runner_client::RunnerClient;
use crate::protocol::{
    BlobRef, CHUNK, CancelRequest, Chunk, Event, FollowRequest, MAX_MESSAGE, Order, OrderRef, fault,
};

/// A way to one runner. It connects when it is used, and again if the connection breaks.
#[derive(Clone)]
pub struct Connection {
    /// The runner.
    pub runner: RunnerRef,
    client: RunnerClient<Channel>,
}

/// An order's events.
pub struct Events(Streaming<Event>);

fn failed(status: Status) -> Problem {
    fault(status.message())
}

impl Connection {
    /// A way to the runner at this address.
    pub fn new(runner: RunnerRef) -> Result<Self, Problem> {
        let channel = Endpoint::from_shared(runner.address.clone()).map_err(fault)?.connect_lazy();
        Ok(Self {
            runner,
            client: RunnerClient::new(channel).max_decoding_message_size(MAX_MESSAGE),
        })
    }

    /// Starts the order, first giving the runner those of `blobs` that it lacks.
    pub async fn start(&self, order: &Order, blobs: &[(Digest, Arc<[u8]>)]) -> Result<(), Problem> {
        let mut client = self.client.clone();
        let missing = client.start(order.clone()).await.map_err(failed)?.into_inner().missing;
        if missing.is_empty() {
            return Ok(());
        }
        for (_, bytes) in
            blobs.iter().filter(|(digest, _)| missing.iter().any(|name| name == digest.as_str()))
        {
            let bytes = bytes.clone();
            let starts = (0..bytes.len()).step_by(CHUNK);
            let chunk = move |start: usize| Chunk {
                data: bytes[start..bytes.len().min(start + CHUNK)].to_vec(),
            };
            client.upload(tokio_stream::iter(starts.map(chunk))).await.map_err(failed)?;
        }
        match client.start(order.clone()).await.map_err(failed)?.into_inner().missing.first() {
            Some(digest) => Err(fault(format!("it still lacks the blob {digest}"))),
            None => Ok(()),
        }
    }

    /// The order's events from number `from` on. `None` if it never started, and now never will.
    pub async fn follow(&self, id: &str, from: u64) -> Result<Option<Events>, Problem> {
        match self.client.clone().follow(FollowRequest { id: id.into(), from }).await {
            Ok(events) => Ok(Some(Events(events.into_inner()))),
            Err(status) if status.code() == Code::NotFound => Ok(None),
            Err(status) => Err(failed(status)),
        }
    }

    /// A blob that an event names. `None` if a newer state has replaced it.
    pub async fn download(&self, digest: &str) -> Result<Option<Vec<u8>>, Problem> {
        let mut chunks = match self.client.clone().download(BlobRef { digest: digest.into() }).await
        {
            Err(status) if status.code() == Code::NotFound => return Ok(None),
            chunks => chunks.map_err(failed)?.into_inner(),
        };
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.message().await.map_err(failed)? {
            bytes.extend(chunk.data);
        }
        if Digest::of(&bytes).as_str() != digest {
            return Err(fault(format!("the blob {digest} came damaged")));
        }
        Ok(Some(bytes))
    }

    /// Tells the runner that all the order made is stored.
    pub async fn acknowledge(&self, id: &str) -> Result<(), Problem> {
        self.client.clone().acknowledge(OrderRef { id: id.into() }).await.map(drop).map_err(failed)
    }

    /// Interrupts the order, which then ends with `why` as its failure.
    pub async fn cancel(&self, id: &str, why: Problem) -> Result<(), Problem> {
        let request = CancelRequest { id: id.into(), why: Some(why.into()) };
        self.client.clone().cancel(request).await.map(drop).map_err(failed)
    }
}

impl Events {
    /// The next event. It is an error to ask for one after the last.
    pub async fn next(&mut self) -> Result<Event, Problem> {
        self.0.message().await.map_err(failed)?.ok_or_else(|| fault("its events stopped early"))
    }
}
