//! Lending this terminal to a program in a runner's pod.

use std::io::{self, IsTerminal};

use anyhow::{Context, Result, bail};
use furrow_api::RunnerRef;
use furrow_client::StackClient;
use futures::SinkExt;
use kube::api::TerminalSize;
use rustix::termios::{OptionalActions, Termios, tcgetattr, tcgetwinsize, tcsetattr};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::signal::unix::{SignalKind, signal};

use crate::signals::stop_signal;

/// Passes every key on as it is, until it is dropped.
struct Raw(Termios);

impl Raw {
    fn enter() -> io::Result<Self> {
        let before = tcgetattr(io::stdin())?;
        let mut raw = before.clone();
        raw.make_raw();
        tcsetattr(io::stdin(), OptionalActions::Now, &raw)?;
        Ok(Self(before))
    }
}

impl Drop for Raw {
    fn drop(&mut self) {
        let _ = tcsetattr(io::stdin(), OptionalActions::Now, &self.0);
    }
}

/// Copies until either end closes, which the exit status then explains.
async fn pass(from: Option<impl AsyncRead + Unpin>, to: Option<impl AsyncWrite + Unpin>) {
    if let Some((mut from, mut to)) = from.zip(to) {
        let _ = tokio::io::copy(&mut from, &mut to).await;
        let _ = to.shutdown().await;
    }
}

/// Runs `furrow` with these arguments in the runner's pod, and returns its exit code.
pub async fn run(
    client: &StackClient,
    runner: &RunnerRef,
    args: impl Iterator<Item = String>,
) -> Result<i32> {
    let is_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    let process = client.exec(runner, args, is_terminal).await;
    let mut process =
        process.context("can't enter the runner's pod, which needs the right to pods/exec")?;
    let _raw = is_terminal.then(Raw::enter).transpose()?;
    if let Some(mut sizes) = process.terminal_size() {
        let mut resized = signal(SignalKind::window_change())?;
        tokio::spawn(async move {
            while let Ok(size) = tcgetwinsize(io::stdout())
                && sizes
                    .send(TerminalSize { width: size.ws_col, height: size.ws_row })
                    .await
                    .is_ok()
            {
                resized.recv().await;
            }
        });
    }
    tokio::spawn(pass(Some(tokio::io::stdin()), process.stdin()));
    let status = process.take_status().context("the pod gives no exit status")?;
    let (output, errors) = (
        pass(process.stdout(), Some(tokio::io::stdout())),
        pass(process.stderr(), Some(tokio::io::stderr())),
    );
    let status = tokio::select! {
        (status, ..) = async { tokio::join!(status, output, errors) } => status.context("the connection to the pod broke")?,
        () = stop_signal()? => bail!("interrupted; if the command goes on in the pod, furrow cancel ends it"),
    };
    let mut causes = status.details.and_then(|details| details.causes).into_iter().flatten();
    match causes.find(|cause| cause.reason.as_deref() == Some("ExitCode")) {
        Some(cause) => Ok(cause.message.and_then(|code| code.parse().ok()).unwrap_or(1)),
        None if status.status.as_deref() == Some("Success") => Ok(0),
        None => bail!(super::plain(&status.message.unwrap_or_default())),
    }
}
