//! Runners: plain executors of plans and applies, and the controller's side of talking to them.
//!
//! A runner ([`serve_parent`], [`serve_pod`]) gets an [`Order`](protocol::Order) and the blobs that
//! it lacks, runs the engine in a folder that stays initialised, and emits numbered, masked events.
//! A [`Pool`] has a [`Launcher`] start runners, and lends them out in order of [`Priority`]; a
//! [`Connection`] speaks the protocol to one.

mod blob_folder;
mod confirmations;
mod connection;
mod event_log;
mod executor;
pub mod injection;
mod launcher;
pub mod observer;
mod pinning;
mod pool;
mod private_files;
mod processes;
pub mod protocol;
mod queue;
mod server;
mod upload;

pub use confirmations::Confirmations;
pub use connection::{Connection, Events, Stream};
pub use executor::{enter_shell, pass_for_repository, pass_on_call};
pub use launcher::{Fate, Launcher, Obstacle, Runner};
pub use pinning::Credentials;
pub use pool::{Load, Pool, RunnerHandle, Slot, Wait};
pub use processes::Processes;
pub use queue::{Limits, Priority};
pub use server::{PORT, serve_parent, serve_pod};
pub use upload::Blobs;
