//! Running one of the engine's commands behind the proxy, and passing on what that reports.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use furrow_proxy::{JournalSetup, Notice, ProviderSetup, Setup, Signal};
use futures::StreamExt;
use futures::future::{BoxFuture, FutureExt, ready};
use futures::stream::FuturesOrdered;
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{UnixListener, UnixStream};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::schemas;
use crate::confirmations::Confirmations;
use crate::event_log::EventLog;
use crate::executor::Stop;
use crate::private_files::private_folder;
use crate::protocol::Event;

/// The commands that load providers.
const SERVED: [&str; 4] = ["plan", "apply", "show", "validate"];
/// How long the proxy has to end its providers once the order is being stopped.
const GRACE: Duration = Duration::from_secs(3);

/// What the proxy is given for each command of an order.
#[derive(Clone)]
pub(crate) struct Proxy {
    pub providers: Vec<ProviderSetup>,
    /// See [`Setup::types`].
    pub types: Option<BTreeSet<String>>,
    /// Set for an apply.
    pub journal: Option<JournalSetup>,
    pub events: EventLog,
    pub confirmations: Confirmations,
    /// The first thing that has gone wrong with it.
    pub trouble: Arc<Mutex<Option<String>>>,
}

/// The proxy of one command.
pub(crate) struct Session {
    folder: TempDir,
    engine_ended: CancellationToken,
    relay: AbortOnDropHandle<()>,
}

impl Proxy {
    /// `None` for a command that loads no provider.
    pub fn open(&self, command: &OsStr) -> io::Result<Option<Session>> {
        if !SERVED.iter().any(|served| command == *served) {
            return Ok(None);
        }
        // A socket's path has about a hundred bytes at most, so it can't be in the working folder.
        let folder = private_folder("furrow-proxy-", &std::env::temp_dir())?;
        let setup = Setup {
            providers: self.providers.clone(),
            types: self.types.clone(),
            starts_ahead: command != "show",
            sockets: folder.path().into(),
            journal: self.journal.clone(),
        };
        fs::write(folder.path().join("setup"), serde_json::to_vec(&setup)?)?;
        let (listener, engine_ended) =
            (UnixListener::bind(setup.runner_socket())?, CancellationToken::new());
        let relay = Relay { proxy: self.clone(), is_ready: false, is_done: false };
        let relay = AbortOnDropHandle::new(tokio::spawn(relay.run(listener, engine_ended.clone())));
        Ok(Some(Session { folder, engine_ended, relay }))
    }

    pub fn note_trouble(&self, trouble: impl ToString) {
        self.trouble.lock().get_or_insert_with(|| trouble.to_string());
    }
}

impl Session {
    /// The command line that starts the proxy and becomes `engine`. The engine's arguments follow.
    pub fn command_line(&self, engine: &Path) -> Vec<OsString> {
        let mut words = furrow_programs::own_command_line();
        let setup = self.folder.path().join("setup");
        words.extend(["proxy".into(), "launch".into(), setup.into(), "--".into(), engine.into()]);
        words
    }

    /// Waits for the proxy to end after its engine. If that was killed, calls may still be under way.
    pub async fn close(self, stop: &Stop) {
        self.engine_ended.cancel();
        let stopped = async {
            stop.requested().await;
            tokio::time::sleep(GRACE).await;
        };
        tokio::select! {
            _ = self.relay => {}
            () = stopped => {}
        }
    }
}

/// Turns the proxy's notices into events.
struct Relay {
    proxy: Proxy,
    is_ready: bool,
    is_done: bool,
}

impl Relay {
    async fn run(mut self, listener: UnixListener, engine_ended: CancellationToken) {
        tokio::select! {
            biased;
            Ok((stream, _)) = listener.accept() => self.converse(stream, &engine_ended).await,
            () = engine_ended.cancelled() => {}
        }
        if !self.is_ready {
            self.proxy.note_trouble("it did not start");
        } else if !self.is_done && !engine_ended.is_cancelled() {
            self.proxy.note_trouble("it ended before the engine did");
        }
    }

    /// Ends when the proxy does.
    async fn converse(&mut self, stream: UnixStream, engine_ended: &CancellationToken) {
        let (reader, mut writer) = stream.into_split();
        let (mut lines, mut waiting) = (BufReader::new(reader).lines(), FuturesOrdered::new());
        let mut is_told = false;
        loop {
            let signal = tokio::select! {
                line = lines.next_line() => {
                    let notice = line.ok().flatten().and_then(|line| serde_json::from_str(&line).ok());
                    let Some(notice) = notice else { return };
                    waiting.push_back(self.take(notice));
                    continue;
                }
                Some(()) = waiting.next() => Signal::Taken,
                () = engine_ended.cancelled(), if !is_told => {
                    is_told = true;
                    Signal::Ended
                }
            };
            // If the proxy is gone, the next read says so.
            let _ = writer.write_u8(signal as u8).await;
        }
    }

    /// Passes the notice on. The future ends when the proxy may go on.
    fn take(&mut self, notice: Notice) -> BoxFuture<'static, ()> {
        let Proxy { events, confirmations, providers, .. } = &self.proxy;
        let hold = |event| confirmations.hold(|| events.emit_counted(event));
        match notice {
            Notice::Creating(addresses) => return hold(Event::Creating(addresses)),
            Notice::Recorded(records) => return hold(Event::Recorded(records)),
            Notice::Ready => {
                self.is_ready = true;
                if self.proxy.journal.is_some() {
                    confirmations.open();
                    events.emit(Event::JournalOpened);
                }
            }
            Notice::Done => self.is_done = true,
            Notice::Learned(address) => {
                events.emit(Event::Text(format!("Cached the schema of {address}")));
                for provider in providers.iter().filter(|provider| provider.address == address) {
                    // Other runners can ask the provider themselves.
                    let _ = schemas::share(&provider.schema_file, events);
                }
            }
            Notice::Trouble(trouble) => self.proxy.note_trouble(trouble),
        }
        ready(()).boxed()
    }
}
