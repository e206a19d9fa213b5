//! A runner's life, as a child process or in a pod.

mod child;
mod container;
mod pod;
mod service;
mod token;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use furrow_api::Reason;
use furrow_core::Problem;
use tokio::signal::unix::{SignalKind, signal};
use tonic::transport::server::Connected;

pub use self::child::serve_parent;
pub use self::pod::{PORT, serve_pod};
use self::service::Service;
use crate::Stream;
use crate::protocol::MAX_MESSAGE;
use crate::protocol::wire::runner_server::RunnerServer;

/// Serves until the runner is `unwanted`, upon which a plan is interrupted and an apply goes on, or
/// until a termination signal, which interrupts either. It never returns with an apply that is not
/// acknowledged.
async fn serve<S: Stream + Connected>(
    service: Arc<Service>,
    incoming: impl futures::Stream<Item = io::Result<S>> + Send + 'static,
    unwanted: impl Future<Output = ()>,
) -> io::Result<()> {
    let mut terminate = signal(SignalKind::terminate())?;
    let server = RunnerServer::from_arc(service.clone()).max_decoding_message_size(MAX_MESSAGE);
    let (dismiss, dismissed) = tokio::sync::oneshot::channel::<()>();
    let serving = tonic::transport::Server::builder()
        .http2_adaptive_window(Some(true))
        .serve_with_incoming_shutdown(server, incoming, async {
            dismissed.await.unwrap_or_default()
        });
    let serving = tokio::spawn(serving);

    let why = Problem::new(
        Reason::Interrupted,
        "The runner was told to stop, and interrupted the engine",
    );
    let terminated = async {
        terminate.recv().await;
        service.interrupt(why.clone(), true);
    };
    let orphaned = async {
        unwanted.await;
        service.interrupt(why.clone(), false);
        service.drained().await;
    };
    tokio::select! {
        () = terminated => service.drained().await,
        () = orphaned => {}
    }
    // Lets the answer to the last acknowledgement out.
    drop(dismiss);
    let _ = tokio::time::timeout(Duration::from_secs(1), serving).await;
    Ok(())
}
