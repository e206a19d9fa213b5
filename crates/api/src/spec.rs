//! The parts of a spec, which several kinds share.

pub(crate) mod approvals;
pub(crate) mod checks;
pub(crate) mod cloud;
pub(crate) mod cluster;
pub(crate) mod dependency;
pub(crate) mod engine;
pub(crate) mod folder;
pub(crate) mod inputs;
pub(crate) mod moves;
pub(crate) mod object_source;
pub(crate) mod operation;
pub(crate) mod outputs;
pub(crate) mod pull_requests;
pub(crate) mod reference;
pub(crate) mod rotation;
pub(crate) mod source;
pub(crate) mod state;
pub(crate) mod vault;
