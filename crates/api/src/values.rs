//! Small types that fields are written in, such as durations and ranges of versions.

pub(crate) mod key;
pub(crate) mod path;
pub(crate) mod schema;
pub(crate) mod span;
pub(crate) mod versions;
