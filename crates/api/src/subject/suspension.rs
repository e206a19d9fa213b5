//! Whether a Stack is suspended: by its spec, or by annotations, which a tool that applies the
//! manifest again leaves alone.

use jiff::Timestamp;
use kube::ResourceExt;

use crate::{Subject, names};

/// Why a Stack starts nothing, and until when.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Suspension {
    /// A person's words. It may be empty.
    pub reason: String,
    /// When it ends by itself.
    pub until: Option<Timestamp>,
}

impl Subject {
    /// The suspension that is in force at `now`. An end that can't be read never comes.
    pub fn suspension(&self, now: Timestamp) -> Option<Suspension> {
        let until = self.annotations().get(names::SUSPEND_UNTIL).and_then(|time| time.parse().ok());
        let annotated = (self.annotations().get(names::SUSPEND))
            .filter(|_| until.is_none_or(|until| until > now))
            .map(|reason| Suspension { reason: reason.clone(), until });
        if self.spec.suspend() {
            Some(Suspension { until: None, ..annotated.unwrap_or_default() })
        } else {
            annotated
        }
    }

    /// Whether it is suspended at `now`.
    pub fn is_suspended(&self, now: Timestamp) -> bool {
        self.suspension(now).is_some()
    }
}
