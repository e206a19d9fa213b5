//! All that a runner does for a Release but run `helm`.
//!
//! A chart gives [`Object`]s. Two renders of it give a [`Review`], which knows the fields that
//! differ each time. A [`Planner`] compares the objects with Helm's [`History`] and with the live
//! ones, and says what an apply is to do in an [`Intent`]. Helm's writes pass a [`Guard`], which
//! checks what the plan assumed of each object. A [`Rollout`] watches that apply.
//!
//! Errors are text that has not been masked yet.

mod assumption;
mod autoscalers;
mod change;
mod cluster;
mod drift;
mod dry_run;
mod fields;
mod guard;
mod history;
mod hooks;
mod intent;
mod managers;
mod merge;
mod object;
mod plan;
mod review;
mod rollout;
mod secrecy;
mod seen_secrets;
mod shared;
mod unstable;

pub use assumption::Assumption;
pub use cluster::Cluster;
pub use guard::{Guard, Guarded};
pub use history::{History, Revision};
pub use intent::Intent;
pub use object::{Id, Object};
pub use plan::{Plan, Planner, Render};
pub use review::Review;
pub use rollout::{Progress, Rollout, Trouble, View};
pub use secrecy::Substitute;
pub use seen_secrets::SeenSecrets;
