//! The reconciles that wait, in the order of their urgency. A key waits in one lane at a time.

use std::collections::{HashMap, VecDeque};

use furrow_api::StackKey;
use furrow_source::Urgency;

#[derive(Default)]
pub(super) struct Lanes {
    /// A key that has moved up is also left in its old lane, and passed over there.
    lanes: [VecDeque<StackKey>; 3],
    waiting: HashMap<StackKey, Urgency>,
}

impl Lanes {
    pub fn push(&mut self, key: StackKey, urgency: Urgency) {
        if self.waiting.get(&key).is_none_or(|known| urgency < *known) {
            self.waiting.insert(key.clone(), urgency);
            self.lanes[urgency as usize].push_back(key);
        }
    }

    pub fn may_have(&self, urgency: Urgency) -> bool {
        !self.lanes[urgency as usize].is_empty()
    }

    pub fn pop(&mut self, urgency: Urgency) -> Option<StackKey> {
        let mut lane = std::iter::from_fn(|| self.lanes[urgency as usize].pop_front());
        let key = lane.find(|key| self.waiting.get(key) == Some(&urgency))?;
        self.waiting.remove(&key);
        Some(key)
    }

    pub fn count(&self) -> usize {
        self.waiting.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_given_once_and_in_the_most_urgent_lane_that_it_was_put_in() {
        let (mut lanes, key) =
            (Lanes::default(), |name: &str| StackKey { name: name.into(), ..Default::default() });
        for (name, urgency) in [
            ("a", Urgency::Later),
            ("b", Urgency::Later),
            ("a", Urgency::Now),
            ("a", Urgency::Soon),
        ] {
            lanes.push(key(name), urgency);
        }
        let popped = [Urgency::Later, Urgency::Later, Urgency::Soon, Urgency::Now]
            .map(|lane| lanes.pop(lane));
        assert_eq!((popped, lanes.count()), ([Some(key("b")), None, None, Some(key("a"))], 0));
    }
}
