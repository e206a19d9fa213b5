//! The controller's side of the protocol.

use std::fs::File;
use std::io;
use std::time::Duration;

use furrow_api::RunnerRef;
use furrow_core::{Digest, Problem};
use futures::TryFutureExt;
use hyper_util::rt::TokioIo;
use jiff::Timestamp;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::UnixStream;
use tonic::body::Body;
use tonic::codegen::{StdError, http};
use tonic::transport::Endpoint;
use tonic::{Code, Status, Streaming};
use tower::util::BoxCloneSyncService;
use tower::{Service, ServiceExt};

use crate::protocol::wire::runner_client::RunnerClient;
use crate::protocol::wire::{
    self, BlobRef, CancelRequest, Confirmation, Done, FollowRequest, Greeting, Offered, OrderRef,
    Renewal,
};
use crate::protocol::{Event, MAX_MESSAGE, Order, fault};
use crate::upload::{BlobSource, Blobs};

/// How long a runner has to take a connection, to greet, and to answer a ping.
const SILENCE: Duration = Duration::from_secs(10);
/// The largest blob that is accepted from a runner. A module's code can influence what a runner sends.
const MAX_BLOB: usize = 1024 * 1024 * 1024;

/// What the protocol is spoken over.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin + 'static {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin + 'static> Stream for T {}

type Transport = BoxCloneSyncService<http::Request<Body>, http::Response<Body>, Status>;

/// A client for one runner. It connects on first use, and reconnects if the connection breaks.
#[derive(Clone)]
pub struct Connection {
    /// The runner.
    pub runner: RunnerRef,
    client: RunnerClient<Transport>,
}

/// An order's events.
pub struct Events(Streaming<wire::Event>);

fn failed(status: Status) -> Problem {
    match std::error::Error::source(&status) {
        Some(cause) => fault(furrow_http::cause(cause)),
        None => fault(status.message()),
    }
}

impl Connection {
    /// Creates a client that reaches the runner over the streams that `dial` opens.
    pub fn new<F>(runner: RunnerRef, dial: impl Fn() -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<Box<dyn Stream>>> + Send + 'static,
    {
        let connector = tower::service_fn(move |_| Box::pin(dial().map_ok(TokioIo::new)));
        // A node that dies closes no connection.
        let channel = Endpoint::from_static("http://runner")
            .connect_timeout(SILENCE)
            .http2_keep_alive_interval(SILENCE)
            .keep_alive_timeout(SILENCE * 3)
            .http2_adaptive_window(true)
            .connect_with_connector_lazy(connector);
        Self::over(runner, channel)
    }

    /// Creates a client whose calls are answered by `service`.
    pub fn over<S>(runner: RunnerRef, service: S) -> Self
    where
        S: Service<http::Request<Body>, Response = http::Response<Body>>
            + Clone
            + Send
            + Sync
            + 'static,
        S::Error: Into<StdError>,
        S::Future: Send,
    {
        let transport = Transport::new(service.map_err(|error| Status::from_error(error.into())));
        Self { runner, client: RunnerClient::new(transport).max_decoding_message_size(MAX_MESSAGE) }
    }

    /// Creates a client for a runner on this machine, over a Unix socket.
    pub(crate) fn local(runner: RunnerRef) -> Self {
        let socket = runner.address.trim_start_matches("unix://").to_owned();
        Self::new(runner, move || {
            UnixStream::connect(socket.clone()).map_ok(|stream| Box::new(stream) as Box<dyn Stream>)
        })
    }

    /// Asks whichever runner is at the address who it is.
    pub async fn greet(&self) -> Result<Greeting, Problem> {
        let greeted = tokio::time::timeout(SILENCE, self.client.clone().greet(Done {})).await;
        Ok(greeted.map_err(|_| fault("it does not answer"))?.map_err(failed)?.into_inner())
    }

    /// Whether the runner is still there, and would take an order.
    pub(crate) async fn is_free(&self) -> bool {
        self.greet().await.is_ok_and(|now| now.free && now.instance == self.runner.instance)
    }

    /// Starts the order, first giving the runner those of `blobs` that it lacks.
    pub async fn start(&self, order: &Order, blobs: &Blobs) -> Result<(), Problem> {
        let mut client = self.client.clone();
        let order = wire::Order::new(order, &self.runner.instance);
        let missing = client.start(order.clone()).await.map_err(failed)?.into_inner().missing;
        if missing.is_empty() {
            return Ok(());
        }
        for (_, source) in
            blobs.0.iter().filter(|(digest, _)| missing.iter().any(|name| name == digest.as_str()))
        {
            client.upload(tokio_stream::iter(source.clone().chunks())).await.map_err(failed)?;
        }
        match client.start(order).await.map_err(failed)?.into_inner().missing.first() {
            Some(digest) => Err(fault(format!("it still lacks the blob {digest}"))),
            None => Ok(()),
        }
    }

    /// The order's events from number `from` on. `None` if it never started, and now never will.
    pub async fn follow(&self, id: &str, from: u64) -> Result<Option<Events>, Problem> {
        let request = FollowRequest { id: id.into(), from, instance: self.runner.instance.clone() };
        match self.client.clone().follow(request).await {
            Ok(events) => Ok(Some(Events(events.into_inner()))),
            Err(status) if status.code() == Code::NotFound => Ok(None),
            Err(status) => Err(failed(status)),
        }
    }

    /// A blob that an event names. `None` if a newer state has replaced it.
    pub async fn download(&self, digest: &Digest) -> Result<Option<Vec<u8>>, Problem> {
        let mut chunks =
            match self.client.clone().download(BlobRef { digest: digest.to_string() }).await {
                Err(status) if status.code() == Code::NotFound => return Ok(None),
                chunks => chunks.map_err(failed)?.into_inner(),
            };
        let mut bytes = Vec::new();
        while let Some(chunk) = chunks.message().await.map_err(failed)? {
            bytes.extend(chunk.data);
            if bytes.len() > MAX_BLOB {
                return Err(fault(format!("a result is over {} MiB, the limit", MAX_BLOB >> 20)));
            }
        }
        if Digest::of(&bytes) != *digest {
            return Err(fault(format!("the blob {digest} came damaged")));
        }
        Ok(Some(bytes))
    }

    /// Tells the runner that all the order made is stored.
    pub async fn acknowledge(&self, id: &str) -> Result<(), Problem> {
        self.client.clone().acknowledge(OrderRef { id: id.into() }).await.map(drop).map_err(failed)
    }

    /// Gives the order the token in this kubeconfig.
    pub async fn renew(&self, id: &str, kubeconfig: String) -> Result<(), Problem> {
        self.client
            .clone()
            .renew(Renewal { id: id.into(), kubeconfig })
            .await
            .map(drop)
            .map_err(failed)
    }

    /// Says that `follower` has the order's events before number `next`, and returns the end of its lease, by the
    /// runner's clock, if that renews it.
    pub async fn confirm(
        &self,
        id: &str,
        follower: u64,
        next: u64,
    ) -> Result<Option<Timestamp>, Problem> {
        let confirmed =
            self.client.clone().confirm(Confirmation { id: id.into(), next, follower }).await;
        let lease_ends = confirmed.map_err(failed)?.into_inner().lease_ends;
        lease_ends.map(Timestamp::from_millisecond).transpose().map_err(fault)
    }

    /// Answers [`Event::WantsSchema`], with no bytes if there is no such schema.
    pub async fn offer_schema(&self, id: &str, key: String, gzip: Vec<u8>) -> Result<(), Problem> {
        let offer = Offered { id: id.into(), key, gzip };
        self.client.clone().offer(offer).await.map(drop).map_err(failed)
    }

    /// Answers [`Event::WantsPackage`], with no file if the package can't be had.
    pub async fn offer_package(
        &self,
        id: &str,
        digest: &Digest,
        archive: Option<File>,
    ) -> Result<(), Problem> {
        let mut client = self.client.clone();
        if let Some(archive) = archive {
            // If this fails, the runner finds no such blob and downloads the package by itself.
            let _ =
                client.upload(tokio_stream::iter(BlobSource::File(archive.into()).chunks())).await;
        }
        let offer = Offered { id: id.into(), key: digest.to_string(), gzip: Vec::new() };
        client.offer(offer).await.map(drop).map_err(failed)
    }

    /// Interrupts the order, which then ends with `why` as its failure.
    pub async fn cancel(&self, id: &str, why: Problem) -> Result<(), Problem> {
        let request = CancelRequest { id: id.into(), why: Some(why.into()) };
        self.client.clone().cancel(request).await.map(drop).map_err(failed)
    }
}

impl Events {
    /// The next event with its number, or with `None` in its place if it can't be read. It is an
    /// error to ask for one after the last.
    pub async fn next(&mut self) -> Result<(u64, Option<Event>), Problem> {
        let message = self.0.message().await.map_err(failed)?;
        let message = message.ok_or_else(|| fault("its events stopped early"))?;
        Ok((message.number, message.kind.and_then(|kind| kind.try_into().ok())))
    }
}
