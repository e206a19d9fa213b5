//! The large things that an order needs or makes, by digest.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use furrow_core::Digest;
use tempfile::{NamedTempFile, TempDir};

use crate::private_files::private_folder;

/// A folder, locked for as long as its runner lives.
pub struct BlobFolder(TempDir, #[expect(dead_code, reason = "it is only held")] File);

impl BlobFolder {
    /// Makes a folder in `parent`, and removes those of runners that were killed.
    pub fn new(parent: &Path) -> io::Result<Self> {
        let folder = private_folder("", parent)?;
        let lock = File::open(folder.path())?;
        lock.lock()?;
        for other in fs::read_dir(parent)?.flatten() {
            let age =
                other.metadata().and_then(|found| found.modified()).map(|time| time.elapsed());
            // A new one may not be locked yet.
            let is_old = matches!(age, Ok(Ok(age)) if age.as_secs() > 60);
            if is_old && File::open(other.path()).is_ok_and(|file| file.try_lock().is_ok()) {
                let _ = fs::remove_dir_all(other.path());
            }
        }
        Ok(Self(folder, lock))
    }

    /// Where the blob is.
    pub fn path(&self, digest: &Digest) -> PathBuf {
        self.0.path().join(digest.as_str())
    }

    pub fn has(&self, digest: &Digest) -> bool {
        self.path(digest).exists()
    }

    pub fn read(&self, digest: &Digest) -> io::Result<Vec<u8>> {
        fs::read(self.path(digest))
    }

    pub fn write(&self, bytes: &[u8]) -> io::Result<Digest> {
        let mut file = self.begin()?;
        file.write_all(bytes)?;
        self.keep(file)
    }

    /// A file that [`Self::keep`] makes a blob of.
    pub fn begin(&self) -> io::Result<NamedTempFile> {
        NamedTempFile::new_in(self.0.path())
    }

    pub fn keep(&self, file: NamedTempFile) -> io::Result<Digest> {
        let digest = Digest::of_all(file.reopen()?)?;
        file.persist(self.path(&digest))?;
        Ok(digest)
    }

    pub fn remove(&self, digest: &Digest) -> io::Result<()> {
        fs::remove_file(self.path(digest))
    }

    /// Removes every blob but one.
    pub fn keep_only(&self, digest: Option<&Digest>) -> io::Result<()> {
        for entry in fs::read_dir(self.0.path())? {
            let entry = entry?;
            if digest.is_none_or(|kept| entry.file_name() != kept.as_str()) {
                fs::remove_file(entry.path())?;
            }
        }
        Ok(())
    }
}
