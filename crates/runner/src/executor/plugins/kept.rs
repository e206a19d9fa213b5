//! Providers that stay running from one check of a Stack to the next.
//!
//! They are those of one Stack at a time, and end before any other order begins. So no other
//! module is ever beside them, to read their environment or to call their sockets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use furrow_core::Digest;
use parking_lot::{Mutex, MutexGuard};
use rustix::process::{Pid, Signal, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::time::Instant;

use crate::blob_folder::private_folder;
use crate::executor::Stop;
use crate::protocol::Work;

/// A provider refuses to serve without this, by which it knows that it is run as a plugin.
const COOKIE: (&str, &str) =
    ("TF_PLUGIN_MAGIC_COOKIE", "d602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2");
const START: Duration = Duration::from_secs(60);

pub(crate) struct Kept {
    /// Furrow itself, where it takes `furrow tether` to end them with the runner.
    tether: Option<PathBuf>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// That of the Stack whose check was the last order.
    folder: Option<String>,
    /// `None` while a plan uses them.
    running: Option<Running>,
    /// The key with which they last did not give a clean plan, or took too much memory.
    rejected: Option<Digest>,
}

/// Dropping it ends them.
pub(crate) struct Running {
    /// A digest of all that they were started and configured with.
    key: Digest,
    until: Instant,
    sockets: TempDir,
    processes: Vec<Child>,
    /// How the engine reaches each, by its address.
    pub ways: BTreeMap<String, Value>,
}

impl Drop for Running {
    fn drop(&mut self) {
        for process in &mut self.processes {
            // Both fail only if it has ended.
            let _ = (kill_process_group(Pid::from_child(process), Signal::KILL), process.wait());
        }
    }
}

impl Running {
    pub fn new(key: Digest, age: Duration) -> io::Result<Self> {
        // A socket's path has about a hundred bytes at most.
        let sockets = private_folder("furrow-providers-", &std::env::temp_dir())?;
        let (processes, ways) = Default::default();
        Ok(Self { key, until: Instant::now() + age, sockets, processes, ways })
    }

    /// The memory that they hold, if the system says.
    pub fn bytes(&self) -> Option<u64> {
        let resident = |process: &Child| {
            let status = fs::read_to_string(format!("/proc/{}/status", process.id())).ok()?;
            let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:"))?;
            Some(line.trim().strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
        };
        self.processes.iter().map(resident).sum()
    }
}

impl Kept {
    pub fn new(tether: Option<PathBuf>) -> Arc<Self> {
        Arc::new(Self { tether, state: Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Ends them, unless the order is another check of their Stack. Returns whether any may have
    /// run, and left something behind, since the last order of another kind.
    pub fn admit(&self, folder: &str, work: &Work) -> bool {
        let keeps = match work {
            Work::Terraform(order) => order.plan().is_some_and(|plan| plan.keeping.is_some()),
            Work::Helm(_) | Work::Salvage(_) => false,
        };
        let folder = keeps.then(|| folder.to_owned());
        let mut state = self.state();
        if folder.is_some() && folder == state.folder {
            return false;
        }
        std::mem::replace(&mut *state, State { folder, ..State::default() }).folder.is_some()
    }

    pub fn end(&self) {
        self.state().running = None;
    }

    /// Their processes, and the folder of their sockets.
    pub fn belongings(&self) -> (Vec<Pid>, Option<PathBuf>) {
        let state = self.state();
        let processes = state.running.iter().flat_map(|running| &running.processes);
        let sockets = state.running.as_ref().map(|running| running.sockets.path().into());
        (processes.map(Pid::from_child).collect(), sockets)
    }

    pub(crate) fn is_rejected(&self, key: &Digest) -> bool {
        self.state().rejected.as_ref() == Some(key)
    }

    pub(crate) fn reject(&self, key: Digest) {
        self.state().rejected = Some(key);
    }

    /// Those that were started with this key, if all still live. Any others end.
    pub(crate) fn take(&self, key: &Digest) -> Option<Running> {
        let running = self.state().running.take()?;
        // A process that has ended holds no memory.
        (running.key == *key && running.until > Instant::now() && running.bytes().is_some())
            .then_some(running)
    }

    /// Keeps them for the next check, or until they are too old.
    pub(crate) fn keep(self: &Arc<Self>, running: Running) {
        let (kept, until) = (Arc::downgrade(self), running.until);
        self.state().running = Some(running);
        tokio::spawn(async move {
            tokio::time::sleep_until(until).await;
            let Some(kept) = kept.upgrade() else { return };
            kept.state().running.take_if(|running| running.until <= until);
        });
    }

    /// Starts a provider as the engine would, and adds it to `running`.
    pub(crate) async fn start(
        &self,
        running: &mut Running,
        address: &str,
        program: &Path,
        folder: &Path,
        env: Vec<(OsString, OsString)>,
        stop: &Stop,
    ) -> io::Result<()> {
        let mut command = Command::new(self.tether.as_deref().unwrap_or(program));
        if self.tether.is_some() {
            command.arg("tether").arg(program);
        }
        let said = running.sockets.path().join(running.processes.len().to_string());
        command.current_dir(folder).env_clear().envs(env).process_group(0);
        command.envs([COOKIE, ("PLUGIN_PROTOCOL_VERSIONS", "5,6")]);
        command.env("PLUGIN_UNIX_SOCKET_DIR", running.sockets.path());
        command.stdin(Stdio::null()).stdout(File::create(&said)?).stderr(Stdio::null());
        let (process, begun) = (command.spawn()?, Instant::now());
        let pid = process.id();
        running.processes.push(process);
        while begun.elapsed() < START && stop.check().is_ok() && running.bytes().is_some() {
            if let Some((line, _)) = fs::read_to_string(&said)?.split_once('\n') {
                let way =
                    way(line, pid).ok_or_else(|| io::Error::other("its greeting is unknown"))?;
                running.ways.insert(address.into(), way);
                return Ok(());
            }
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Err(io::Error::other("it did not start"))
    }
}

/// Reads a plugin's `1|PROTOCOL|NETWORK|ADDRESS|grpc`. Any pod could reach a port.
fn way(greeting: &str, pid: u32) -> Option<Value> {
    let ["1", version, "unix", socket, "grpc", ..] = greeting.split('|').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    // Without `Test`, the engine would end it.
    Some(json!({
        "Protocol": "grpc", "ProtocolVersion": version.parse::<u8>().ok()?, "Pid": pid, "Test": true,
        "Addr": {"Network": "unix", "String": socket},
    }))
}
