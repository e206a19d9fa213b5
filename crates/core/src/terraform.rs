//! What Furrow reads of OpenTofu's and Terraform's code, plans, states and lock files.

pub(crate) mod checks;
pub mod convergence;
pub(crate) mod effects;
pub(crate) mod lock_file;
pub(crate) mod needs;
pub mod plan;
pub mod planned_change;
pub(crate) mod reads;
pub mod state;
pub mod state_editor;
pub mod transfer;
pub mod types;
