//! Starting and stopping `furrow up`.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::LazyLock;

use rustix::process::{Pid, Signal, kill_process};

use super::{command, scratch, until};

/// A child that is asked to stop when it is dropped.
pub struct Process(Child);

impl Process {
    /// Starts the command with its output at the end of `log`.
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let log = File::options().create(true).append(true).open(log).unwrap();
        Self(command.stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }

    pub fn id(&self) -> i32 {
        self.0.id().try_into().unwrap()
    }

    pub fn has_ended(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    /// Sends the signal, and returns the exit code.
    pub fn end(&mut self, signal: Signal) -> Option<i32> {
        if self.0.try_wait().unwrap().is_none() {
            kill_process(Pid::from_child(&self.0), signal).unwrap();
        }
        self.0.wait().unwrap().code()
    }

    /// Waits for it to end by itself, and returns the exit code.
    #[track_caller]
    pub fn wait(&mut self) -> Option<i32> {
        until(|| self.0.try_wait().unwrap().ok_or("the process still runs".into())).code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end(Signal::TERM);
    }
}

pub struct Cluster {
    pub folder: PathBuf,
    pub up: Process,
    env: Vec<(String, String)>,
}

/// Gates hold runners, so there are more than the default for the tests that run at once.
static SHARED: LazyLock<Cluster> =
    LazyLock::new(|| lasting("shared", &["--max-runners", "12", "--compat", "flux,galleybytes"]));
static ELSEWHERE: LazyLock<Cluster> = LazyLock::new(|| lasting("elsewhere", &["--no-controller"]));

/// A static is never dropped. The shell stops Furrow when this process's end closes its input.
fn lasting(name: &str, flags: &[&str]) -> Cluster {
    let (folder, keeper) =
        (scratch(name), r#"furrow up --dir "$0" "$@" & cat >/dev/null; kill $!; wait"#);
    let up = Process::start(
        command("sh").args(["-c", keeper]).arg(&folder).args(flags).stdin(Stdio::piped()),
        &folder.join("up.log"),
    );
    let mut cluster = Cluster { folder, up, env: Vec::new() };
    cluster.await_ready(0);
    cluster
}

fn up(folder: &Path, flags: &[&str], env: &[(String, String)]) -> Process {
    Process::start(
        command("furrow").arg("up").arg("--dir").arg(folder).args(flags).envs(env.iter().cloned()),
        &folder.join("up.log"),
    )
}

impl Cluster {
    pub fn shared() -> &'static Self {
        &SHARED
    }

    /// A second cluster, with no controller, for the tests that only aim at one.
    pub fn elsewhere() -> &'static Self {
        &ELSEWHERE
    }

    /// A cluster for one test.
    pub fn own(name: &str, flags: &[&str]) -> Self {
        Self::own_with(name, flags, &[])
    }

    /// The same, with more in Furrow's environment.
    pub fn own_with(name: &str, flags: &[&str], env: &[(&str, &str)]) -> Self {
        Self::at(scratch(name), flags, env)
    }

    /// The same, on a folder that is there.
    pub fn at(folder: PathBuf, flags: &[&str], env: &[(&str, &str)]) -> Self {
        let env: Vec<_> =
            env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        let mut cluster = Self { up: up(&folder, flags, &env), folder, env };
        cluster.await_ready(0);
        cluster
    }

    /// Ends Furrow with the signal, and starts it again on the same folder.
    pub fn restart(&mut self, signal: Signal, flags: &[&str]) {
        self.up.end(signal);
        let starts = self.starts();
        self.up = up(&self.folder, flags, &self.env);
        self.await_ready(starts);
    }

    /// A controller of its own, with its working folders in `folder`.
    pub fn controller(&self, folder: &str, kubeconfig: &Path) -> Process {
        self.controller_with(folder, kubeconfig, &[])
    }

    /// The same for one shard.
    pub fn shard(&self, name: &str) -> Process {
        self.controller_with(name, &self.kubeconfig(), &["--shard", name])
    }

    fn controller_with(&self, folder: &str, kubeconfig: &Path, flags: &[&str]) -> Process {
        let mut furrow = command("furrow");
        furrow.args(["controller", "--runners", "process"]).args(flags);
        furrow.arg("--dir").arg(self.folder.join(folder)).env("KUBECONFIG", kubeconfig);
        Process::start(&mut furrow, &self.folder.join(format!("{folder}.log")))
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    pub fn log(&self) -> String {
        fs::read_to_string(self.folder.join("up.log")).unwrap()
    }

    fn starts(&self) -> usize {
        self.log().matches("Furrow is up").count()
    }

    fn await_ready(&mut self, starts: usize) {
        until(|| {
            assert!(self.up.0.try_wait().unwrap().is_none(), "furrow up ended:\n{}", self.log());
            if self.starts() > starts { Ok(()) } else { Err(self.log()) }
        });
    }
}
