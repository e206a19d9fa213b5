//! Gathering all that a plan is made from: the source, variables, values and credentials. It starts at `resolve`.

pub(crate) mod applied;
pub(crate) mod fetcher;
pub(crate) mod gather;
pub(crate) mod reads;
pub(crate) mod resolve;
pub(crate) mod rollback;
pub(crate) mod tree;
