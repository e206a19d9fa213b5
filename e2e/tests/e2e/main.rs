//! Black-box tests of the `furrow` program, through `kubectl`, `git` and the real engines.
//!
//! Most share one `furrow up`, each in a namespace of its own. Those that stop Furrow have their
//! own. Folders and logs stay in `target/tmp/e2e` until the next run.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod approvals;
mod backends;
mod control;
mod deletion;
mod drift;
mod errors;
mod first_apply;
mod fleets;
mod github_app;
mod harness;
mod lock_files;
mod names;
mod one_shot;
mod operations;
mod outputs;
mod private_git;
mod restarts;
mod secrets;
mod submodules;
mod takeover;
mod validation;
mod variables;
mod versions;
mod working_folder;
