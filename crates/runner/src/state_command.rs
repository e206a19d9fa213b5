//! Work on a state that changes no resource, and so needs no Run.

use furrow_core::Incident;
use serde::{Deserialize, Serialize};

/// An order's `state_command`. The type can't be printed.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum StateCommand {
    /// The result is the state in the module's own backend.
    Pull,
    /// Writes the payload there.
    Push {
        /// Even if it is older, or of another lineage.
        force: bool,
    },
    /// Frees the lock with this id there. The result is who had the lock, in JSON.
    Unlock(Option<String>),
    /// Settles what it can. The payload is the rescued state, and the result an [`Examination`].
    Examine(Box<Incident>),
}

/// What came of examining an incident.
#[derive(Serialize, Deserialize)]
pub struct Examination {
    /// What is left of it.
    pub left: Incident,
    /// What was done, masked.
    pub news: Vec<String>,
    /// A blob: the state that Furrow holds, with what was imported.
    pub state: Option<String>,
}
