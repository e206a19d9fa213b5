//! Runners: plain executors of plans and applies, and the controller's side of talking to them.
//!
//! A runner ([`serve`]) gets an [`Order`](protocol::Order) and the blobs that it lacks, runs the
//! engine in a folder that stays initialised, and emits numbered, masked events. A [`Pool`] starts
//! runners as child processes and lends them out in order of [`Priority`]; a [`Connection`] speaks
//! the protocol to one.

mod chore;
mod connection;
mod executor;
mod pool;
pub mod protocol;
mod queue;
mod server;

pub use chore::{Chore, Examination};
pub use connection::{Connection, Events};
pub use executor::visit;
pub use pool::{Loan, Pool, PoolConfig};
pub use queue::Priority;
pub use server::serve;
