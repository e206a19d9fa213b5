//! The proxy between an engine and its providers. It serves one command, such as a plan.
//!
//! The runner writes a [`Setup`] and starts the command through [`launch`], which starts the proxy as a
//! child and then becomes the engine, with `TF_REATTACH_PROVIDERS` set. So the proxy and its providers
//! have the engine's environment, folder, process group and lock, and they outlive a runner as it does.
//!
//! The proxy does two things, and passes every other call on unread:
//!
//! - It answers for a provider's schema from a cache, cut down to the types in use. Sending and parsing
//!   whole schemas is most of an engine's time on a large provider.
//! - In an apply, it writes the result of each call to the journal before the engine hears it.
//!
//! It tells the runner what happens in [`Notice`]s.

mod binding;
mod connection;
mod grpc;
pub mod journal;
mod launch;
mod link;
mod messages;
mod object;
mod process;
mod provider;
mod recorder;
mod schema;
mod server;
mod setup;

pub use launch::{REATTACH, launch};
pub use link::{Notice, Signal};
pub use server::serve;
pub use setup::{JournalSetup, ProviderSetup, Setup};
