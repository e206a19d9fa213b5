//! How much work pull requests may cause at once.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use furrow_runner::Limits;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

/// How many pull requests are compared with their branch at once. Each holds a snapshot.
const COMPARISONS: usize = 2;

/// Previews get half the runners at most, in all and in each namespace, so that an apply finds one.
pub(super) struct Turns {
    pub comparisons: Semaphore,
    pub plans: Semaphore,
    each: usize,
    namespaces: Mutex<HashMap<String, Weak<Semaphore>>>,
}

impl Turns {
    pub fn new(limits: Limits) -> Self {
        let [all, each] = [limits.all, limits.each].map(|runners| (runners / 2).max(1));
        Self {
            comparisons: Semaphore::new(COMPARISONS),
            plans: Semaphore::new(all),
            each,
            namespaces: Mutex::default(),
        }
    }

    /// One namespace's turns at `plans`.
    pub fn of(&self, namespace: String) -> Arc<Semaphore> {
        let mut all = self.namespaces.lock();
        all.retain(|_, turns| turns.strong_count() > 0);
        let turns = all
            .get(&namespace)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| Arc::new(Semaphore::new(self.each)));
        all.insert(namespace, Arc::downgrade(&turns));
        turns
    }
}
