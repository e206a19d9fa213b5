//! When a Stack's next check is due, and when it has fallen behind.

use std::time::Duration;

use furrow_api::{Check, DriftMode, Subject};
use jiff::Timestamp;

use crate::{Digest, Health};

/// A check that has waited less than this is never late, however short its interval.
const GRACE: Duration = Duration::from_secs(60);

/// When drift is next looked for. The jitter comes from the Stack's name, so it survives a restart.
pub(crate) fn next_check(stack: &Subject, check: &Check) -> Option<Timestamp> {
    if check.unhealthy.is_some() {
        return check.at.checked_add(stack.spec.retry().interval.duration()).ok();
    }
    if stack.spec.drift() == DriftMode::Ignore {
        return None;
    }
    let hash = Digest::of(stack.key().to_string());
    let share = u32::from_str_radix(&hash.as_str()[..3], 16).unwrap_or_default();
    let interval = stack.spec.drift_interval().duration();
    check.at.checked_add(interval + interval / 10 * share / 4096).ok()
}

/// The times of a Stack's next routine check.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Schedule {
    /// When it should begin.
    pub due: Timestamp,
    /// When it has waited for half its interval.
    pub late: Timestamp,
}

impl Schedule {
    /// Returns the schedule of a Stack that is only waiting for its next check, and `None` for any other.
    pub fn of(stack: &Subject) -> Option<Self> {
        let rests = matches!(Health::of_stack(stack), Health::Ready | Health::Drifted);
        Self::after(stack, stack.status.as_ref()?.record.check.as_ref().filter(|_| rests)?)
    }

    /// Returns the schedule of the check after `last`, if there is to be one.
    pub fn after(stack: &Subject, last: &Check) -> Option<Self> {
        let due = next_check(stack, last)?;
        let late = due.checked_add(GRACE.max(stack.spec.drift_interval().duration() / 2)).ok()?;
        Some(Self { due, late })
    }

    /// What the status says while it is late.
    pub fn warning(&self) -> String {
        format!(
            "Checks are behind: the one that was due at {:.0} still waits for a runner. Allow more runners, or lengthen driftInterval",
            self.due
        )
    }
}
