//! A working folder's `stamp.json`: what its source was made from, and what its last `init` depended on.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use furrow_core::LockFile;
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Stamp {
    pub(super) snapshot: String,
    pub(super) module: String,
    /// The providers that the last order ended with.
    pub providers: LockFile,
    /// The files that came from the snapshot.
    pub files: BTreeSet<PathBuf>,
    /// When the last of them was written.
    pub(super) unpacked: Option<SystemTime>,
    /// The digest of all that the last `init` depended on.
    pub init: String,
    /// A digest like `init` that covers, of the code, only what it needs from `init`. `None` if that is not known.
    pub needs: Option<String>,
    /// The lock file that the snapshot has, and the one that the last `init` left.
    pub committed_lock: Option<String>,
    pub lock: Option<String>,
    /// The types in the state at the last plan, if only the engine can read that.
    pub types: BTreeSet<String>,
    /// The digest of what Terragrunt's cache was made from, and the engine's folder in that cache.
    pub unit: String,
    pub engine_folder: Option<PathBuf>,
    /// The digest of the remote modules at the last plan.
    pub remote_modules: Option<String>,
    /// The digest of the hooks, if they or a script of the module can't work under the observer.
    pub(super) unwatchable: Option<String>,
}

impl Stamp {
    /// The stamp of a folder that must be unpacked and initialised again.
    pub(super) fn distrusted(&self) -> Self {
        Self {
            files: self.files.clone(),
            unpacked: self.unpacked,
            unwatchable: self.unwatchable.clone(),
            ..Self::default()
        }
    }

    /// Reads a working folder's stamp. A missing or damaged file gives the default stamp, that of an empty folder.
    pub(super) fn read(root: &Path) -> Self {
        let json = fs::read(root.join("stamp.json")).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    pub(super) fn write(&self, root: &Path) -> io::Result<()> {
        // JSON can't name a file that is not UTF-8. An empty list has everything unpacked anew.
        let is_writable = self.files.iter().all(|file| file.to_str().is_some());
        let stamp = if is_writable { self } else { &Self::default() };
        fs::write(root.join("stamp.json"), serde_json::to_vec(stamp)?)
    }
}
