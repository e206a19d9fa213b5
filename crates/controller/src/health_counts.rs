//! Counts the Stacks and Releases that this controller serves, by health.

use std::collections::{BTreeSet, HashMap};

use furrow_api::{Reason, StackKey, Subject, SubjectKind};
use furrow_core::{Health, Schedule};
use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};

#[derive(Default)]
pub(crate) struct HealthCounts(Mutex<HashMap<StackKey, Entry>>);

struct Entry {
    health: Health,
    schedule: Option<Schedule>,
    /// Whether it is being deleted, or has lost its folder.
    is_leaving: bool,
}

impl HealthCounts {
    fn all(&self) -> MutexGuard<'_, HashMap<StackKey, Entry>> {
        self.0.lock()
    }

    pub fn update(&self, key: &StackKey, stack: Option<&Subject>) {
        let Some(stack) = stack else {
            self.all().remove(key);
            return;
        };
        let is_leaving = stack.is_deleting()
            || stack.ready().is_some_and(|ready| Reason::PathNotFound.is(&ready.reason));
        let entry =
            Entry { health: Health::of_stack(stack), schedule: Schedule::of(stack), is_leaving };
        self.all().insert(key.clone(), entry);
    }

    pub fn has(&self, key: &StackKey) -> bool {
        self.all().contains_key(key)
    }

    /// The Stacks in a namespace that are being deleted, or have lost their folders.
    pub fn leaving(&self, namespace: &str) -> BTreeSet<StackKey> {
        let is_there =
            |key: &StackKey| key.namespace == namespace && key.kind() == SubjectKind::Stack;
        self.all()
            .iter()
            .filter(|(key, entry)| entry.is_leaving && is_there(key))
            .map(|(key, _)| key.clone())
            .collect()
    }

    pub fn count(&self, kind: SubjectKind, health: Health) -> usize {
        self.all()
            .iter()
            .filter(|(key, entry)| entry.health == health && key.kind() == kind)
            .count()
    }

    /// How many checks are late, and for how many seconds the longest has been due.
    pub fn lag(&self, now: Timestamp) -> (usize, i64) {
        let all = self.all();
        let schedules = || all.values().filter_map(|entry| entry.schedule);
        let longest = schedules().map(|one| now.duration_since(one.due).as_secs()).max();
        (schedules().filter(|one| one.late <= now).count(), longest.unwrap_or(0).max(0))
    }
}
