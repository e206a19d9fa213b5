//! Taking in the journal of an apply: confirming its events to the runner, and storing its records.

use std::collections::BTreeSet;
use std::time::Duration;

use furrow_core::recovery::journal::Sealed;
use furrow_runner::Connection;
use furrow_store::{Error, StateStore};
use jiff::Timestamp;
use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

/// How often the lease is renewed while nothing happens.
const RENEWAL: Duration = Duration::from_secs(1);

/// The records that have come in.
#[derive(Default)]
pub(super) struct Backlog {
    /// The numbers of those that are stored. `None` until the store has been asked.
    known: Option<BTreeSet<u64>>,
    waiting: Vec<Sealed>,
}

impl Backlog {
    pub fn add(&mut self, records: Vec<Sealed>) {
        self.waiting.extend(records);
    }

    /// Stores the records that the store lacks. A follower is given them all again from the start.
    pub async fn store(&mut self, state_store: &mut StateStore, run: &str) -> Result<(), Error> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let known = match &mut self.known {
            Some(known) => known,
            unread => {
                unread.insert(state_store.journal().await?.iter().map(|one| one.number).collect())
            }
        };
        self.waiting.retain(|record| !known.contains(&record.number));
        if !self.waiting.is_empty() {
            state_store.extend_journal(run, &self.waiting).await?;
        }
        known.extend(self.waiting.drain(..).map(|record| record.number));
        Ok(())
    }
}

/// Confirms events to a runner in the background, for as long as it is kept.
pub(super) struct Confirmer {
    next: watch::Sender<u64>,
    lease_ends: watch::Receiver<Option<Timestamp>>,
    _task: AbortOnDropHandle<()>,
}

impl Confirmer {
    /// `follower` is a random number.
    pub fn start(connection: Connection, order: String, follower: u64) -> Self {
        let ((next, mut received), (lease, lease_ends)) = (watch::channel(0), watch::channel(None));
        let task = tokio::spawn(async move {
            loop {
                let next = *received.borrow_and_update();
                if let Ok(Some(end)) = connection.confirm(&order, follower, next).await {
                    lease.send_replace(Some(end));
                }
                let _ = tokio::time::timeout(RENEWAL, received.changed()).await;
            }
        });
        Self { next, lease_ends, _task: AbortOnDropHandle::new(task) }
    }

    /// Says that the event of this number has been taken in, and all before it.
    pub fn confirm(&self, event: u64) {
        self.next.send_modify(|next| *next = (event + 1).max(*next));
    }

    /// Whether every call that went ahead before this time was confirmed here. The time is by the clock of
    /// the runner's node, and may be cut to the second, as a kubelet reports it.
    pub fn covers(&self, time: Timestamp) -> bool {
        self.lease_ends.borrow().is_some_and(|end| time + Duration::from_secs(1) < end)
    }
}
