//! Looking at one remote source for all the stacks that watch it, and waking them when it changes.

use std::sync::{Arc, Weak};
use std::time::Duration;

use async_trait::async_trait;
use furrow_core::Problem;
use tokio::sync::{Mutex, watch};
use tokio::time::Instant;

use crate::source_waker::{Changes, SourceWaker};
use crate::watchers::Watchers;

/// A source that can't be read is tried at least this often.
const RETRY: Duration = Duration::from_secs(15);

#[async_trait]
pub(crate) trait Remote: Send + Sync + 'static {
    /// What a look shows.
    type Seen: PartialEq + Send + Sync;

    /// Looks, and fetches whatever has changed since `known`.
    async fn look(&self, known: Option<Arc<Self::Seen>>) -> Result<Arc<Self::Seen>, Problem>;

    /// What has changed between two looks, if that can be told.
    async fn changes(&self, _: &Self::Seen, _: &Self::Seen) -> Option<Changes> {
        None
    }
}

struct Poll<S> {
    started: Instant,
    seen: Result<Arc<S>, Problem>,
}

pub(crate) struct Poller<R: Remote> {
    pub remote: R,
    pub watchers: watch::Sender<Watchers>,
    source_waker: Arc<SourceWaker>,
    /// Held during a fetch, so that all who ask meanwhile share the next one.
    fetching: Mutex<()>,
    poll: watch::Sender<Option<Poll<R::Seen>>>,
}

impl<R: Remote> Poller<R> {
    /// It polls for as long as anyone holds it.
    pub fn start(remote: R, source_waker: Arc<SourceWaker>) -> Arc<Self> {
        let (watchers, changes) = watch::channel(Watchers::default());
        let (fetching, poll) = (Mutex::default(), watch::Sender::new(None));
        let poller = Arc::new(Self { remote, watchers, source_waker, fetching, poll });
        tokio::spawn(keep_polling(Arc::downgrade(&poller), changes));
        poller
    }

    fn polled_since(&self, since: Option<Instant>) -> Option<Result<Arc<R::Seen>, Problem>> {
        let poll = self.poll.borrow();
        let poll = poll.as_ref().filter(|poll| since.is_none_or(|since| poll.started >= since))?;
        Some(poll.seen.clone())
    }

    /// What a poll that started no earlier than `since` has shown.
    pub async fn seen(&self, since: Option<Instant>) -> Result<Arc<R::Seen>, Problem> {
        if let Some(seen) = self.polled_since(since) {
            return seen;
        }
        let _fetching = self.fetching.lock().await;
        if let Some(seen) = self.polled_since(since) {
            return seen;
        }
        let (started, before) = (Instant::now(), self.polled_since(None));
        let seen = self.remote.look(before.clone().and_then(Result::ok)).await;
        let before = before.filter(|before| *before != seen);
        let changes = match (&before, &seen) {
            (Some(Ok(before)), Ok(now)) => self.remote.changes(before, now).await,
            _ => None,
        };
        self.poll.send_replace(Some(Poll { started, seen: seen.clone() }));
        if before.is_some() {
            self.source_waker.ring(self.watchers.borrow().stacks(), changes.as_ref());
        }
        seen
    }
}

async fn keep_polling<R: Remote>(poller: Weak<Poller<R>>, mut watchers: watch::Receiver<Watchers>) {
    let mut last = Instant::now();
    let Some(mut polls) = poller.upgrade().map(|poller| poller.poll.subscribe()) else {
        return;
    };
    loop {
        let mut interval = watchers.borrow_and_update().shortest_interval().unwrap_or(RETRY);
        if let Some(poll) = polls.borrow_and_update().as_ref() {
            last = last.max(poll.started);
            if poll.seen.is_err() {
                interval = interval.min(RETRY);
            }
        }
        tokio::select! {
            changed = watchers.changed() => if changed.is_err() { return },
            changed = polls.changed() => if changed.is_err() { return },
            () = tokio::time::sleep_until(last + interval) => {
                let Some(poller) = poller.upgrade() else { return };
                // The watchers are woken, and each reports a failure in its own status.
                let _ = poller.seen(Some(Instant::now())).await;
                last = Instant::now();
            }
        }
    }
}
