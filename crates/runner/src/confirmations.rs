//! Holding an apply back until the controller has heard of each call, so that a lost pod loses none.
//!
//! An event about a call waits for the controller's confirmation, but never for ever. Whenever a
//! follower confirms all such events so far, it gets a *lease*: until that ends, no later event goes ahead
//! without its word. So if the pod has died while the lease lasted, the follower knows every call that was made.
//! Once the lease has ended, the apply runs at full speed until a follower has caught up again.

use std::time::Duration;

use futures::future::BoxFuture;
use jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::Instant;

/// What the controller has confirmed of one apply.
#[derive(Clone, Default)]
pub struct Confirmations(watch::Sender<Ledger>);

#[derive(Default)]
struct Ledger {
    lease_ends: Option<Instant>,
    /// The follower that holds the lease. While the lease lasts, only its confirmations count.
    holder: Option<u64>,
    /// How many events there were after the last one that waits, and how many have been confirmed.
    awaited: u64,
    confirmed: u64,
}

impl Confirmations {
    /// How long a lease lasts.
    pub const LEASE: Duration = Duration::from_secs(5);

    /// Notes that the journal is open. The first follower has the length of one lease to connect.
    pub fn open(&self) {
        self.0.send_modify(|ledger| ledger.lease_ends = Some(Instant::now() + Self::LEASE));
    }

    /// Calls `emit`, which adds an event and returns how many there now are. The future ends once that event
    /// is confirmed, or the lease that is in force has ended.
    pub fn hold<F: FnOnce() -> u64>(&self, emit: F) -> BoxFuture<'static, ()> {
        let (mut count, mut deadline) = (0, Instant::now());
        self.0.send_modify(|ledger| {
            count = emit();
            ledger.awaited = count;
            deadline = ledger.lease_ends.unwrap_or(deadline);
        });
        let mut ledger = self.0.subscribe();
        Box::pin(async move {
            let confirmed = ledger.wait_for(|ledger| ledger.confirmed >= count);
            let _ = tokio::time::timeout_at(deadline, confirmed).await;
        })
    }

    /// Records that `follower` has received the events before number `next`. If that renews its lease,
    /// returns when the lease ends, counted from `now`, in milliseconds since 1970.
    pub fn confirm(&self, follower: u64, next: u64, now: Timestamp) -> Option<i64> {
        let mut is_renewed = false;
        self.0.send_modify(|ledger| {
            let is_leased = ledger.lease_ends.is_some_and(|end| Instant::now() < end);
            if is_leased && ledger.holder.is_some_and(|holder| holder != follower) {
                return;
            }
            ledger.holder = Some(follower);
            ledger.confirmed = ledger.confirmed.max(next);
            is_renewed = next >= ledger.awaited;
            if is_renewed {
                ledger.lease_ends = Some(Instant::now() + Self::LEASE);
            }
        });
        is_renewed.then(|| (now + Self::LEASE).as_millisecond())
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    fn renews(confirmations: &Confirmations, follower: u64, next: u64) -> bool {
        confirmations.confirm(follower, next, Timestamp::UNIX_EPOCH) == Some(5000)
    }

    fn open() -> Confirmations {
        let confirmations = Confirmations::default();
        confirmations.open();
        confirmations
    }

    #[tokio::test(start_paused = true)]
    async fn with_no_controller_an_apply_waits_once_and_for_no_longer_than_the_lease() {
        let (confirmations, begun) = (open(), Instant::now());
        for count in 2..5 {
            confirmations.hold(|| count).await;
            // A follower that is behind does not hold it up again.
            assert!(!renews(&confirmations, 1, 1));
        }
        assert_eq!(begun.elapsed(), Confirmations::LEASE);
    }

    #[tokio::test(start_paused = true)]
    async fn while_a_lease_lasts_only_its_holder_lets_a_call_go_ahead() {
        let confirmations = open();
        assert!(renews(&confirmations, 1, 1));
        let mut call = confirmations.hold(|| 2);
        assert!(!renews(&confirmations, 2, 2) && (&mut call).now_or_never().is_none());
        assert!(renews(&confirmations, 1, 2) && call.now_or_never().is_some());
        tokio::time::sleep(Confirmations::LEASE).await;
        assert!(renews(&confirmations, 2, 2) && !renews(&confirmations, 1, 2));
    }
}
