//! What a subject's status says.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;

use crate::{Dependency, Subject};

impl Subject {
    /// The Ready condition, whose reason and message say where the Stack stands.
    pub fn ready(&self) -> Option<&Condition> {
        self.status.as_ref()?.condition("Ready")
    }

    /// The dependencies that it waits for, and that an approval may go ahead of.
    pub fn awaited(&self) -> &[Dependency] {
        self.status.as_ref().map_or(&[], |status| &status.record.awaits)
    }

    /// Whether it has stopped until a person acts.
    pub fn is_stalled(&self) -> bool {
        let stalled = self.status.as_ref().and_then(|status| status.condition("Stalled"));
        stalled.is_some_and(|stalled| stalled.status == "True")
    }

    /// Whether the status describes the current spec and every request made of it.
    pub fn is_observed(&self) -> bool {
        let observed = self.status.as_ref().and_then(|status| status.observed_generation);
        observed == Some(self.generation())
            && self.sync_request().is_none()
            && self.cancel_request().is_none()
    }
}
