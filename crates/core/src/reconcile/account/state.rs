//! The transitions of what a record knows of the state.

use furrow_api::{KnownState, Record, StateAddress};

use crate::reconcile::ownership;

/// A state store that a reconcile has just opened, and made the Stack's.
pub struct Opened {
    /// Where it is.
    pub address: StateAddress,
    /// What it knows of the state.
    pub known: Option<KnownState>,
    /// Whether it was the Stack's already.
    pub was_own: bool,
    /// Whether its state has resources, or some in doubt.
    pub has_resources: bool,
}

impl Opened {
    /// Returns the state that the Stack expects at a new `address`: the one that it last saw at its previous
    /// address, if that had resources.
    pub fn expected(record: &Record, address: &StateAddress) -> Option<KnownState> {
        let is_elsewhere = record.address.as_ref() != Some(address);
        record.known.clone().filter(|known| is_elsewhere && known.resources > 0)
    }
}

/// Records the state store, and says whether its resources are some that the Stack did not make.
pub fn opened_state(record: &mut Record, opened: Opened) -> bool {
    let is_elsewhere = record.address.as_ref() != Some(&opened.address);
    let has_moved_empty =
        record.address.is_some() && Opened::expected(record, &opened.address).is_none();
    if !opened.was_own && !is_elsewhere && record.applies > 0 {
        // The store was lost, and with it the key of the digests that tell drift from a change.
        record.settled = None;
    }
    record.known = opened.known.or(record.known.take());
    record.address = Some(opened.address);
    is_elsewhere && opened.has_resources && (ownership::is_new(record) || has_moved_empty)
}

/// Records that the state has resources which the Stack did not make, and says whether that is news.
pub fn inherited(record: &mut Record) -> bool {
    !std::mem::replace(&mut record.inherited, true)
}

/// Records the state as it is now. With `None`, whatever is found next will do.
pub fn saw_state(record: &mut Record, known: Option<KnownState>) {
    record.known = known;
}

/// Has the Stack plan again, since an apply that no Run tells of may have changed the state.
pub fn state_may_have_changed(record: &mut Record) {
    record.check = None;
}

/// Has the Stack plan again at once after a person has changed its state, unless a person has stopped it.
pub fn state_replaced(record: &mut Record) {
    record.check = None;
    record.failure.take_if(|failure| !failure.is_by_a_person());
}
