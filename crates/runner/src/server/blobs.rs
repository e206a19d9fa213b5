//! The large things that an order needs or makes, by digest.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use furrow_core::Digest;
use tempfile::TempDir;

/// A folder that only this user can enter, removed when it is dropped.
pub fn private_folder(prefix: &str, parent: &Path) -> io::Result<TempDir> {
    fs::create_dir_all(parent)?;
    tempfile::Builder::new()
        .prefix(prefix)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)
}

pub struct Blobs(TempDir);

impl Blobs {
    pub fn new(parent: &Path) -> io::Result<Self> {
        private_folder("", parent).map(Self)
    }

    /// Where the blob is. Only a digest is taken, so the path can't lead elsewhere.
    pub fn path(&self, digest: &str) -> io::Result<PathBuf> {
        let digest = Digest::try_from(digest.to_owned()).map_err(io::Error::other)?;
        Ok(self.0.path().join(digest.as_str()))
    }

    pub fn has(&self, digest: &str) -> bool {
        self.path(digest).is_ok_and(|path| path.exists())
    }

    pub fn read(&self, digest: &str) -> io::Result<Vec<u8>> {
        fs::read(self.path(digest)?)
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<String> {
        let digest = Digest::of(bytes).to_string();
        let file = tempfile::NamedTempFile::new_in(self.0.path())?;
        fs::write(&file, bytes)?;
        file.persist(self.path(&digest)?)?;
        Ok(digest)
    }

    pub fn remove(&self, digest: &str) -> io::Result<()> {
        fs::remove_file(self.path(digest)?)
    }

    /// Removes every blob but one.
    pub fn keep_only(&self, digest: &str) -> io::Result<()> {
        for entry in fs::read_dir(self.0.path())? {
            let entry = entry?;
            if entry.file_name() != digest {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}
