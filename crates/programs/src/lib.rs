//! The one way to find a program that Furrow runs.
//!
//! A [`Finder`] looks on `PATH`, then in its cache, and then downloads the [`Program`]'s official
//! release, or its copy on a mirror, and checks it against the release's checksum.
//! [`Packages`] downloads public providers once for all runners.

mod download;
mod finder;
mod own;
mod packages;
mod release;
mod room;
mod signature;

pub use finder::{Finder, Found};
pub use own::{
    LOADER, command_line_for_others, own_command, own_command_line, packed_command_line,
};
pub use packages::{PROVIDERS_API, PUBLIC_REGISTRIES, Package, Packages};
pub use release::{Program, platform_name};
pub use room::make_room;
pub use signature::valid_signers;
