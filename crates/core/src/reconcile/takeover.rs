//! Safety checks on the first plan of a Stack that was taken over from another tool.

use furrow_api::{KnownState, Plan, Reason, Record, Subject, names};
use kube::ResourceExt;

use super::ownership::{self, Caution};
use crate::Problem;

/// Whether the Stack was taken over, and has neither applied nor found its resources to match.
fn is_newly_taken_over(stack: &Subject, record: &Record) -> bool {
    stack.annotations().contains_key(names::TAKEN_OVER) && ownership::is_new(record)
}

fn was_applied(stack: &Subject) -> bool {
    stack.annotations().get(names::TAKEN_OVER).is_some_and(|how| how == names::WAS_APPLIED)
}

/// Why a deleted Stack must not take `found`, which was never written, for proof that nothing is left.
pub fn missing_state(stack: &Subject, record: &Record, found: &KnownState) -> Option<Problem> {
    let message = format!(
        "There is no state although the old controller has applied, so its resources can't be destroyed. \
                   Bring the state with furrow state push, or {}",
        stack.advice_on_keeping()
    );
    // Some backends write an empty first version as soon as they are initialised.
    let is_missing = found.serial <= 1 && found.resources == 0 && was_applied(stack);
    (is_missing && stack.is_deleting() && is_newly_taken_over(stack, record))
        .then(|| Problem::new(Reason::StateConflict, message))
}

/// Returns why the plan of a newly taken-over Stack must not be applied without a person's approval.
pub(crate) fn caution(stack: &Subject, record: &Record, plan: &Plan) -> Option<Caution> {
    let is_empty = record.known.as_ref().is_none_or(|known| known.resources == 0);
    match plan.summary {
        _ if !is_newly_taken_over(stack, record) => None,
        summary if summary.is_deleting() => Some(Caution::TakeoverRemoves),
        summary if was_applied(stack) && is_empty && summary.create > 0 => {
            Some(Caution::TakeoverEmpty)
        }
        _ => None,
    }
}
