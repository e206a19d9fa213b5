//! The journal of an apply: each call to a provider that has completed, with the object that it left.
//!
//! The proxy writes a [`Record`] before the engine hears the provider's reply. Records have secrets,
//! so outside the proxy they are [`Sealed`] until [`replay`](super::replay) builds a state from them.

use serde::{Deserialize, Serialize};

use crate::Json;
pub use crate::terraform::planned_change::{PlannedChange, Slot};

/// One entry of the journal. The type can't be printed.
#[derive(Clone, Serialize, Deserialize)]
pub enum Record {
    /// The plan's changes for which no provider is called: its moves, and its updates of `terraform_data`.
    Uncalled(Vec<PlannedChange>),
    /// A call for this change has completed.
    Call(Box<PlannedChange>, Outcome),
}

/// The result of a call to a provider. Each object is an entry of a state's `instances`, without its key.
#[derive(Clone, Serialize, Deserialize)]
pub enum Outcome {
    /// The object was created.
    Created(Json),
    /// Creating it failed after it came to exist.
    Tainted(Json),
    /// Creating it failed, and the provider says that it does not exist.
    NotCreated,
    /// It was updated, wholly or in part.
    Updated(Json),
    /// It was deleted.
    Deleted,
}

/// An encrypted [`Record`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sealed {
    /// Its place in the journal, from 0.
    pub number: u64,
    /// The nonce and the ciphertext, in base64.
    pub data: String,
}
