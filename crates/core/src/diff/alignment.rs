//! Finding which element of an old list is which of the new one, by content.
//!
//! A plan's JSON does not tell a set from a list, and the engine sorts a set by content, so an
//! element that changes may also move. Equal elements are paired first. Then two objects are taken
//! for one if they share a value that no other element has, such as a port.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use similar::DiffTag;

use super::Value;
use super::identity::{NAMES, leaves};
use super::lines::operations;

/// What became of one element.
pub(super) enum Match {
    Removed(usize),
    Added(usize),
    Paired { old: usize, new: usize, moved: bool },
}

/// The removed elements, and then those of the new list, in its order.
pub(super) fn align(before: &[Value], after: &[Value]) -> Vec<Match> {
    let mut pairs = Pairs { before, after, old_of: BTreeMap::new(), taken: BTreeSet::new() };
    for operation in operations(before, after) {
        if operation.tag() == DiffTag::Equal {
            operation.old_range().zip(operation.new_range()).for_each(|pair| pairs.add(pair));
        }
    }
    let mut in_place = pairs.old_of.clone();
    pairs.pair_equal();
    pairs.pair_by_distinctive_values();
    pairs.pair_the_rest();

    let mut matches = Vec::from_iter(pairs.left_before().into_iter().map(Match::Removed));
    for new in 0..after.len() {
        let Some(&old) = pairs.old_of.get(&new) else {
            matches.push(Match::Added(new));
            continue;
        };
        let fits = in_place.range(..new).next_back().is_none_or(|(_, earlier)| *earlier < old)
            && in_place.range(new + 1..).next().is_none_or(|(_, later)| *later > old);
        if fits {
            in_place.insert(new, old);
        }
        matches.push(Match::Paired { old, new, moved: !fits });
    }
    matches
}

struct Pairs<'a> {
    before: &'a [Value],
    after: &'a [Value],
    /// The old index of each new element that has one.
    old_of: BTreeMap<usize, usize>,
    taken: BTreeSet<usize>,
}

impl Pairs<'_> {
    /// Pairs the two, unless either has a partner.
    fn add(&mut self, (old, new): (usize, usize)) {
        if !self.old_of.contains_key(&new) && self.taken.insert(old) {
            self.old_of.insert(new, old);
        }
    }

    fn left_before(&self) -> Vec<usize> {
        (0..self.before.len()).filter(|old| !self.taken.contains(old)).collect()
    }

    fn left_after(&self) -> Vec<usize> {
        (0..self.after.len()).filter(|new| !self.old_of.contains_key(new)).collect()
    }

    /// Pairs the elements whose values are equal, which at most have moved or become sensitive.
    fn pair_equal(&mut self) {
        let mut waiting = HashMap::<Value, VecDeque<usize>>::new();
        for old in self.left_before() {
            waiting.entry(self.before[old].unmarked()).or_default().push_back(old);
        }
        for new in self.left_after() {
            let found = waiting.get_mut(&self.after[new].unmarked()).and_then(VecDeque::pop_front);
            found.into_iter().for_each(|old| self.add((old, new)));
        }
    }

    fn pair_by_distinctive_values(&mut self) {
        let mut holders = HashMap::<(String, &Value), [Vec<usize>; 2]>::new();
        for (side, list) in [self.before, self.after].into_iter().enumerate() {
            for (index, element) in list.iter().enumerate() {
                for leaf in leaves(element) {
                    holders.entry(leaf).or_default()[side].push(index);
                }
            }
        }
        let mut shared = BTreeMap::<(usize, usize), usize>::new();
        for [olds, news] in holders.into_values() {
            if let ([old], [new]) = (&olds[..], &news[..]) {
                *shared.entry((*old, *new)).or_default() += 1;
            }
        }
        let mut candidates = Vec::from_iter(shared);
        candidates.sort_by_key(|(_, count)| std::cmp::Reverse(*count));
        for ((old, new), _) in candidates {
            if !have_other_names(&self.before[old], &self.after[new]) {
                self.add((old, new));
            }
        }
    }

    /// Pairs the elements that are left. Two lists of one element are usually a nested block, so they are
    /// paired. Values that are not objects are paired in order, since nothing else identifies them.
    fn pair_the_rest(&mut self) {
        if self.before.len() == 1 && self.after.len() == 1 {
            self.add((0, 0));
        }
        let (mut olds, mut news) = (self.left_before(), self.left_after());
        olds.retain(|old| !matches!(self.before[*old], Value::Map(_)));
        news.retain(|new| !matches!(self.after[*new], Value::Map(_)));
        let is_sensitive = |value: &Value| matches!(value, Value::Sensitive(_));
        for (old, new) in olds.into_iter().zip(news) {
            // Pairing a plain value with a sensitive one hides both, so that is done only at the same index.
            let is_in_place = old == new && self.before.len() == self.after.len();
            if is_in_place || is_sensitive(&self.before[old]) == is_sensitive(&self.after[new]) {
                self.add((old, new));
            }
        }
    }
}

fn have_other_names(old: &Value, new: &Value) -> bool {
    let names = NAMES.iter().filter_map(|key| match (old.field(key), new.field(key)) {
        (Value::Text(old), Value::Text(new)) if !old.is_empty() && !new.is_empty() => {
            Some(old == new)
        }
        _ => None,
    });
    names.reduce(|one, other| one || other) == Some(false)
}
