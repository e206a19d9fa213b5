//! Gathering all that a plan is made from: the source, variables, values and credentials. It starts at `resolve`.

pub(crate) mod applied;
pub(crate) mod cluster;
pub(crate) mod decryption;
pub(crate) mod fetcher;
pub(crate) mod gather;
pub(crate) mod grants;
pub(crate) mod lookup;
pub(crate) mod profile;
pub(crate) mod reads;
pub(crate) mod resolve;
pub(crate) mod resolved;
pub(crate) mod tree;
pub(crate) mod vault;
