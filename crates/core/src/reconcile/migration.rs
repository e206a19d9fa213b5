//! When to offer to bring a state from its earlier backend, workspace or name.
//!
//! Only a Stack that would otherwise hold, or make its resources again, gets the offer. The offer is for
//! the inputs and the state that the Stack then has. If it is rejected, or the state is not at the earlier
//! place, the Stack goes on as if there had been none.

use furrow_api::{Reason, StateAddress};
use serde::{Deserialize, Serialize};

use super::ownership::Caution;
use crate::{Gate, Step};

/// A migration that is to be offered, or has been.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Migration {
    /// Where the store has the records of the earlier place. For a new backend, it is the Stack's own address.
    pub from: StateAddress,
    /// A digest of the inputs and the state that it is for.
    pub occasion: String,
    /// Why the Stack can't go on as it is.
    pub cause: String,
    /// Set once it is rejected, or can't be made.
    pub declined: Option<Declined>,
}

/// Why a migration is not offered, until the next sync.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Declined {
    /// The sync annotation at the time.
    pub sync: Option<String>,
    /// What went wrong, if anything did.
    pub failure: Option<String>,
}

/// Why the step calls for a migration.
pub enum Need<'a> {
    /// The state is not the one that the Stack knows.
    Conflict(&'a str),
    /// The Stack looks like the one that had this state.
    Renamed(StateAddress),
}

/// Whether a migration could take the place of this step.
pub fn need(step: &Step) -> Option<Need<'_>> {
    match step {
        Step::Wait(Gate::Recovery(problem, _)) if problem.reason == Reason::StateConflict => {
            Some(Need::Conflict(&problem.message))
        }
        Step::Wait(Gate::BackOff(failure)) if Reason::StateConflict.is(&failure.reason) => {
            Some(Need::Conflict(&failure.message))
        }
        Step::Wait(Gate::Approval(Some(Caution::Renamed(old)))) => {
            Some(Need::Renamed(StateAddress {
                name: old.key.name.clone(),
                workspace: old.workspace.clone(),
            }))
        }
        _ => None,
    }
}
