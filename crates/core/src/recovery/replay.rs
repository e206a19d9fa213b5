//! Building the state that an engine would have written, from an earlier one and the journal.
//!
//! The earlier state may be the one from before the apply, or any that the engine wrote on its way. So a
//! record changes an object only if that is the very one that the plan started from. Replaying twice
//! gives the same result, and what someone else has written since stays.

use std::collections::BTreeSet;

use super::journal::{Outcome, PlannedChange, Record};
use crate::Json;
use crate::terraform::state_editor::{Fields, StateEditor, content, fields_of, is_deposed};

/// What a replay has done.
#[derive(Default)]
pub struct Replayed {
    /// The addresses whose creation is no longer in doubt.
    pub settled: BTreeSet<String>,
    /// The changes whose object it has written.
    pub written: Vec<PlannedChange>,
    /// How many records have changed the state.
    pub changes: usize,
}

struct Replay<'a> {
    state: &'a mut StateEditor,
    done: Replayed,
}

/// Changes `state` by the records, in order. `completed` has the addresses that the engine has reported
/// as created. Any other object with provisioners is written as tainted, as after a provisioner that fails.
pub fn replay(
    state: &mut StateEditor,
    records: &[Record],
    completed: &BTreeSet<String>,
) -> Replayed {
    let mut replay = Replay { state, done: Replayed::default() };
    for record in records {
        match record {
            Record::Uncalled(changes) => replay.make_moves(changes),
            Record::Call(change, Outcome::Created(object)) => {
                let is_unfinished = change.has_provisioners && !completed.contains(&change.address);
                replay.create(change, object, is_unfinished);
            }
            Record::Call(change, Outcome::Tainted(object)) => replay.create(change, object, true),
            Record::Call(change, Outcome::NotCreated) => {
                replay.done.settled.insert(change.address.clone());
            }
            Record::Call(change, Outcome::Updated(object)) => replay.update(change, object),
            Record::Call(change, Outcome::Deleted) => replay.delete(change),
        }
    }
    replay.done
}

fn is_old(change: &PlannedChange, object: &Fields) -> bool {
    change.before.contains(&content(object))
}

impl Replay<'_> {
    /// All moves are made, since an engine refuses to move the rest of a resource onto a part of it.
    fn make_moves(&mut self, moves: &[PlannedChange]) {
        let mut left = Vec::from_iter(moves);
        // One move may free the slot that another needs.
        loop {
            let count = left.len();
            left.retain(|change| !self.make_move(change));
            if left.len() == count {
                break;
            }
        }
        // In the middle of an apply, OpenTofu writes a moved object under both addresses.
        for change in left {
            let Some(from) = &change.moved_from else { continue };
            let has_arrived =
                self.state.current(&change.slot).is_some_and(|now| is_old(change, now));
            let is_refilled = moves.iter().any(|other| other.slot == *from);
            if has_arrived && !is_refilled {
                self.done.changes += self.state.take(from, |object| is_old(change, object)).len();
            }
        }
    }

    fn make_move(&mut self, change: &PlannedChange) -> bool {
        let Some(from) = &change.moved_from else { return false };
        let is_there = self.state.objects(from).iter().any(|object| is_old(change, object));
        let can_convert = from.kind == change.slot.kind || change.converted.is_some();
        if !is_there || !can_convert || !self.state.objects(&change.slot).is_empty() {
            return false;
        }
        // The code may no longer have the resource, and then only the state knows its provider.
        let kept = self.state.provider(from).filter(|_| from.kind == change.slot.kind);
        let provider = kept.unwrap_or(&change.provider).to_owned();
        let mut objects = self.state.take(from, |_| true);
        if let Some(converted) = &change.converted {
            objects = vec![fields_of(converted.clone())];
        }
        for object in objects {
            self.state.insert(&change.slot, &provider, object);
        }
        self.done.changes += 1;
        true
    }

    fn create(&mut self, change: &PlannedChange, object: &Json, is_tainted: bool) {
        let mut object = fields_of(object.clone());
        let current = self.state.current(&change.slot);
        if current.is_some_and(|now| is_same(now, &object)) {
            self.done.settled.insert(change.address.clone());
            // A replacement may keep its id, and the old object is then still to be overwritten.
            if current.is_some_and(|now| content(now) == content(&object) || !is_old(change, now)) {
                return;
            }
        } else if current.is_some_and(|now| !is_old(change, now)) {
            return;
        }
        if change.creates_first() {
            for mut old in self.state.take(&change.slot, |object| !is_deposed(object)) {
                old.insert("deposed".into(), Json::String(format!("{:.8}", content(&old))));
                self.state.insert(&change.slot, &change.provider, old);
            }
            object.insert("create_before_destroy".into(), Json::Bool(true));
        }
        if is_tainted {
            object.insert("status".into(), Json::String("tainted".into()));
        }
        self.put(change, object);
        self.done.settled.insert(change.address.clone());
    }

    fn update(&mut self, change: &PlannedChange, object: &Json) {
        let mut updated = match self.state.current(&change.slot) {
            Some(current) if is_old(change, current) => current.clone(),
            None if change.imports => Fields::new(),
            Some(_) | None => return,
        };
        let before = updated.clone();
        updated.remove("private");
        updated.extend(fields_of(object.clone()));
        if updated != before {
            self.put(change, updated);
        }
    }

    fn delete(&mut self, change: &PlannedChange) {
        let is_left_over = change.is_deposed || change.creates_first();
        let is_gone =
            |object: &Fields| is_deposed(object) == is_left_over && is_old(change, object);
        self.done.changes += self.state.take(&change.slot, is_gone).len();
    }

    fn put(&mut self, change: &PlannedChange, object: Fields) {
        self.state.take(&change.slot, |object| !is_deposed(object));
        self.state.insert(&change.slot, &change.provider, object);
        self.done.written.push(change.clone());
        self.done.changes += 1;
    }
}

/// An engine may have written the object with its sets in another order, but with its id.
fn is_same(one: &Fields, other: &Fields) -> bool {
    let [first, second] = [one, other].map(|object| object.get("attributes")?.field("id").as_str());
    // Every `random_password` has the id "none".
    let is_telling = first.is_some_and(|id| !id.is_empty() && id != "none");
    (is_telling && first == second) || content(one) == content(other)
}

#[cfg(test)]
mod tests;
