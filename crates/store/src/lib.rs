//! Where state, saved plans and outputs are kept.
//!
//! The store is a set of [`Objects`]. Each Stack has a [`StateStore`] in it: one small [`Head`], changed
//! by compare-and-swap, that points at immutable blobs. The current state also stands in a
//! [`Mirror`], where a plain engine finds it and takes the same lock.

mod applies;
mod bucket;
mod claims;
mod compression;
mod environment;
mod error;
mod folder;
mod head;
mod journal;
mod kubernetes;
mod mirror;
mod objects;
mod outputs;
mod overlay;
mod ownership;
mod plans;
mod secrecy;
mod serial_notes;
mod state_store;
mod sync_copy;
mod tidy;
mod versions;

pub use applies::Conclusion;
pub use bucket::BucketObjects;
pub use claims::Claim;
pub use environment::{Environment, SystemEnvironment};
pub use error::Error;
pub use folder::{FileMirror, FolderObjects, replace_file};
pub use head::{
    Applied, ApplyOutcome, Applying, Blob, Head, Published, SavedPlan, Tree, Version, VersionOrigin,
};
pub use kubernetes::{BackendMirror, SecretObjects, delete};
pub use mirror::{Copy, CopyLocation, Mirror};
pub use objects::{Objects, Stored};
pub use secrecy::StoredPaths;
pub use serial_notes::SerialNotes;
pub use state_store::{StateStore, Store};
pub use tidy::{Budget, Inventory};

#[cfg(test)]
mod tests;
