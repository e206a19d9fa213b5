//! Gathering all that a plan is made from: the source, variables, values and credentials. It starts at `resolve`.

pub(crate) mod applied;
pub(crate) mod cluster;
pub(crate) mod decryption;
pub(crate) mod fetcher;
pub(crate) mod grants;
pub(crate) mod lookup;
pub(crate) mod profile;
pub(crate) mod reads;
pub(crate) mod resolve;
pub(crate) mod toolchain;
pub(crate) mod tree;
pub(crate) mod values;
pub(crate) mod variables;
pub(crate) mod vault;
