//! The few states into which every reason falls, for lists, counts and notifications.

use furrow_api::Reason;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

/// How much attention something needs. Earlier variants need more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Health {
    /// Something has failed, and is tried again.
    Failing,
    /// It has stopped until a person acts.
    Held,
    /// A plan waits for a person.
    Waiting,
    /// It differs from its source, and that is only reported.
    Drifted,
    /// Furrow is at work, or waits for something that will come by itself.
    Working,
    /// Someone said to start nothing.
    Suspended,
    /// It matches its source.
    Ready,
}

impl Health {
    /// All, in order.
    pub const ALL: [Self; 7] = [
        Self::Failing,
        Self::Held,
        Self::Waiting,
        Self::Drifted,
        Self::Working,
        Self::Suspended,
        Self::Ready,
    ];

    /// Returns the health of an object that has these conditions.
    pub fn of(conditions: &[Condition]) -> Self {
        let find = |kind: &str| conditions.iter().find(|condition| condition.type_ == kind);
        let Some(ready) = find("Ready") else { return Self::Working };
        match Reason::named(&ready.reason) {
            _ if find("Stalled").is_some_and(|stalled| stalled.status == "True") => Self::Held,
            _ if ready.status == "True" => Self::Ready,
            Some(Reason::AwaitingApproval) => Self::Waiting,
            Some(Reason::DriftDetected | Reason::PlanOnly) => Self::Drifted,
            Some(Reason::Suspended) => Self::Suspended,
            Some(reason) if reason.is_normal() => Self::Working,
            _ => Self::Failing,
        }
    }

    /// Returns the health of a Stack or a Release.
    pub fn of_stack(stack: &furrow_api::Subject) -> Self {
        Self::of(stack.status.as_ref().map_or(&[], |status| &status.conditions))
    }

    /// Its name, in lower case.
    pub fn name(self) -> &'static str {
        ["failing", "held", "waiting", "drifted", "working", "suspended", "ready"][self as usize]
    }
}
