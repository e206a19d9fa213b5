//! The log of the commands that keep running.

use std::io::IsTerminal;

use tracing_subscriber::EnvFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

/// Logs to standard error, at the levels in `FURROW_LOG`.
pub fn start(format: LogFormat) {
    let filter =
        EnvFilter::try_from_env("FURROW_LOG").unwrap_or_else(|_| EnvFilter::new("furrow=info"));
    let (stderr, colour) = (std::io::stderr, std::io::stderr().is_terminal());
    let log =
        tracing_subscriber::fmt().with_env_filter(filter).with_target(false).with_writer(stderr);
    match format {
        LogFormat::Text => log.with_ansi(colour).init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
}
