//! Finding that two reporters set one status, so that neither's success hides the other's failure.
//!
//! Only a reporter that has set a status counts, or any tenant could hold up another's pull requests.

use std::collections::BTreeSet;
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard};

type Branches = Mutex<BTreeSet<String>>;

/// The `Voice` of each reporter of one report target.
#[derive(Clone, Default)]
pub(super) struct Voices(Arc<Mutex<Vec<Weak<Branches>>>>);

/// The branches on whose pull requests one reporter has set a status.
pub(super) struct Voice(Arc<Branches>, Voices);

impl Voices {
    pub fn add(&self) -> Voice {
        let (own, mut all) = (Arc::default(), self.0.lock());
        all.retain(|voice| voice.strong_count() > 0);
        all.push(Arc::downgrade(&own));
        Voice(own, self.clone())
    }
}

impl Voice {
    pub fn branches(&self) -> MutexGuard<'_, BTreeSet<String>> {
        self.0.lock()
    }

    pub fn has_rival(&self, branch: &str) -> bool {
        let all = Vec::from_iter(self.1.0.lock().iter().filter_map(Weak::upgrade));
        all.iter().any(|other| !Arc::ptr_eq(other, &self.0) && other.lock().contains(branch))
    }
}
