//! A store and a mirror in files, for runs with no cluster. The caller keeps other Furrows out.

use std::collections::BTreeMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use furrow_api::StackKey;
use furrow_core::{Digest, HashKey, Holder, State};
use jiff::Timestamp;
use rustix::fs::{FlockOperation, fcntl_lock};
use tokio::sync::Mutex;

use crate::state_store::to_json;
use crate::{Copy, CopyLocation, Error, Mirror, Objects, Stored};

/// Objects as the files of one folder.
pub struct FolderObjects {
    folder: PathBuf,
    writing: Mutex<()>,
}

impl FolderObjects {
    /// Objects in `folder`, which is made when it is first needed.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, writing: Mutex::default() }
    }
}

fn read(path: &Path) -> io::Result<Option<Stored>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(Stored { version: Digest::of(&bytes).to_string(), bytes })),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

fn remove_if_there(path: &Path) -> Result<(), Error> {
    match fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

/// Replaces the file if it is at `version`.
fn swap(path: &Path, bytes: &[u8], version: Option<&str>) -> Result<(), Error> {
    if read(path)?.as_ref().map(|stored| stored.version.as_str()) != version {
        return Err(Error::Conflict);
    }
    Ok(replace_file(path, bytes)?)
}

/// Replaces a file, all at once and for good, with one that only this user can read.
pub fn replace_file(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(path).map_err(|error| error.error)?;
    File::open(folder)?.sync_all()
}

#[async_trait]
impl Objects for FolderObjects {
    async fn get(&self, key: &str) -> Result<Option<Stored>, Error> {
        Ok(read(&self.folder.join(key))?)
    }

    async fn put(&self, key: &str, bytes: &[u8], version: Option<&str>) -> Result<(), Error> {
        let _writing = self.writing.lock().await;
        swap(&self.folder.join(key), bytes, version)
    }

    async fn delete(&self, key: &str) -> Result<(), Error> {
        remove_if_there(&self.folder.join(key))
    }

    async fn list(&self) -> Result<BTreeMap<String, Timestamp>, Error> {
        let entry = |file: fs::DirEntry| {
            Some((
                file.file_name().into_string().ok()?,
                file.metadata().ok()?.modified().ok()?.try_into().ok()?,
            ))
        };
        Ok(fs::read_dir(&self.folder)?.flatten().filter_map(entry).collect())
    }
}

/// The copy as a plain state file, which an engine takes with `-state`.
pub struct FileMirror {
    folder: PathBuf,
}

impl FileMirror {
    /// A mirror for one Stack in `folder`.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    fn key_path(&self, place: &CopyLocation) -> PathBuf {
        self.folder.join(format!("{}.journal-key", place.workspace))
    }

    fn path(&self, place: &CopyLocation) -> PathBuf {
        self.folder.join(format!("{}.tfstate", place.workspace))
    }
}

#[async_trait]
impl Mirror for FileMirror {
    async fn choose_suffix(&self, stack: &StackKey, _: &str) -> Result<String, Error> {
        Ok(stack.name.clone())
    }

    fn name(&self, place: &CopyLocation) -> String {
        self.path(place).display().to_string()
    }

    async fn read(&self, place: &CopyLocation, _: Option<&Digest>) -> Result<Copy, Error> {
        let Some(stored) = read(&self.path(place))? else { return Ok(Copy::default()) };
        let blank = stored.bytes.is_empty();
        let state = State::parse(stored.bytes).ok();
        let unreadable = state.is_none() && !blank;
        Ok(Copy { state, version: Some(stored.version), unreadable, intact: true, marker: None })
    }

    async fn write(&self, place: &CopyLocation, state: &State, over: &Copy) -> Result<(), Error> {
        swap(&self.path(place), state.bytes(), over.version.as_deref())
    }

    async fn remove(&self, place: &CopyLocation) -> Result<(), Error> {
        remove_if_there(&self.path(place))
    }

    async fn journal_key(&self, place: &CopyLocation) -> Result<Option<HashKey>, Error> {
        Ok(read(&self.key_path(place))?.and_then(|file| serde_json::from_slice(&file.bytes).ok()))
    }

    async fn create_journal_key(&self, place: &CopyLocation, key: &HashKey) -> Result<(), Error> {
        swap(&self.key_path(place), &to_json(key)?, None)
    }

    async fn remove_journal_key(&self, place: &CopyLocation) -> Result<(), Error> {
        remove_if_there(&self.key_path(place))
    }

    /// The lock ends with its holder, so there is never one to free.
    async fn holder(&self, _: &CopyLocation) -> Result<Option<Holder>, Error> {
        Ok(None)
    }

    /// An engine locks the state file itself, and that lock ends when any handle on the file is
    /// closed. So Furrow can only see that no engine has it now.
    async fn lock(&self, place: &CopyLocation, _: &str) -> Result<(), Error> {
        let path = self.path(place);
        let file = match OpenOptions::new().write(true).open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            file => file?,
        };
        fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive)
            .map_err(|_| Error::Locked(format!("An engine has locked {}", path.display())))
    }

    async fn unlock(&self, _: &CopyLocation, _: &str) -> Result<(), Error> {
        Ok(())
    }
}
