//! Running programs in a stack's folder, so that they outlive the runner and their end can be proved.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::time::Duration;

use furrow_api::{is_reserved_env, names};
use furrow_core::Problem;
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::Command;
use tokio::time::Instant;

use super::plugins::proxy::{Proxy, Session};
use super::workdir::lock_files::LockFiles;
use super::workdir::transcript_file;
use super::{Folder, Stop};
use crate::observer::Observer;
use crate::private_files::write_private;
use crate::protocol::{Kubeconfig, fault};

/// How often the engine's output is read.
pub(super) const TICK: Duration = Duration::from_millis(50);
/// How long an interrupted engine may take to stop. Killing an apply can lose state.
pub(super) const PLAN_GRACE: Duration = Duration::from_secs(10);
pub(super) const APPLY_GRACE: Duration = Duration::from_secs(600);

type Interrupt = fn(Pid, Signal) -> rustix::io::Result<()>;

/// Where one order's programs run, and with what.
pub(super) struct Site {
    pub lock_files: LockFiles,
    pub scratch: PathBuf,
    pub env: BTreeMap<OsString, OsString>,
    pub stop: Stop,
    /// Watches what the programs read, while it is set.
    pub observer: Option<Observer>,
    /// Stands in front of an engine's providers, while it is set.
    pub proxy: Option<Proxy>,
    folder: PathBuf,
    lock: File,
    grace: Duration,
}

/// How a command ended.
pub(super) struct Exit {
    /// `None` if a signal killed it.
    pub code: Option<i32>,
    pub stderr: String,
}

impl Site {
    /// Its programs start in `within`, and have `grace` to stop after an interrupt.
    pub fn new(folder: &Folder, within: PathBuf, grace: Duration, stop: Stop) -> io::Result<Self> {
        // A variable from the runner's own environment would be in no plan's id, and the store's
        // keys would open every stack's state.
        let inherits = |name: &OsStr| {
            name.to_str().is_none_or(|name| {
                !is_reserved_env(name)
                    && !name.starts_with("TF_VAR_")
                    && !name.starts_with(names::STORE_VARIABLES)
                    && !name.starts_with(names::OLD_STORE_VARIABLES)
                    && !name.starts_with(names::BACKUP_VARIABLES)
                    && !name.starts_with(names::RUNNER_VARIABLES)
            })
        };
        let mut env = BTreeMap::from_iter(std::env::vars_os().filter(|(name, _)| inherits(name)));
        env.insert("PWD".into(), within.clone().into());
        Ok(Self {
            lock_files: folder.lock_files.clone(),
            scratch: folder.scratch(),
            env,
            stop,
            observer: None,
            proxy: None,
            folder: within,
            lock: folder.share_lock()?,
            grace,
        })
    }

    /// Has the next programs start in this folder.
    pub fn enter(&mut self, folder: PathBuf) {
        self.env.insert("PWD".into(), folder.clone().into());
        self.folder = folder;
    }

    /// Adds a Stack's own variables to the environment. `PWD` stays true.
    pub fn add_env(&mut self, env: &BTreeMap<String, String>) {
        let given = env.iter().filter(|(name, _)| *name != "PWD");
        self.env.extend(given.map(|(name, value)| (name.into(), value.into())));
    }

    /// Points the programs at the order's cluster, if it has one.
    pub fn aim_at(&mut self, kubeconfig: Option<&Kubeconfig>) -> io::Result<()> {
        let Some(kubeconfig) = kubeconfig else { return Ok(()) };
        let path = self.scratch.join("kubeconfig");
        write_private(&path, &kubeconfig.text)?;
        for name in ["KUBE_CONFIG_PATH", "KUBECONFIG"] {
            self.env.insert(name.into(), path.clone().into());
        }
        Ok(())
    }

    /// Runs an engine to its end, or until `stop`. `watch` gets each line of output, and `None` at each tick.
    pub async fn run(
        &self,
        program: &Path,
        args: &[impl AsRef<OsStr>],
        stop: &Stop,
        watch: impl FnMut(Option<&str>),
    ) -> Result<Exit, Problem> {
        // An engine stops what it has started by itself, in good order.
        self.launch(program, args, self.scratch.join("stdout"), kill_process, stop, watch).await
    }

    /// Runs a program until it ends, with its output in the file `stdout`. A request on `stop`
    /// interrupts it with `signal`.
    pub async fn launch(
        &self,
        program: &Path,
        args: &[impl AsRef<OsStr>],
        stdout: PathBuf,
        signal: Interrupt,
        stop: &Stop,
        mut watch: impl FnMut(Option<&str>),
    ) -> Result<Exit, Problem> {
        stop.check()?;
        let stderr = self.scratch.join("stderr");
        let session = self.open_proxy(args);
        let words =
            session.as_ref().map_or(vec![program.into()], |session| session.command_line(program));
        let mut child = (self.command(Path::new(&words[0]), &stdout, &stderr))
            .and_then(|mut command| command.args(&words[1..]).args(args).spawn())
            .map_err(|error| fault(format!("{} can't be run: {error}", program.display())))?;
        let pid = child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        let pid = pid.ok_or_else(|| fault("the engine has no process id"))?;
        // Without the note, a runner that takes over could only wait for the command.
        let _ = self.lock_files.note(Some(pid));
        let mut output = Tail::of(&stdout);
        let mut interrupted: Option<Instant> = None;
        let status = loop {
            if let Ok(status) = tokio::time::timeout(TICK, child.wait()).await {
                break status;
            }
            output.read(&mut watch);
            watch(None);
            self.lock_files.beat();
            // Both signals fail only if the engine has just ended.
            match interrupted {
                None if stop.check().is_err() => {
                    let _ = signal(pid, Signal::INT);
                    interrupted = Some(Instant::now());
                }
                Some(since) if since.elapsed() > self.grace => drop(child.start_kill()),
                _ => {}
            }
        };
        if let Some(session) = session {
            session.close(stop).await;
        }
        // Whatever the module left running ends with the command. Usually there is nothing.
        let _ = (kill_process_group(pid, Signal::KILL), self.lock_files.note(None));
        output.read(&mut watch);
        if !output.line.is_empty() {
            watch(Some(&String::from_utf8_lossy(&output.line)));
        }
        let stderr = String::from_utf8_lossy(&fs::read(stderr).unwrap_or_default()).into_owned();
        Ok(Exit { code: status.map_err(fault)?.code(), stderr })
    }

    /// `None` if the command runs without the proxy.
    fn open_proxy(&self, args: &[impl AsRef<OsStr>]) -> Option<Session> {
        let proxy = self.proxy.as_ref()?;
        proxy.open(args.first()?.as_ref()).inspect_err(|error| proxy.note_trouble(error)).ok()?
    }

    fn command(&self, program: &Path, stdout: &Path, stderr: &Path) -> io::Result<Command> {
        let mut command = match &self.observer {
            Some(observer) => observer.command(program).into(),
            None => Command::new(program),
        };
        command.current_dir(&self.folder).env_clear().envs(&self.env).process_group(0);
        // Files, not pipes: were the runner to die, SIGPIPE would kill the engine in mid-apply.
        let is_transcript = stdout == self.lock_files.transcript();
        let output =
            if is_transcript { transcript_file::create(stdout) } else { File::create(stdout) };
        command.stdout(output?).stderr(File::create(stderr)?);
        // The lock file is empty. As the engine's input, it stays locked while the engine lives.
        command.stdin(self.lock.try_clone()?);
        Ok(command)
    }
}

/// Reads whole lines from a file that is still being written.
pub(super) struct Tail {
    file: Option<BufReader<File>>,
    line: Vec<u8>,
}

impl Tail {
    pub fn of(file: &Path) -> Self {
        Self { file: File::open(file).map(BufReader::new).ok(), line: Vec::new() }
    }

    pub fn read(&mut self, watch: &mut impl FnMut(Option<&str>)) {
        let Some(file) = &mut self.file else { return };
        while file.read_until(b'\n', &mut self.line).is_ok() && self.line.ends_with(b"\n") {
            watch(Some(&String::from_utf8_lossy(&self.line)));
            self.line.clear();
        }
    }
}
