//! Taking on a one-off operation: the one that a sync asks for, once, or a rotation that is due.

use furrow_api::{Reason, Record, Subject};
use jiff::Timestamp;

use super::rotation;
use crate::{Digest, Fingerprint};

/// Sets the record's operation from a sync that is new. A plain sync drops it. `spent` is the digest
/// of the last sync whose operation was acted on.
pub fn take_on(record: &mut Record, stack: &Subject, spent: Option<&Digest>) {
    let sync = stack.sync_request();
    if sync.is_some_and(|token| spent != Some(&Digest::of(token))) {
        record.operation = stack.requested_operation().unwrap_or_default();
        record.rotating = false;
    }
    rotation::revise(record, &stack.spec);
    if stack.is_deleting() {
        // What was kept for the destroy may be damaged, which stops it before any plan can fail.
        let is_held = stack.ready().is_some_and(|ready| Reason::StateConflict.is(&ready.reason));
        record.destroy_from_source |= sync.is_some() && (record.failure.is_some() || is_held);
        record.operation = None;
    }
}

/// Starts a rotation that is due. Call it only for a Stack that has nothing else to do.
pub(super) fn rotate_if_due(record: &mut Record, stack: &Subject, now: Timestamp) {
    if record.caught_up.is_some() && record.operation.is_none() {
        rotation::advance(record, &stack.spec, now);
    }
}

/// Keeps what a `--target` leaves out of an apply from being applied by the approval mode a moment later.
pub(super) fn note_left_out(record: &mut Record, whole: &Fingerprint) {
    if record.operation.as_ref().is_some_and(|operation| !operation.target.is_empty()) {
        record.left_out = Some(whole.inputs.clone());
    }
}
