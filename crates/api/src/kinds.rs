//! The Kubernetes kinds, one in each file.

pub(crate) mod definition;
pub(crate) mod policy;
pub(crate) mod profile;
pub(crate) mod query;
pub(crate) mod release;
pub(crate) mod request;
pub(crate) mod run;
pub(crate) mod set;
pub(crate) mod stack;
