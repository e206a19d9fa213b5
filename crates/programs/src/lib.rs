//! The one way to find a program that Furrow runs.
//!
//! A [`Finder`] looks on `PATH`, then in its cache, and then downloads the [`Program`]'s official
//! release, or its copy on a mirror, and checks it against the release's checksum.

mod download;
mod finder;
mod release;
mod signature;

pub use finder::{Finder, Found};
pub use release::{Program, platform_name};
