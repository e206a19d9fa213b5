//! Black-box tests of the `furrow` program, through `kubectl`, `git` and the real engines.
//!
//! Most share one `furrow up`, each in a namespace of its own. Those that stop Furrow have their
//! own. Folders and logs stay in `target/tmp/e2e` until the next run.

#![allow(clippy::unwrap_used, reason = "a test fails by panicking")]

mod approvals;
mod artifacts;
mod backends;
mod chart;
mod clouds;
mod completion;
mod contents;
mod control;
mod convergence;
mod costs;
mod crashes;
mod dashboard;
mod deletion;
mod deliveries;
mod dependencies;
mod doctor;
mod drift;
mod errors;
mod faults;
mod first_apply;
mod fleets;
mod flux;
mod formats;
mod galleybytes;
mod github_app;
mod harness;
mod init;
mod lock_files;
mod manual;
mod migration;
mod monitoring;
mod names;
mod notifications;
mod one_shot;
mod operations;
mod other_clusters;
mod outputs;
mod own_backends;
mod ownership;
mod package;
mod pipelines;
mod pods;
mod policies;
mod private_git;
mod provider_proxy;
mod public_providers;
mod pull_requests;
mod reads;
mod recovery;
mod releases;
mod resources;
mod restarts;
mod review;
mod rotation;
mod secrets;
mod sets;
mod shards;
mod shell;
mod state;
mod submodules;
mod takeover;
mod tenants;
mod transcripts;
mod uninstalls;
mod validation;
mod variables;
mod vault;
mod versions;
mod waits;
mod windows;
mod working_folder;
