//! What Furrow reads of OpenTofu's and Terraform's code, plans, states and lock files.

pub(crate) mod checks;
pub mod convergence;
pub mod hcl;
pub(crate) mod lock_file;
pub(crate) mod needs;
pub(crate) mod outputs;
pub mod plan;
pub(crate) mod reads;
pub(crate) mod state;
pub(crate) mod warning;
