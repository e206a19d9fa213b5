//! A runner as a child process, on a Unix socket.

use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;

use furrow_api::RunnerRef;
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio_stream::wrappers::UnixListenerStream;

use super::{Service, serve};
use crate::private_files::private_folder;

/// Serves orders until standard input closes. Its address is the first line of standard output.
pub async fn serve_parent(home: &Path) -> io::Result<()> {
    let opened = listen(home);
    let greeting = opened.as_ref().map(|(runner, ..)| runner).map_err(ToString::to_string);
    writeln!(io::stdout(), "{}", serde_json::to_string(&greeting)?)?;
    let (_, listener, _socket_folder, service) = opened?;
    // Tokio's own reader of standard input would keep the process from exiting.
    let (close, closed) = tokio::sync::oneshot::channel::<()>();
    std::thread::spawn(move || (io::copy(&mut io::stdin(), &mut io::sink()), close));
    let closed = async { closed.await.unwrap_or_default() };
    serve(Arc::new(service), UnixListenerStream::new(listener), closed).await
}

fn listen(home: &Path) -> io::Result<(RunnerRef, UnixListener, TempDir, Service)> {
    // A socket's path has about a hundred bytes at most, so it can't be under `home`.
    let folder = private_folder("furrow-runner-", &std::env::temp_dir())?;
    let (socket, service) = (folder.path().join("socket"), Service::new(home, None)?);
    let runner = RunnerRef {
        name: folder.path().file_name().unwrap_or_default().to_string_lossy().into_owned(),
        address: format!("unix://{}", socket.display()),
        home: service.home_id.clone(),
        instance: service.instance.clone(),
        cluster: None,
    };
    Ok((runner, UnixListener::bind(&socket)?, folder, service))
}
