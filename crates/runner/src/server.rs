//! A runner's life as a child process.

pub(crate) mod blobs;
pub(crate) mod journal;
mod service;

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use furrow_api::{Reason, RunnerRef};
use furrow_core::Problem;
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_stream::wrappers::UnixListenerStream;

use self::blobs::Blobs;
use self::service::Service;
use crate::executor::home_id;
use crate::protocol::MAX_MESSAGE;
use crate::protocol::runner_server::RunnerServer;

/// Serves orders on a Unix socket, whose address is the first line of standard output.
///
/// When standard input closes, a plan is interrupted and an apply goes on; a termination signal
/// interrupts either. The runner then exits, but never with an apply that is not acknowledged.
pub async fn serve(home: &Path) -> io::Result<()> {
    let opened = listen(home);
    let greeting = opened.as_ref().map(|(runner, ..)| runner).map_err(ToString::to_string);
    writeln!(io::stdout(), "{}", serde_json::to_string(&greeting)?)?;
    let (_, listener, _socket_folder, blobs) = opened?;

    let service = Arc::new(Service::new(home.into(), blobs));
    let server = RunnerServer::from_arc(service.clone()).max_decoding_message_size(MAX_MESSAGE);
    let incoming = UnixListenerStream::new(listener);
    let (dismiss, dismissed) = tokio::sync::oneshot::channel::<()>();
    let serving =
        tonic::transport::Server::builder().serve_with_incoming_shutdown(server, incoming, async {
            dismissed.await.unwrap_or_default()
        });
    let serving = tokio::spawn(serving);

    // Tokio's own reader of standard input would keep the process from exiting.
    let (close, closed) = tokio::sync::oneshot::channel::<()>();
    std::thread::spawn(move || (io::copy(&mut io::stdin(), &mut io::sink()), close));
    let mut terminate = signal(SignalKind::terminate())?;
    let why = Problem::new(
        Reason::Interrupted,
        "The runner was told to stop, and interrupted the engine",
    );
    let terminated = async {
        terminate.recv().await;
        service.interrupt(why.clone(), true);
    };
    let orphaned = async {
        let _ = closed.await;
        service.interrupt(why.clone(), false);
        service.drained().await;
    };
    tokio::select! {
        () = terminated => service.drained().await,
        () = orphaned => {}
    }
    // Lets the answer to the last acknowledgement out.
    drop(dismiss);
    let _ = tokio::time::timeout(std::time::Duration::from_secs(1), serving).await;
    Ok(())
}

fn listen(home: &Path) -> io::Result<(RunnerRef, UnixListener, TempDir, Blobs)> {
    // A socket's path has about a hundred bytes at most, so it can't be under `home`.
    let folder = blobs::private_folder("furrow-runner-", &std::env::temp_dir())?;
    let socket = folder.path().join("socket");
    let name = folder.path().file_name().unwrap_or_default().to_string_lossy().into_owned();
    let runner =
        RunnerRef { name, address: format!("unix://{}", socket.display()), home: home_id(home)? };
    Ok((runner, UnixListener::bind(&socket)?, folder, Blobs::new(&home.join("blobs"))?))
}
