//! A stack's working folder. It is always at one path, since `abspath` and `path.cwd` would
//! otherwise give false drift, and it stays initialised between orders.
//!
//! ```text
//! HOME/stacks/NAME/source/     the snapshot, and whatever init and the module add to it
//!                  order/      variables, the plan and output: gone after each order
//!                  stamp.json  what source/ was made from
//!                  applying    there until an apply's state is acknowledged
//!                  lock
//! HOME/rescued/                states of applies whose runner died
//! ```

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use furrow_api::Reason;
use furrow_core::{Problem, State};
use serde::{Deserialize, Serialize};

use super::Task;
use crate::protocol::event::Kind;
use crate::protocol::{Order, fault};
use crate::server::blobs::Blobs;

const LOCK_FILE: &str = ".terraform.lock.hcl";
const MARKER: &str = "applying";

/// Where the stack with this folder name works.
fn stack_folder(home: &Path, name: &str) -> PathBuf {
    home.join("stacks").join(name.replace(['/', '.'], "-"))
}

/// A working folder, locked for one order.
pub(crate) struct Folder {
    root: PathBuf,
    path: String,
    workspace: String,
    lock: File,
    /// Whether the state file may have something that the controller was not given.
    in_doubt: bool,
    /// The order's own files, which go with it.
    pub(super) added: Vec<PathBuf>,
    pub(super) stamp: Stamp,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Stamp {
    snapshot: String,
    module: String,
    /// The providers that the last order ended with, as a lock file.
    pub providers: String,
    /// The files that came from the snapshot.
    pub files: BTreeSet<PathBuf>,
    /// The digest of all that the last `init` depended on.
    pub init: String,
}

/// Removes a file or a folder that may not be there.
pub(super) fn remove(path: &Path) -> io::Result<()> {
    match fs::symlink_metadata(path) {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

/// Moves the state of an apply that nobody acknowledged out of harm's way.
fn rescue(root: &Path, home: &Path) -> io::Result<()> {
    let Ok(state_file) = fs::read_to_string(root.join(MARKER)) else { return Ok(()) };
    if Path::new(&state_file).exists() {
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let name = root.file_name().unwrap_or_default().display();
        DirBuilder::new().recursive(true).mode(0o700).create(home.join("rescued"))?;
        fs::rename(state_file, home.join("rescued").join(format!("{name}-{seconds}.tfstate")))?;
    }
    remove(&root.join(MARKER))
}

impl Folder {
    /// Removes the folder of a stack that is gone, unless an engine still works in it.
    pub(crate) fn discard(home: &Path, name: &str) -> io::Result<()> {
        let root = stack_folder(home, name);
        let lock = File::open(root.join("lock"))?;
        lock.try_lock()?;
        rescue(&root, home)?;
        remove(&root)
    }

    /// Locks the folder, waiting for an engine that has outlived its runner there.
    pub(super) async fn enter(task: &Task) -> Result<Self, Problem> {
        let root = stack_folder(&task.home, &task.order.folder);
        DirBuilder::new().recursive(true).mode(0o700).create(&root).map_err(fault)?;
        let lock = File::options()
            .read(true)
            .append(true)
            .create(true)
            .open(root.join("lock"))
            .map_err(fault)?;
        if lock.try_lock().is_err() {
            task.journal.emit(Kind::Text(
                "Waiting for an earlier engine in this stack's folder to end".into(),
            ));
            while lock.try_lock().is_err() {
                task.stop.check()?;
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        let stamp = fs::read(root.join("stamp.json"))
            .ok()
            .and_then(|json| serde_json::from_slice(&json).ok());
        let Order { path, workspace, .. } = &task.order;
        let folder = Self {
            root,
            path: path.clone(),
            workspace: workspace.clone(),
            lock,
            in_doubt: false,
            added: Vec::new(),
            stamp: stamp.unwrap_or_default(),
        };
        rescue(&folder.root, &task.home).map_err(fault)?;
        remove(&folder.scratch()).and_then(|()| fs::create_dir(folder.scratch())).map_err(fault)?;
        Ok(folder)
    }

    fn marker(&self) -> PathBuf {
        self.root.join(MARKER)
    }

    pub(super) fn source(&self) -> PathBuf {
        self.root.join("source")
    }

    pub(super) fn module(&self) -> PathBuf {
        self.source().join(&self.path).components().collect()
    }

    pub(super) fn lock_file(&self) -> PathBuf {
        self.module().join(LOCK_FILE)
    }

    pub(super) fn providers(&self) -> PathBuf {
        self.module().join(".terraform/providers")
    }

    pub(super) fn scratch(&self) -> PathBuf {
        self.root.join("order")
    }

    pub(super) fn plan_file(&self) -> PathBuf {
        self.scratch().join("plan")
    }

    /// The values that were masked in the plan, and so must be in its apply.
    pub(super) fn secrets_file(&self) -> PathBuf {
        self.scratch().join("secrets.json")
    }

    /// Where the local backend keeps this workspace's state.
    pub(super) fn state_file(&self) -> PathBuf {
        match self.workspace.as_str() {
            "default" => self.module().join("terraform.tfstate"),
            other => {
                self.module().join("terraform.tfstate.d").join(other).join("terraform.tfstate")
            }
        }
    }

    pub(super) fn share_lock(&self) -> io::Result<File> {
        self.lock.try_clone()
    }

    pub(super) fn save_stamp(&self) -> io::Result<()> {
        write_stamp(&self.root, &self.stamp)
    }

    /// Makes the next order unpack and `init` again.
    pub(super) fn distrust(&self) {
        let stamp = Stamp { snapshot: String::new(), init: String::new(), ..self.stamp.clone() };
        if write_stamp(&self.root, &stamp).is_err() {
            let _ = remove(&self.root.join("stamp.json"));
        }
    }

    /// Brings the source up to the order's snapshot. Files that the module made are left alone.
    pub(super) fn unpack(&mut self, order: &Order, blobs: &Blobs) -> io::Result<()> {
        // What `init` chose stands for as long as the module's own files do, and the Stack keeps to it.
        let stands = self.stamp.module == order.module
            && self.stamp.providers == order.providers
            && !order.upgrade;
        if stands && self.stamp.snapshot == order.snapshot {
            return Ok(());
        }
        if order.upgrade {
            remove(&self.module().join(".terraform/modules"))?;
            self.stamp.init.clear();
        }
        let (source, lock_file) = (self.source(), self.lock_file());
        let chosen = fs::read(&lock_file).ok().filter(|_| stands);
        // With no stamp, nothing in the source is known, and all of it goes.
        remove(&self.root.join("stamp.json"))?;
        if self.stamp.files.is_empty() {
            remove(&source)?;
        }
        for file in std::mem::take(&mut self.stamp.files) {
            remove(&source.join(&file))?;
            let mut folders = file.ancestors().skip(1).map(|folder| source.join(folder));
            folders.find(|folder| fs::remove_dir(folder).is_err());
        }
        remove(&lock_file)?;
        fs::create_dir_all(&source)?;
        let mut archive =
            tar::Archive::new(io::BufReader::new(File::open(blobs.path(&order.snapshot)?)?));
        // Tools such as zip refuse a time as early as the archive's.
        archive.set_preserve_mtime(false);
        for entry in archive.entries()? {
            let mut entry = entry?;
            self.stamp.files.insert(entry.path()?.into_owned());
            entry.unpack_in(&source)?;
        }
        chosen
            .map(|chosen| remove(&lock_file).and_then(|()| fs::write(&lock_file, chosen)))
            .transpose()?;
        (self.stamp.snapshot, self.stamp.module) = (order.snapshot.clone(), order.module.clone());
        self.save_stamp()
    }

    /// Writes the order's own files, which only this user can read.
    pub(super) fn add_files(&mut self, order: &Order) -> Result<(), Problem> {
        for (name, content) in &order.files {
            let refuse = |why: String| {
                Problem::new(Reason::InvalidInput, format!("spec.files can't add {name:?}: {why}"))
            };
            let path: PathBuf = self.module().join(name).components().collect();
            if path.is_dir()
                || path
                    .strip_prefix(self.source())
                    .is_ok_and(|path| self.stamp.files.contains(path))
            {
                return Err(refuse("the source has something at that path".into()));
            }
            self.added.push(path.clone());
            let write = || {
                path.parent().map(fs::create_dir_all).transpose()?;
                remove(&path)?;
                File::options()
                    .write(true)
                    .create_new(true)
                    .mode(0o600)
                    .open(&path)?
                    .write_all(content)
            };
            write().map_err(|error| refuse(error.to_string()))?;
        }
        Ok(())
    }

    pub(super) fn place_state(&self, state: &State) -> io::Result<()> {
        let file = self.state_file();
        file.parent().map(fs::create_dir_all).transpose()?;
        remove(&file)?;
        fs::write(file, state.bytes())
    }

    /// Keeps the state file from being removed until [`Self::acknowledge`].
    pub(super) fn begin_apply(&self) -> io::Result<()> {
        fs::write(self.marker(), self.state_file().as_os_str().as_encoded_bytes())
    }

    /// Keeps it even then, for the next order to rescue.
    pub(super) fn keep_state(&mut self) {
        self.in_doubt = true;
    }

    /// Lets the state go, now that it is stored.
    pub(crate) fn acknowledge(self) -> io::Result<()> {
        if self.in_doubt { Ok(()) } else { remove(&self.marker()) }
    }
}

fn write_stamp(root: &Path, stamp: &Stamp) -> io::Result<()> {
    let mut stamp = stamp.clone();
    // JSON can't name a file that is not UTF-8. An empty list has everything unpacked anew.
    if stamp.files.iter().any(|file| file.to_str().is_none()) {
        stamp = Stamp::default();
    }
    fs::write(root.join("stamp.json"), serde_json::to_vec(&stamp)?)
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Whatever can't be removed now is overwritten by the next order.
        let _ = remove(&self.scratch());
        self.added.iter().for_each(|file| drop(remove(file)));
        if !self.marker().exists() {
            let _ = remove(&self.state_file());
            let _ = remove(&self.state_file().with_extension("tfstate.backup"));
        }
        let _ = self.lock.unlock();
    }
}
