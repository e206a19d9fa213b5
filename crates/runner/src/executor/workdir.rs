//! A Stack's working folder, what is put in it, and who is at work there.

pub(crate) mod additions;
pub(crate) mod disk;
pub(crate) mod folder;
mod handover;
pub(crate) mod lock_files;
pub(crate) mod needs;
pub(crate) mod remote_modules;
mod stamp;
pub(crate) mod transcript_file;
mod unpack;
