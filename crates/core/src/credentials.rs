//! Access to repositories, registries and other clusters.

pub mod access;
pub(crate) mod cluster;
