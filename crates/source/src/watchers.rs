//! The Stacks that watch one source, and how often it must be polled for them.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use furrow_api::StackKey;

#[derive(Default)]
pub(crate) struct Watchers {
    intervals: HashMap<StackKey, Duration>,
    /// How many Stacks ask for each interval, so that a Stack joins at the same cost however many there are.
    counts: BTreeMap<Duration, usize>,
}

impl Watchers {
    /// Adds the Stack, or changes its interval. Returns whether that changes the shortest interval.
    pub fn insert(&mut self, stack: &StackKey, interval: Duration) -> bool {
        let before = self.shortest_interval();
        self.remove(stack);
        self.intervals.insert(stack.clone(), interval);
        *self.counts.entry(interval).or_default() += 1;
        self.shortest_interval() != before
    }

    /// Removes the Stack. Returns whether that changes the shortest interval.
    pub fn remove(&mut self, stack: &StackKey) -> bool {
        let before = self.shortest_interval();
        if let Some(interval) = self.intervals.remove(stack)
            && let Some(count) = self.counts.remove(&interval)
            && count > 1
        {
            self.counts.insert(interval, count - 1);
        }
        self.shortest_interval() != before
    }

    /// `None` if no Stack watches the source.
    pub fn shortest_interval(&self) -> Option<Duration> {
        self.counts.keys().next().copied()
    }

    pub fn stacks(&self) -> impl Iterator<Item = &StackKey> {
        self.intervals.keys()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shortest_interval_lasts_until_the_last_stack_that_asks_for_it_has_left() {
        let [a, b, c] =
            ["a", "b", "c"].map(|name| StackKey { name: name.into(), ..Default::default() });
        let (short, long) = (Duration::from_secs(10), Duration::from_secs(60));
        let mut watchers = Watchers::default();
        assert!(watchers.insert(&a, long));
        assert!(watchers.insert(&b, short));
        assert!(!watchers.insert(&c, short) && !watchers.insert(&c, short));
        assert!(!watchers.remove(&b) && !watchers.remove(&b));
        assert_eq!(watchers.shortest_interval(), Some(short));
        assert!(watchers.insert(&c, long));
        assert!(!watchers.remove(&a) && watchers.remove(&c));
        assert_eq!(watchers.shortest_interval(), None);
    }
}
