//! The proxy's process: listening for the engine, and ending after it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use futures::future::{join_all, try_join_all};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper::server::conn::http2;
use hyper_util::rt::{TokioExecutor, TokioIo};
use rustix::process::{Pid, getppid};
use serde_json::{Value, json};
use tokio::net::{UnixListener, UnixStream};
use tokio::signal::unix::{SignalKind, signal};

use crate::connection::Connection;
use crate::grpc::{Call, Code, WINDOW, refusal};
use crate::link::{Link, Notice};
use crate::provider::Provider;
use crate::recorder::Recorder;
use crate::setup::{ProviderSetup, Setup};

/// How often it looks whether the engine has ended, in case no runner is there to say so.
const TICK: Duration = Duration::from_millis(100);
const FOREIGN: &str = "this is Furrow's proxy for another engine. A script that runs an engine by its path must first unset TF_REATTACH_PROVIDERS";

struct Server {
    link: Arc<Link>,
    recorder: Option<Arc<Recorder>>,
    /// The first process to connect. It may be a child of the proxy's parent, if that is a wrapper.
    engine: OnceLock<Option<i32>>,
}

/// Serves its parent, which becomes the engine, until that has ended. It removes the file with its
/// [`Setup`], which has the journal's key.
pub fn serve(setup_file: &Path) -> io::Result<()> {
    let parent = getppid();
    let setup: Setup = serde_json::from_slice(&std::fs::read(setup_file)?)?;
    std::fs::remove_file(setup_file)?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        // Like a provider, it leaves an interrupt to the engine.
        let _interrupts = signal(SignalKind::interrupt())?;
        let link = Arc::new(Link::connect(&setup.runner_socket()).await?);
        if let Err(error) = run(setup, link.clone(), parent).await {
            link.send(&Notice::Trouble(error.to_string())).await;
        }
        Ok(())
    })
}

async fn run(mut setup: Setup, link: Arc<Link>, parent: Option<Pid>) -> io::Result<()> {
    let recorder = setup.journal.take().map(|journal| Recorder::open(journal, link.clone()));
    let recorder = recorder.transpose()?.map(Arc::new);
    let open = async |own: &ProviderSetup| match Provider::open(own, &setup, &link).await {
        Ok(provider) => Ok(Arc::new(provider)),
        Err(error) => Err(io::Error::other(format!("{} can't be served: {error}", own.address))),
    };
    let providers = try_join_all(setup.providers.iter().map(open)).await?;

    let server = Arc::new(Server { link: link.clone(), recorder, engine: OnceLock::new() });
    let mut entries = BTreeMap::new();
    for (number, provider) in providers.iter().enumerate() {
        let socket = setup.sockets.join(number.to_string());
        tokio::spawn(server.clone().accept(UnixListener::bind(&socket)?, provider.clone()));
        entries.insert(&provider.address, reattach_entry(provider, &socket));
    }
    link.send(&Notice::Ready).await;
    writeln!(io::stdout(), "{}", json!(entries))?;

    while getppid() == parent {
        let _ = tokio::time::timeout(TICK, link.engine_ended.notified()).await;
    }
    // If the engine was killed, what its calls still make is recorded all the same.
    if let Some(recorder) = &server.recorder {
        recorder.await_calls().await;
    }
    join_all(providers.iter().map(|provider| provider.end())).await;
    link.send(&Notice::Done).await;
    Ok(())
}

fn reattach_entry(provider: &Provider, socket: &Path) -> Value {
    // Without `Test`, the engine would end the proxy when it is done with one instance of a provider.
    json!({
        "Protocol": "grpc", "ProtocolVersion": provider.schema.protocol, "Pid": std::process::id(),
        "Test": true, "Addr": {"Network": "unix", "String": socket},
    })
}

impl Server {
    async fn accept(self: Arc<Self>, listener: UnixListener, provider: Arc<Provider>) {
        while let Ok((stream, _)) = listener.accept().await {
            let connection =
                Connection::new(provider.clone(), self.link.clone(), self.recorder.clone());
            // A provisioner inherits the engine's environment. An engine that it runs must not get these
            // providers, which have this Stack's credentials and versions.
            let peer = stream.peer_cred().ok().and_then(|peer| peer.pid());
            let is_engine = *self.engine.get_or_init(|| peer) == peer;
            tokio::spawn(converse(stream, is_engine.then(|| Arc::new(connection))));
        }
    }
}

/// Serves the gRPC calls on one socket. If `connection` is `None`, every call is refused.
async fn converse(stream: UnixStream, connection: Option<Arc<Connection>>) -> hyper::Result<()> {
    let service = hyper::service::service_fn(move |request: http::Request<Incoming>| {
        let connection = connection.clone();
        async move {
            let Some(connection) = connection else { return Ok(refusal(Code::Refused, FOREIGN)) };
            let path = request.uri().path().to_owned();
            let body = request.into_body().collect().await?.to_bytes();
            Ok::<_, hyper::Error>(connection.answer(Call { path, body }).await)
        }
    });
    let mut builder = http2::Builder::new(TokioExecutor::new());
    builder.initial_stream_window_size(WINDOW).initial_connection_window_size(WINDOW);
    // `-parallelism` is the only limit on calls at once, and the engine may cancel any number of them.
    builder.max_concurrent_streams(None).max_pending_accept_reset_streams(usize::MAX);
    builder.serve_connection(TokioIo::new(stream), service).await
}
