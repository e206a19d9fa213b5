//! What an apply that ended badly has left, and what a person can ask Furrow to do about a state.

pub mod doubt;
pub(crate) mod incident;
pub mod journal;
pub mod progress;
pub mod replay;
pub mod state_operation;
