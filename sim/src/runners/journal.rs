//! The journal of a simulated apply. Its records are the real ones, and are not encrypted.

use std::collections::BTreeSet;

use furrow_core::recovery::journal::{Outcome, PlannedChange, Record, Sealed, Slot};
use furrow_core::recovery::replay::replay;
use furrow_core::terraform::state::content_of;
use furrow_core::terraform::state_editor::StateEditor;
use furrow_core::{Incident, Json, State};
use serde_json::json;

use crate::engine::{Change, Resource, Snapshot, address};

/// The record of a change that has left `after`. `before` are the states that the plan started from.
pub fn record(
    change: &Change,
    before: [&Snapshot; 2],
    after: &Snapshot,
    number: u64,
) -> Option<Sealed> {
    let key = change.key();
    let object = || Some(Json::from(&json!({"attributes": after.resources.get(key)?})));
    let outcome = match change {
        Change::Create(..) => Outcome::Created(object()?),
        Change::Update(..) => Outcome::Updated(object()?),
        Change::Delete(_) => Outcome::Deleted,
        Change::Output(_) => return None,
    };
    let content = |old: &Resource| content_of(Json::from(&json!(old)));
    let planned = PlannedChange {
        address: address(key),
        slot: Slot {
            kind: "thing".into(),
            name: "all".into(),
            index: Json::String(key.into()),
            ..Slot::default()
        },
        before: before.iter().filter_map(|state| state.resources.get(key)).map(content).collect(),
        ..PlannedChange::default()
    };
    Some(Sealed {
        number,
        data: serde_json::to_string(&Record::Call(planned.into(), outcome)).ok()?,
    })
}

/// Replays the records on the state, and drops the doubts which that settles. `None` if nothing changes.
pub fn rebuild(stored: &State, sealed: &[Sealed], incident: &mut Incident) -> Option<State> {
    let open =
        |one: &Sealed| serde_json::from_str(&one.data).expect("records come back as they went");
    let mut editor = StateEditor::open(stored).expect("the controller gives whole states");
    let replayed = replay(&mut editor, &Vec::from_iter(sealed.iter().map(open)), &BTreeSet::new());
    incident.doubts.retain(|doubt| !replayed.settled.contains(&doubt.creation.address));
    let rebuilt =
        State::parse(editor.next_version().into_bytes()).expect("an editor writes whole states");
    (replayed.changes > 0).then_some(rebuilt)
}
