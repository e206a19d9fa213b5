//! What a Stack does next, what holds it back, and how that is recorded and shown. It starts at `decide`.

pub mod account;
pub mod continuity;
pub(crate) mod decide;
pub mod dependencies;
pub mod gate;
pub(crate) mod health;
pub mod notice;
pub mod ordering;
pub mod ownership;
pub mod policy;
pub mod preview;
pub(crate) mod profile;
pub mod promotion;
pub(crate) mod readiness;
pub mod repairs;
pub mod rotation;
pub(crate) mod schedule;
pub mod set;
pub(crate) mod step_result;
pub mod takeover;
