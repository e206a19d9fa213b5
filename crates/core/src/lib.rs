//! Furrow's decisions and data, with no I/O.
//!
//! [`Inputs`] and the state give a [`Fingerprint`]. [`decide`] turns that, the spec and the Stack's
//! record into the next [`Step`]; [`account`] writes what came of a step back into the record; and
//! [`Readiness`] says it all to a person. [`secrecy`] decides what that person may not see.

pub mod access;
pub mod account;
mod checks;
mod cluster;
pub mod continuity;
pub mod convergence;
mod decide;
pub mod dependencies;
pub mod diff;
mod digest;
pub mod doubt;
pub mod hcl;
mod health;
mod incident;
mod inputs;
mod json;
mod lock_file;
mod log;
mod mask;
pub mod merge;
mod needs;
pub mod notice;
mod outputs;
pub mod ownership;
mod path;
pub mod plan;
pub mod policy;
pub mod preview;
mod problem;
mod profile;
pub mod progress;
pub mod promotion;
mod readiness;
mod reads;
pub mod repairs;
pub mod resources;
pub mod rotation;
mod schedule;
pub mod secrecy;
pub mod set;
mod state;
pub mod state_operation;
pub mod style;
pub mod takeover;
mod template;
mod text;
pub mod values;
mod warning;
pub mod yaml;

pub use checks::{Checks, Verdict};
pub use cluster::{ClusterAccess, SignIn};
pub use decide::{Facts, Recovery, Step, decide, leaves_at_once};
pub use digest::{Digest, HashKey, Hasher};
pub use health::Health;
pub use incident::{DeadLock, Examined, Holder, Incident, Rescue};
pub use inputs::{EnvValue, FileValue, Fingerprint, Inputs, Leased, Use, Variable};
pub use json::Json;
pub use lock_file::{LockFile, Locked, Toolchain};
pub use log::{Log, Progress, Stage};
pub use mask::{Aliases, Masker, Secrets, is_setting};
pub use needs::Needs;
pub use outputs::{Output, Outputs};
pub use path::joined;
pub use problem::Problem;
pub use profile::{Placement, Profile};
pub use readiness::Readiness;
pub use reads::{Read, Reads};
pub use schedule::Schedule;
pub use state::{Instance, InvalidState, Object, State};
pub use template::{Template, substitute};
pub use text::{NotText, decode, printable, printable_lines, quoted};
pub use warning::Warning;
