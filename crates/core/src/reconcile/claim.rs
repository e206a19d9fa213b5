//! The last look before a Run is claimed, which spends its approval.
//!
//! A job may wait long for its runner, so all that the decision rested on is compared once more, with
//! the state's lock held. If anything has changed, the next reconcile decides anew.

use furrow_api::{Action, Run, Subject};
use jiff::Timestamp;
use kube::ResourceExt;

use super::policy::Governance;

/// What has just been read, with the lock held.
pub struct ClaimCheck<'a> {
    /// The Run that is to be claimed.
    pub run: &'a Run,
    /// The Stack as the decision saw it.
    pub decided: &'a Subject,
    /// The Stack as it is now.
    pub live: &'a Subject,
    /// The `state` of a fingerprint, as it is now.
    pub state: &'a str,
    /// Whether the state store has an apply under way.
    pub is_applying: bool,
    /// Whether an earlier apply has left something to settle.
    pub has_incident: bool,
    /// The time.
    pub now: Timestamp,
}

impl ClaimCheck<'_> {
    /// Whether the Stack and its state are still those that the Run was approved for. A shell may
    /// be opened in a Stack that is suspended or has an incident, since it is how people repair one.
    pub fn is_unchanged(&self) -> bool {
        let plan = &self.run.spec.plan;
        let is_same_spec = self.live.uid() == self.decided.uid()
            && self.live.generation() == self.decided.generation();
        let is_stopped = self.live.is_suspended(self.now) || self.has_incident;
        is_same_spec
            && self.state == plan.state
            && !self.is_applying
            && (plan.action == Action::Shell || !is_stopped)
    }

    /// Whether the rules are still those that judged the plan, no window has closed, and no more
    /// approvals are demanded.
    pub fn is_allowed_by(
        &self,
        governance: &Governance,
        merges: &super::policy::MergeAuthors,
    ) -> bool {
        governance.rule_set(self.live).digest() == self.run.spec.plan.rules
            && governance.closed_window(self.run, self.now).is_none()
            && governance.tally(self.run, merges).is_none_or(|tally| tally.is_met())
    }
}
