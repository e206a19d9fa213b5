//! Counting the repairs of each field of a Release's objects, so that no repair goes back and forth
//! with another controller. A field that comes back after two repairs is reported and left.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

const MOST_REPAIRS: u32 = 2;
/// A field that has been as the chart has it for this long starts again from no repairs.
const MEMORY: SignedDuration = SignedDuration::from_hours(24);
/// The most fields that are remembered. The last to be repaired stay.
const MOST_FIELDS: usize = 2000;

/// The repairs of one field.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Repair {
    /// A digest of the object, the field and the chart's value for it.
    key: String,
    count: u32,
    at: Timestamp,
}

/// Counts one more repair of each of these fields.
pub fn count(repairs: &mut Vec<Repair>, keys: &[String], now: Timestamp) {
    for key in keys {
        let earlier = repairs.iter().position(|one| one.key == *key).map(|at| repairs.remove(at));
        repairs.push(Repair {
            key: key.clone(),
            count: earlier.map_or(1, |one| one.count + 1),
            at: now,
        });
    }
    repairs.drain(..repairs.len().saturating_sub(MOST_FIELDS));
}

/// The keys of the fields that are not repaired again.
pub fn given_up(repairs: &[Repair]) -> BTreeSet<String> {
    repairs.iter().filter(|one| one.count >= MOST_REPAIRS).map(|one| one.key.clone()).collect()
}

/// Forgets old repairs, but for those of the fields that a plan has just found `differing`.
pub fn expire(repairs: &mut Vec<Repair>, differing: &[String], now: Timestamp) {
    repairs.retain(|one| differing.contains(&one.key) || now.duration_since(one.at) < MEMORY);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_is_given_up_after_two_repairs_and_for_as_long_as_it_differs() {
        let (mut repairs, keys, start) = (Vec::new(), ["a".to_owned()], Timestamp::UNIX_EPOCH);
        count(&mut repairs, &keys, start);
        assert!(given_up(&repairs).is_empty());
        count(&mut repairs, &keys, start);
        expire(&mut repairs, &keys, start + MEMORY);
        assert_eq!(given_up(&repairs), keys.into());
        expire(&mut repairs, &[], start + MEMORY);
        assert!(repairs.is_empty());
    }
}
