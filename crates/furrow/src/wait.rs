//! `--wait` and `--timeout`: following a Stack until the work that was asked for is done or has failed.

use anyhow::{Result, anyhow, bail};
use furrow_api::{Dependency, Reason, Span, Subject};
use furrow_client::StackClient;
use furrow_core::Health;
use furrow_core::reconcile::promotion;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::terminal::plain;
use crate::terminal::style::DIM;

/// The time that a command may wait in all, and the last thing that it has waited for.
pub struct Wait {
    deadline: Option<(Instant, Span)>,
    cause: Mutex<String>,
}

impl Wait {
    pub fn new(timeout: Option<Span>) -> Self {
        let deadline = timeout.map(|timeout| (Instant::now() + timeout.duration(), timeout));
        Self { deadline, cause: Mutex::default() }
    }

    /// Runs `work`, and gives up with the last cause once the time is over.
    pub async fn limit(&self, work: impl Future<Output = Result<()>>) -> Result<()> {
        self.note("The controller has not answered yet");
        let Some((deadline, timeout)) = self.deadline else { return work.await };
        // Allow at least one poll, so that Stacks after a slow one are still checked once the deadline has passed.
        let deadline = deadline.max(Instant::now() + crate::cluster::POLL);
        tokio::time::timeout_at(deadline, work)
            .await
            .unwrap_or_else(|_| Err(anyhow!("gave up after {timeout}: {}", self.cause.lock())))
    }

    /// Remembers what is waited for, and says whether that is new.
    pub fn note(&self, cause: &str) -> bool {
        let (mut last, cause) = (self.cause.lock(), plain(cause));
        std::mem::replace(&mut *last, cause.clone()) != cause
    }

    /// Remembers what is waited for, and prints it after `label` if it is new.
    pub fn show(&self, label: &str, cause: &str) {
        if self.note(cause) {
            anstream::eprintln!("{DIM}{label}{}{DIM:#}", plain(cause));
        }
    }
}

/// Whether the Stack waits for something that comes by itself, or that a person is asked for elsewhere.
/// It fails if the Stack has stopped, or a dependency has.
pub async fn is_under_way(client: &StackClient, stack: &Subject) -> Result<bool> {
    if !stack.is_observed() {
        return Ok(true);
    }
    let Some(ready) = stack.ready() else { return Ok(true) };
    let cause = plain(&ready.message);
    match Reason::named(&ready.reason) {
        _ if stack.is_stalled() => bail!(cause),
        Some(Reason::AwaitingDependency) if is_blocked(client, stack, &[]).await => bail!(cause),
        Some(Reason::AwaitingDependency) => Ok(true),
        Some(Reason::AwaitingPromotion) if promotion::has_stopped(stack) => bail!(cause),
        _ if passes_by_itself(&ready.reason) => Ok(true),
        Some(Reason::Suspended) => bail!(cause),
        Some(reason) if reason.is_normal() || reason == Reason::DriftDetected => Ok(false),
        _ => bail!(cause),
    }
}

/// Whether the Stack waits for a dependency that is missing or has stopped. Those in `ahead_of` are ignored.
pub async fn is_blocked(client: &StackClient, stack: &Subject, ahead_of: &[Dependency]) -> bool {
    let has_stopped = |other: Subject| {
        other.is_observed()
            && matches!(
                Health::of_stack(&other),
                Health::Held | Health::Failing | Health::Suspended
            )
            && !other.ready().is_some_and(|ready| passes_by_itself(&ready.reason))
    };
    for dependency in stack.awaited().iter().filter(|one| !ahead_of.contains(one)) {
        // One that the user may not read is simply waited for.
        let found = client.find(&dependency.key(&stack.key().namespace)).await;
        if found.is_ok_and(|other| other.is_none_or(has_stopped)) {
            return true;
        }
    }
    false
}

/// Whether a Stack with this reason goes on with nobody's help.
pub fn passes_by_itself(reason: &str) -> bool {
    matches!(
        Reason::named(reason),
        Some(
            Reason::Planning
                | Reason::Applying
                | Reason::RolloutStuck
                | Reason::Recovering
                | Reason::RunnerPending
                | Reason::AwaitingPromotion
                | Reason::AwaitingDependants
        )
    )
}
