//! Small types that fields are written in, such as durations and ranges of versions.

pub(crate) mod key;
pub(crate) mod names;
pub(crate) mod path;
pub(crate) mod plan_id;
pub(crate) mod schema;
pub(crate) mod span;
pub(crate) mod subject_kind;
pub(crate) mod versions;
