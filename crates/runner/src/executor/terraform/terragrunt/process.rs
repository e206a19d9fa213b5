//! The one place that runs `terragrunt`.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use furrow_api::{Reason, Version};
use furrow_core::Problem;
use furrow_core::credentials::access::{HostKeys, Setup};
use furrow_programs::Finder;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::Deserialize;
use tempfile::TempDir;
use tokio::net::UnixListener;
use tokio::process::{Child, Command};

use super::Unit;
use super::shim::{self, Call};
use crate::executor::Report;
use crate::executor::site::{TICK, Tail};
use crate::executor::terraform::Execution;
use crate::observer::Observer;
use crate::private_files::private_folder;
use crate::protocol::{TerragruntOrder, fault};

const SETTINGS: [(&str, &str); 7] = [
    ("TG_NON_INTERACTIVE", "true"),
    ("TG_LOG_FORMAT", "json"),
    ("TG_NO_TIPS", "true"),
    ("TG_NO_AUTO_RETRY", "true"),
    ("TG_TF_FORWARD_STDOUT", "true"),
    // Furrow has a cache of its own, which keeps a pull request's packages apart.
    ("TG_NO_AUTO_PROVIDER_CACHE_DIR", "true"),
    // It would read a dependency's state behind the shim's back.
    ("TG_NO_DEPENDENCY_FETCH_OUTPUT_FROM_STATE", "true"),
];
/// Settings that would have it run other units, or run this one elsewhere or without `init`.
const DROPPED: [&str; 8] = [
    "ALL",
    "GRAPH",
    "WORKING_DIR",
    "DOWNLOAD_DIR",
    "PROVIDER_CACHE",
    "NO_AUTO_INIT",
    "LOG_CUSTOM_FORMAT",
    "LOG_DISABLE",
];

/// Terragrunt, set up for one order.
pub(super) struct Terragrunt {
    program: PathBuf,
    env: BTreeMap<OsString, OsString>,
    /// The source's root, with no link in its path.
    pub root: PathBuf,
    log: PathBuf,
    listener: UnixListener,
    _socket_folder: TempDir,
    /// The keys for private sources.
    access: Option<TempDir>,
}

/// One command of Terragrunt's. It is killed, with all that it has started, when this is dropped.
pub(super) struct Running {
    child: Child,
    group: Option<Pid>,
    code: Option<i32>,
    tail: Tail,
    root: String,
    /// Its lines so far, until it is known which values are secret.
    held: Option<Vec<String>>,
    /// What it has printed that is not its own log.
    pub printed: String,
    last_error: String,
    /// Whether its errors only repeat the engine's.
    pub is_quiet_on_errors: bool,
}

#[derive(Deserialize)]
struct Line {
    level: String,
    msg: String,
}

impl Execution<'_> {
    pub(super) async fn find_terragrunt(
        &mut self,
        asked: &TerragruntOrder,
    ) -> Result<Terragrunt, Problem> {
        let wanted = asked.version.as_deref().and_then(|text| Version::parse(text).ok());
        let (finder, note) = (Finder::from_env(), |text: &str| self.report.text(text));
        let found = tokio::select! {
            why = self.task.stop.requested() => Err(why),
            found = finder.terragrunt(wanted.as_ref(), &note) => found,
        }?;
        self.finished.init.terragrunt = Some(found.version.to_string());
        self.set_up_terragrunt(found.path, asked).map_err(fault)
    }

    fn set_up_terragrunt(
        &self,
        program: PathBuf,
        asked: &TerragruntOrder,
    ) -> std::io::Result<Terragrunt> {
        let (scratch, root) = (self.folder.scratch(), self.folder.source().canonicalize()?);
        super::folders::pass_for_repository(&root)?;
        // A socket's path has about a hundred bytes at most, so it can't be in the working folder.
        let socket_folder = private_folder("furrow-shim-", &std::env::temp_dir())?;
        let (socket, script) = (socket_folder.path().join("socket"), scratch.join("shim"));
        let listener = UnixListener::bind(&socket)?;
        shim::write_script(&script, &socket, &self.engine)?;
        let bin = scratch.join("bin/terragrunt");
        std::os::unix::fs::symlink(&program, bin)?;

        let mut env = BTreeMap::from_iter(self.engine.environment());
        let access = private_folder("git-", &scratch)?;
        for (name, value) in self.write_access(access.path())? {
            match value {
                Some(value) => env.insert(name.into(), value.into()),
                None => env.remove(OsStr::new(&name)),
            };
        }
        env.retain(|name, _| {
            let name = name.to_string_lossy();
            let setting = name.strip_prefix("TG_").or(name.strip_prefix("TERRAGRUNT_"));
            setting.is_none_or(|setting| !DROPPED.contains(&setting))
        });
        env.extend(SETTINGS.map(|(name, value)| (name.into(), value.into())));
        env.insert("TG_TF_PATH".into(), script.into());
        env.insert("FURROW_PLAN".into(), self.folder.plan_file().into());
        env.extend(asked.age_keys.iter().map(|keys| ("SOPS_AGE_KEY".into(), keys.into())));
        let log = scratch.join("terragrunt.log");
        Ok(Terragrunt {
            program,
            env,
            root,
            log,
            listener,
            _socket_folder: socket_folder,
            access: Some(access),
        })
    }

    /// Answers the calls that are for other units, until there is one for this unit, or Terragrunt ends.
    pub(super) async fn attend(
        &mut self,
        unit: &mut Unit,
        running: &mut Running,
    ) -> Result<Option<Call>, Problem> {
        loop {
            let stream = tokio::select! {
                why = self.task.stop.requested() => return Err(why),
                accepted = unit.terragrunt.listener.accept() => Some(accepted.map_err(fault)?.0),
                ended = running.child.wait() => {
                    running.code = ended.map_err(fault)?.code();
                    running.read_log(&self.report);
                    self.note_host_keys(unit);
                    return Ok(None);
                }
                () = tokio::time::sleep(TICK) => None,
            };
            running.read_log(&self.report);
            self.folder.lock_files.beat();
            let Some(stream) = stream else { continue };
            let call = Call::read(stream).await.map_err(fault)?;
            let path = unit.terragrunt.unit_of(&call.folder)?;
            if path == self.order.setup.source.path {
                self.note_host_keys(unit);
                return Ok(Some(call));
            }
            let reply = self.answer_for_dependency(unit, path, &call).await?;
            call.reply(&reply).await;
        }
    }

    fn note_host_keys(&mut self, unit: &Unit) {
        let file = unit.terragrunt.access.as_ref().map(|folder| folder.path().join(Setup::PINNED));
        if let Some(pinned) = file.and_then(|file| fs::read_to_string(file).ok()) {
            self.finished.init.host_keys = HostKeys::parse(&pinned);
        }
    }

    /// Runs a command that needs no engine for this unit, in this folder of the source, to its end.
    pub(super) async fn ask_terragrunt(
        &mut self,
        unit: &mut Unit,
        folder: &str,
        args: &[&str],
        observer: Option<&Observer>,
    ) -> Result<Running, Problem> {
        let mut running = unit.terragrunt.start(folder, args, observer)?;
        match self.attend(unit, &mut running).await? {
            Some(_) => Err(Problem::new(Reason::DependencyCycle, "The unit reads its own outputs")),
            None => Ok(running),
        }
    }
}

impl Terragrunt {
    /// Starts a command in this folder of the source.
    pub fn start(
        &self,
        folder: &str,
        args: &[&str],
        observer: Option<&Observer>,
    ) -> Result<Running, Problem> {
        let folder = PathBuf::from_iter(self.root.join(folder).components());
        let mut command = match observer {
            Some(observer) => observer.command(&self.program).into(),
            None => Command::new(&self.program),
        };
        let log = File::create(&self.log).map_err(fault)?;
        command.args(args).current_dir(&folder).env_clear().envs(&self.env).env("PWD", &folder);
        command
            .process_group(0)
            .stdin(Stdio::null())
            .stdout(log.try_clone().map_err(fault)?)
            .stderr(log);
        let child =
            command.spawn().map_err(|error| fault(format!("Terragrunt can't be run: {error}")))?;
        Ok(Running {
            group: child.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)),
            child,
            code: None,
            tail: Tail::of(&self.log),
            root: format!("{}/", self.root.display()),
            held: Some(Vec::new()),
            printed: String::new(),
            last_error: String::new(),
            is_quiet_on_errors: false,
        })
    }

    /// The environment in which Terragrunt runs.
    pub fn env(&self) -> &BTreeMap<OsString, OsString> {
        &self.env
    }

    pub fn set_env(&mut self, env: BTreeMap<OsString, OsString>) {
        self.env = env;
    }

    /// Removes the keys, once the source is fetched.
    pub fn withdraw_access(&mut self) {
        self.access = None;
    }

    /// What Terragrunt has added to the environment of a call.
    pub fn additions(&self, env: &BTreeMap<String, String>) -> BTreeMap<String, String> {
        let mut added = env.clone();
        added.retain(|name, value| {
            name != "PWD" && self.env.get(OsStr::new(name)).is_none_or(|own| own != &**value)
        });
        added
    }

    /// The path of the unit whose cache has this folder. It is from the source's root, if it is below that.
    fn unit_of(&self, folder: &Path) -> Result<String, Problem> {
        let cache = folder.ancestors().filter(|one| one.ends_with(super::folders::CACHE)).last();
        let unit = cache
            .and_then(Path::parent)
            .ok_or_else(|| super::unserved("it or a dependency sets download_dir"))?;
        Ok(unit.strip_prefix(&self.root).unwrap_or(unit).to_string_lossy().into())
    }
}

impl Running {
    pub fn has_succeeded(&self) -> bool {
        self.code == Some(0)
    }

    fn read_log(&mut self, report: &Report) {
        let mut lines = Vec::new();
        self.tail.read(&mut |line| lines.extend(line.map(String::from)));
        for line in lines {
            let text = match serde_json::from_str::<Line>(&line) {
                Ok(Line { level, msg }) if level == "error" => {
                    self.last_error = msg.replace(&self.root, "");
                    if self.is_quiet_on_errors {
                        continue;
                    }
                    self.last_error.clone()
                }
                Ok(Line { msg, .. }) => msg.replace(&self.root, ""),
                Err(_) => {
                    self.printed += if self.held.is_some() { &line } else { "" };
                    line
                }
            };
            match &mut self.held {
                Some(held) => held.push(text),
                None => report.text(&report.secrecy.masker_for_scripts().mask(&text)),
            }
        }
    }

    /// Logs what it has said so far, and from now on each line as it comes.
    pub fn release_log(&mut self, report: &Report) {
        for text in self.held.take().unwrap_or_default() {
            report.text(&report.secrecy.masker_for_scripts().mask(&text));
        }
    }

    /// The first of the errors that it has ended with. It is not masked yet.
    pub fn first_error(&self) -> String {
        let text = self.last_error.split("\n* ").nth(1).unwrap_or(&self.last_error).trim();
        match (text, self.code) {
            ("", Some(code)) => format!("Terragrunt exited with code {code}"),
            ("", None) => "Terragrunt was killed".into(),
            _ => format!("Terragrunt: {text}"),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        // This fails only if nothing is left of it.
        self.group.iter().for_each(|group| _ = kill_process_group(*group, Signal::KILL));
    }
}
