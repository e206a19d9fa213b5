//! Who is at work in a stack's folder, which is how the death of an engine is proved.
//!
//! The runner locks the file `lock`, and its engine inherits that as its input, as do the engine's
//! providers. So whoever gets the lock knows that all of them have ended. A person's shell has a
//! lock of its own.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use jiff::Timestamp;
use rustix::process::{Pid, Signal, kill_process, kill_process_group, test_kill_process};
use serde::{Deserialize, Serialize};

use super::folder::remove;

/// The files in a stack's folder that say who is there.
#[derive(Clone)]
pub(crate) struct LockFiles(pub PathBuf);

/// An apply or a shell, from before its start until its state is acknowledged.
#[derive(Serialize, Deserialize)]
pub(crate) struct Marker {
    pub order: String,
    pub module: PathBuf,
    /// The state file, unless the module has its own backend.
    pub state: Option<PathBuf>,
    pub started: Timestamp,
    /// A transcript from before the machine last started may have lost its end.
    pub boot: Option<String>,
}

pub(crate) fn boot() -> Option<String> {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()
}

fn is_alive(pid: Pid) -> bool {
    // An orphan stays a zombie where nothing reaps it, as in many containers.
    let stat =
        fs::read_to_string(format!("/proc/{}/stat", pid.as_raw_nonzero())).unwrap_or_default();
    test_kill_process(pid).is_ok()
        && !stat.rsplit(") ").next().is_some_and(|rest| rest.starts_with('Z'))
}

impl LockFiles {
    pub fn open(&self, name: &str) -> io::Result<File> {
        File::options().read(true).append(true).create(true).open(self.0.join(name))
    }

    /// Whether a person's shell is open.
    pub fn has_open_shell(&self) -> bool {
        File::open(self.shell_lock()).is_ok_and(|file| file.try_lock().is_err())
    }

    pub fn shell_lock(&self) -> PathBuf {
        self.0.join("visitor")
    }

    /// The proxy's journal of an apply.
    pub fn journal(&self) -> PathBuf {
        self.0.join("calls")
    }

    /// The engine's output during an apply. The file is named `journal`, although it is not the proxy's
    /// journal, so that an apply which is under way during an upgrade of Furrow can still be recovered.
    pub fn transcript(&self) -> PathBuf {
        self.0.join("journal")
    }

    /// Notes the command that runs now, or that none does.
    pub fn note(&self, pid: Option<Pid>) -> io::Result<()> {
        let file = self.0.join("pid");
        pid.map_or_else(|| remove(&file), |pid| fs::write(&file, pid.as_raw_nonzero().to_string()))
    }

    /// Sends the signal to a command that has outlived its runner, and says whether there is one.
    /// Once it has ended, what it started is killed: a provider would wait for ever.
    ///
    /// Call it only while the lock is held by others. The id is then still that of the command's
    /// process group, and can't have been given to another process.
    pub fn signal_orphan(&self, signal: Option<Signal>) -> bool {
        let noted = fs::read_to_string(self.0.join("pid")).ok();
        let Some(pid) =
            noted.and_then(|text| Pid::from_raw(text.parse::<u32>().ok()?.try_into().ok()?))
        else {
            return false;
        };
        let alive = is_alive(pid);
        alive.then(|| self.beat());
        // Either fails only if there is nobody left to signal.
        let _ = match signal {
            _ if !alive => kill_process_group(pid, Signal::KILL),
            Some(signal) => kill_process(pid, signal),
            None => Ok(()),
        };
        alive
    }

    pub fn marker(&self) -> Option<Marker> {
        serde_json::from_slice(&fs::read(self.0.join("applying")).ok()?).ok()
    }

    /// Writes the marker and syncs it to disk. Fails if the order has been abandoned.
    pub fn mark(&self, marker: &Marker) -> io::Result<()> {
        if fs::read_to_string(self.0.join("closed")).is_ok_and(|order| order == marker.order) {
            return Err(io::Error::other("the order has been given up on"));
        }
        remove(&self.transcript())?;
        remove(&self.journal())?;
        let mut file = tempfile::NamedTempFile::new_in(&self.0)?;
        serde_json::to_writer(&mut file, marker)?;
        file.as_file().sync_all()?;
        file.persist(self.0.join("applying"))?;
        File::open(&self.0)?.sync_all()
    }

    /// Keeps a start that is still on its way from beginning this order.
    pub fn close(&self, order: &str) -> io::Result<()> {
        fs::write(self.0.join("closed"), order)
    }

    /// Removes the marker of an apply that nobody followed to its end, and keeps only a note that the apply began.
    pub fn evict(&self) -> io::Result<()> {
        self.marker().map(|marker| fs::write(self.0.join("evicted"), marker.order)).transpose()?;
        self.unmark()
    }

    pub fn was_evicted(&self, order: &str) -> bool {
        fs::read_to_string(self.0.join("evicted")).is_ok_and(|evicted| evicted == order)
    }

    /// Notes that the command is alive now.
    pub fn beat(&self) {
        // If a heartbeat is missed, the worst result is that a person must free a dead engine's lock.
        let _ =
            File::open(self.0.join("pid")).and_then(|file| file.set_modified(SystemTime::now()));
    }

    /// When the command was last known to be alive.
    pub fn last_alive(&self) -> Option<Timestamp> {
        let modified = |file| fs::metadata(file).and_then(|file| file.modified()).ok();
        modified(self.0.join("pid")).max(modified(self.transcript()))?.try_into().ok()
    }

    /// Forgets an apply whose results are stored.
    pub fn unmark(&self) -> io::Result<()> {
        let left = self.marker().into_iter().flat_map(|marker| marker.state_files());
        left.chain([self.0.join("applying"), self.transcript(), self.journal()])
            .try_for_each(|file| remove(&file))
    }
}

impl Marker {
    /// Where an engine writes the state that its backend refused.
    pub fn rescue_file(&self) -> PathBuf {
        self.module.join("errored.tfstate")
    }

    pub fn state_files(&self) -> Vec<PathBuf> {
        self.state.iter().cloned().chain([self.rescue_file()]).collect()
    }
}

/// The id of the disk that has the working folders under `home`, which goes when they do.
pub(crate) fn home_id(home: &Path) -> io::Result<String> {
    let (folder, file) = (home.join("stacks"), home.join("stacks/.id"));
    if !file.exists() {
        fs::create_dir_all(&folder)?;
        let made = tempfile::NamedTempFile::new_in(&folder)?;
        fs::write(&made, format!("{:032x}", rand::random::<u128>()))?;
        // Another runner may come first, and its id then stands.
        let _ = made.persist_noclobber(&file);
    }
    fs::read_to_string(file)
}
