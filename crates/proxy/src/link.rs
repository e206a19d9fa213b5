//! The proxy's connection to the runner: lines of JSON one way, and single bytes the other.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use furrow_core::recovery::journal::Sealed;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::{Mutex, Notify, watch};

/// How long calls wait once the runner is gone. In a pod, all its processes are killed in that time,
/// so no call begins of which the controller has not heard.
const AFTER_DEATH: Duration = Duration::from_secs(1);

/// What the proxy tells the runner.
#[derive(Serialize, Deserialize)]
pub enum Notice {
    /// The proxy is ready to serve the engine.
    Ready,
    /// The engine has ended, and the proxy is ending too. This may arrive before the runner sees the engine exit.
    Done,
    /// It has written the schema of the provider with this address to the cache.
    Learned(String),
    /// Something has gone wrong that might not have without the proxy.
    Trouble(String),
    /// It is about to ask a provider to create the resource at one of these addresses.
    Creating(Vec<String>),
    /// It has added these records to the journal.
    Recorded(Vec<Sealed>),
}

/// What the runner tells the proxy.
#[repr(u8)]
pub enum Signal {
    /// It has dealt with one more notice.
    Taken = b'.',
    /// The engine has ended.
    Ended = b'e',
}

pub(crate) struct Link {
    /// The socket's write half, and the number of notices that have been sent on it.
    writer: Mutex<(OwnedWriteHalf, u64)>,
    /// How many notices the runner has dealt with. The channel closes once the runner is gone.
    taken: watch::Receiver<u64>,
    /// Notified when the runner says that the engine has ended.
    pub engine_ended: Arc<Notify>,
}

async fn listen(mut reader: OwnedReadHalf, taken: watch::Sender<u64>, engine_ended: Arc<Notify>) {
    while let Ok(signal) = reader.read_u8().await {
        if signal == Signal::Ended as u8 {
            engine_ended.notify_one();
        } else {
            taken.send_modify(|count| *count += 1);
        }
    }
    tokio::time::sleep(AFTER_DEATH).await;
}

impl Link {
    pub async fn connect(socket: &Path) -> io::Result<Self> {
        let (reader, writer) = UnixStream::connect(socket).await?.into_split();
        let ((counter, taken), engine_ended) = (watch::channel(0), Arc::<Notify>::default());
        tokio::spawn(listen(reader, counter, engine_ended.clone()));
        Ok(Self { writer: Mutex::new((writer, 0)), taken, engine_ended })
    }

    /// Sends the notice, and returns its number, from 1.
    pub async fn send(&self, notice: &Notice) -> u64 {
        let line = serde_json::to_string(notice).expect("a notice has no maps") + "\n";
        let (writer, sent) = &mut *self.writer.lock().await;
        // The command goes on without its runner.
        let _ = writer.write_all(line.as_bytes()).await;
        *sent += 1;
        *sent
    }

    /// Waits until the runner has dealt with the notice of this number, or is gone.
    pub async fn await_taken(&self, number: u64) {
        let _ = self.taken.clone().wait_for(|taken| *taken >= number).await;
    }
}
