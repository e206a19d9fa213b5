//! Files and folders that only this user can read, from the moment they exist.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use tempfile::TempDir;

use crate::executor::remove;

/// A new folder in `parent`, removed when it is dropped.
pub(crate) fn private_folder(prefix: &str, parent: &Path) -> io::Result<TempDir> {
    fs::create_dir_all(parent)?;
    tempfile::Builder::new()
        .prefix(prefix)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)
}

/// Writes a new file, in place of whatever is at the path.
pub(crate) fn write_private(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    write(path, content.as_ref(), 0o600)
}

/// Like [`write_private`], for a file that can be executed.
pub(crate) fn write_script(path: &Path, content: impl AsRef<[u8]>) -> io::Result<()> {
    write(path, content.as_ref(), 0o700)
}

fn write(path: &Path, content: &[u8], mode: u32) -> io::Result<()> {
    path.parent().map(fs::create_dir_all).transpose()?;
    remove(path)?;
    File::options().write(true).create_new(true).mode(mode).open(path)?.write_all(content)
}
