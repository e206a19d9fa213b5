//! What a status is projected from.

use furrow_api::{Cause, Reason, Run, StackStatus, Subject};
use furrow_core::Problem;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

/// An object's Stack, as it is now.
pub struct View<'a> {
    /// The Stack, with the spec that the object has now.
    pub stack: Option<&'a Subject>,
    /// Its Runs, oldest first.
    pub runs: &'a [Run],
    /// What keeps the object from having such a Stack.
    pub hold: Option<&'a Problem>,
    /// The id of the lock that it waits for.
    pub lock: Option<&'a str>,
    /// The time.
    pub now: Timestamp,
}

/// Where the object stands, in Furrow's own words.
pub(crate) struct NativeStatus {
    pub reason: Reason,
    pub ready: Option<bool>,
    pub stalled: bool,
    pub message: String,
    pub cause: Option<Cause>,
}

/// A time as Kubernetes gives it back, so that an unchanged status compares equal.
pub(crate) fn time(at: Timestamp) -> Time {
    Time(Timestamp::from_second(at.as_second()).unwrap_or(at))
}

impl View<'_> {
    pub(crate) fn status(&self) -> Option<&StackStatus> {
        self.stack?.status.as_ref()
    }

    /// Whether the native status is of the object's current spec and requests.
    pub(crate) fn is_observed(&self) -> bool {
        self.hold.is_some() || self.stack.is_some_and(Subject::is_observed)
    }

    pub(crate) fn native(&self) -> NativeStatus {
        let ready = self.stack.and_then(Subject::ready);
        match (self.hold, ready) {
            (Some(hold), _) => NativeStatus {
                reason: hold.reason,
                ready: Some(false),
                stalled: true,
                message: hold.message.clone(),
                cause: hold.cause.as_deref().cloned(),
            },
            (None, Some(ready)) => NativeStatus {
                reason: Reason::named(&ready.reason).unwrap_or(Reason::Planning),
                ready: ready.status.to_lowercase().parse().ok(),
                stalled: self.stack.is_some_and(Subject::is_stalled),
                message: ready.message.clone(),
                cause: self.status().and_then(|status| status.record.cause.clone()),
            },
            (None, None) => NativeStatus {
                reason: Reason::Planning,
                ready: None,
                stalled: false,
                message: "Planning".into(),
                cause: None,
            },
        }
    }

    /// A condition, which has stood since one in `before` if that has its status.
    pub(crate) fn condition(
        &self,
        before: &[Condition],
        (kind, value): (&str, Option<bool>),
        (reason, message): (&str, &str),
        generation: i64,
    ) -> Condition {
        let status = value.map_or("Unknown", |value| if value { "True" } else { "False" });
        let unchanged = before.iter().find(|old| old.type_ == kind && old.status == status);
        Condition {
            type_: kind.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            observed_generation: (generation > 0).then_some(generation),
            last_transition_time: unchanged
                .map_or(time(self.now), |old| old.last_transition_time.clone()),
        }
    }
}
