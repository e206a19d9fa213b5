//! Where a Stack's files come from.
//!
//! [`Sources`] turns a spec's source into a [`Checkout`]: a revision and its [`Snapshot`]. One
//! fetch and one snapshot serve all stacks on a repository. A [`Module`] is what one root module,
//! or one chart, uses of a snapshot. A snapshot of Git has only the names of its files in memory.

mod archive;
mod artifact;
mod authorship;
mod blocking;
mod bucket;
mod chart;
mod clone;
mod file;
mod flux;
mod git;
mod github_app;
mod hcl;
mod history;
mod index;
mod interests;
mod layout;
mod lfs;
mod manifests;
mod module;
mod objects;
mod oci;
mod packing;
mod poller;
mod proposals;
mod repository;
mod snapshot;
mod sops;
mod source_waker;
mod sources;
mod submodules;
mod terragrunt;
mod waker;
mod watched;
mod watchers;
mod working_tree;

pub use blocking::run_blocking;
pub use clone::LocalClone;
pub use flux::FluxArtifact;
pub use github_app::Rights;
pub use hcl::{Declaration, Shape, all_assignments, assignments, parse_literal};
pub use layout::Layout;
pub use manifests::ManifestFiles;
pub use module::{Module, Reach, VarFile};
pub use packing::Archive;
pub use repository::{Commit, Proposal};
pub use snapshot::Snapshot;
pub use sops::decrypt;
pub use sources::{Access, Checkout, Freshness, LocalPaths, Sources, is_path};
pub use submodules::Keys;
pub use waker::{Urgency, Waker, Woken};
pub use working_tree::WorkingTree;
