//! Running OpenTofu and Terraform: `init`, plans, applies and commands on the state.

pub(crate) mod apply;
pub(crate) mod bundle;
pub(crate) mod checks;
pub(crate) mod classify;
pub(crate) mod cloud;
pub(crate) mod diagnostic;
pub(crate) mod engine;
pub(crate) mod examine;
pub(crate) mod health;
pub(crate) mod hooks;
pub(crate) mod init;
pub(crate) mod install;
pub(crate) mod journal_file;
pub(crate) mod location;
pub(crate) mod messages;
pub(crate) mod needs;
pub(crate) mod plan;
pub(crate) mod secrecy;
pub(crate) mod shell;
pub(crate) mod state_commands;
pub(crate) mod watcher;
pub(crate) mod webhooks;
