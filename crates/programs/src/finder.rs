//! Looking on `PATH`, then in the cache, then at the origin.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, SystemTime};

use furrow_api::{Constraint, EngineName, Reason, Version};
use furrow_core::Problem;
use tokio::process::Command;
use tokio::sync::Mutex;

use crate::download::DownloadHost;
use crate::release::{self, Program};

const MIRROR: &str = "FURROW_PROGRAMS_MIRROR";
const CACHE: &str = "FURROW_PROGRAMS_CACHE";
const PROBE_TIMEOUT: Duration = Duration::from_secs(60);

/// What each file on `PATH` said its version was, by its path, size and time.
static PROBED: Mutex<BTreeMap<(PathBuf, u64, SystemTime), Version>> =
    Mutex::const_new(BTreeMap::new());

/// Finds programs. Any number of processes may share its cache.
pub struct Finder {
    /// The folder for downloads. `None` if this user has no home.
    pub cache: Option<PathBuf>,
    /// The address of a mirror, or `off` to download nothing.
    pub mirror: Option<String>,
}

/// An engine's file and its version.
pub struct Found {
    /// The file.
    pub path: PathBuf,
    /// The version.
    pub version: Version,
}

impl Finder {
    /// A finder with the cache and the mirror that the environment names.
    pub fn from_env() -> Self {
        let set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
        let usual = || {
            let caches = set("XDG_CACHE_HOME").map(PathBuf::from);
            Some(
                caches
                    .or_else(|| Some(std::env::home_dir()?.join(".cache")))?
                    .join("furrow/programs"),
            )
        };
        Self {
            cache: set(CACHE).and_then(|path| std::path::absolute(path).ok()).or_else(usual),
            mirror: set(MIRROR).map(|url| url.to_string_lossy().into()),
        }
    }

    /// Any version of a program, but none of Helm before 4. `note` is told of a download before it starts.
    pub async fn program(
        &self,
        program: Program,
        note: &(dyn Fn(&str) + Sync),
    ) -> Result<PathBuf, Problem> {
        for path in which::which_all(program.name()).into_iter().flatten() {
            if program != Program::Helm
                || probe(program, &path).await.is_some_and(|version| version.major >= 4)
            {
                return Ok(path);
            }
        }
        self.release(program, &program.tested(), note).await.map_err(|why| {
            let name = if program == Program::Helm { "helm 4" } else { program.name() };
            let message = format!("There is no {name} on PATH, and {why}");
            Problem::new(Reason::ProgramNotFound, message)
        })
    }

    /// The first engine on `PATH` that `wanted` allows, or else the newest in the cache, or else
    /// the newest release. With `newest`, it is the newest of all three.
    pub async fn engine(
        &self,
        engine: EngineName,
        wanted: &Constraint,
        newest: bool,
        note: &(dyn Fn(&str) + Sync),
    ) -> Result<Found, Problem> {
        let (program, mut on_path) = (Program::Engine(engine), Vec::new());
        for path in which::which_all(program.name()).into_iter().flatten() {
            match probe(program, &path).await {
                Some(version) if wanted.allows(&version) && !newest => {
                    return Ok(Found { path, version });
                }
                version => on_path.extend(version.map(|version| Found { path, version })),
            }
        }
        let others: Vec<String> = on_path.iter().map(|found| found.version.to_string()).collect();
        let here = (self.cached(program).into_iter().chain(on_path.into_iter().rev()))
            .filter(|found| wanted.allows(&found.version))
            .max_by(|one, other| one.version.cmp(&other.version));
        let download = async {
            let version = match here {
                Some(here) if !newest || self.is_off() => return Ok(here),
                here => match (self.newest_release(engine, wanted).await?, here) {
                    (Some(version), Some(here)) if version <= here.version => return Ok(here),
                    (None, Some(here)) => return Ok(here),
                    (version, _) => version.ok_or("no release fits")?,
                },
            };
            Ok(Found { path: self.release(program, &version, note).await?, version })
        };
        download.await.map_err(|why: String| {
            let has = if others.is_empty() { "none".into() } else { others.join(", ") };
            let message = format!("{engine:?} {wanted} is needed. PATH has {has}, and {why}");
            Problem::new(Reason::ProgramNotFound, message)
        })
    }

    /// Finds the `wanted` version of Terragrunt. If none is wanted, it takes the first on `PATH` that is 1.0 or
    /// later, or else the version that Furrow is tested with.
    pub async fn terragrunt(
        &self,
        wanted: Option<&Version>,
        note: &(dyn Fn(&str) + Sync),
    ) -> Result<Found, Problem> {
        let (program, wanted) =
            (Program::Terragrunt, wanted.filter(|version| **version != unnumbered()));
        for path in which::which_all(program.name()).into_iter().flatten() {
            let fits = |version: &Version| {
                wanted.map_or(version.major >= 1 || *version == unnumbered(), |wanted| {
                    version == wanted
                })
            };
            if let Some(version) = probe(program, &path).await.filter(fits) {
                return Ok(Found { path, version });
            }
        }
        let version = wanted.cloned().unwrap_or(program.tested());
        match self.release(program, &version, note).await {
            Ok(path) => Ok(Found { path, version }),
            Err(why) => {
                let needed = wanted.map_or("1.0 or later".into(), Version::to_string);
                Err(Problem::new(
                    Reason::ProgramNotFound,
                    format!(
                        "There is no Terragrunt {needed} on PATH, and {why}. Install it, or change spec.engine.terragrunt"
                    ),
                ))
            }
        }
    }

    fn is_off(&self) -> bool {
        self.mirror.as_deref() == Some("off")
    }

    fn origin(&self) -> Result<DownloadHost, String> {
        if self.is_off() {
            return Err(format!("{MIRROR} is off"));
        }
        DownloadHost::new(self.mirror.as_deref())
    }

    async fn newest_release(
        &self,
        engine: EngineName,
        wanted: &Constraint,
    ) -> Result<Option<Version>, String> {
        if let Some(version) = wanted.exact() {
            return Ok(wanted.allows(version).then(|| version.clone()));
        }
        let unlisted = |why: String| format!("the releases can't be listed: {why}");
        let text = self.origin()?.text(release::index(engine)).await.map_err(unlisted)?;
        let index = serde_json::from_str(&text).map_err(|error| unlisted(error.to_string()))?;
        Ok(release::versions_in(&index).into_iter().filter(|version| wanted.allows(version)).max())
    }

    fn folder(&self, program: Program) -> Option<PathBuf> {
        Some(self.cache.as_ref()?.join(release::platform_name()).join(program.name()))
    }

    fn cached(&self, program: Program) -> Vec<Found> {
        let folders = self.folder(program).and_then(|folder| fs::read_dir(folder).ok());
        let found = |folder: fs::DirEntry| {
            let path = folder.path().join(program.name());
            let version = Version::parse(folder.file_name().to_str()?).ok()?;
            path.exists().then_some(Found { path, version })
        };
        folders.into_iter().flatten().flatten().filter_map(found).collect()
    }

    /// Returns the path of a release in the cache, and downloads it first if needed. An error is worded to end a
    /// sentence about that release.
    async fn release(
        &self,
        program: Program,
        version: &Version,
        note: &(dyn Fn(&str) + Sync),
    ) -> Result<PathBuf, String> {
        let folder = self.folder(program).ok_or(format!("there is no cache. Set {CACHE}"))?;
        let (folder, name) = (folder.join(version.to_string()), program.name());
        let path = folder.join(name);
        if path.exists() {
            return Ok(path);
        }
        let origin = self.origin()?;
        let lock = fs::create_dir_all(&folder).and_then(|()| File::create(folder.join("lock")));
        let lock = lock.map_err(|error| format!("{} can't be made: {error}", folder.display()))?;
        // The lock only spares a second download, so a file system without locks does no harm.
        while matches!(lock.try_lock(), Err(fs::TryLockError::WouldBlock)) {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        if !path.exists() {
            note(&format!("Downloading {name} {version}"));
            let installed = origin.install(program.release(version), &path).await;
            installed.map_err(|why| format!("it can't be downloaded: {why}"))?;
        }
        Ok(path)
    }
}

/// The version that an unversioned build of Terragrunt reports. It can't be pinned.
fn unnumbered() -> Version {
    Version::from((0, 0, 0))
}

/// The version that a program says it has.
async fn probe(program: Program, path: &Path) -> Option<Version> {
    let file = fs::metadata(path).ok()?;
    let (key, mut probed) = ((path.into(), file.len(), file.modified().ok()?), PROBED.lock().await);
    if let Some(version) = probed.get(&key) {
        return Some(version.clone());
    }
    let mut command = Command::new(path);
    match program {
        Program::Helm => command.args(["version", "--template=Helm {{.Version}}"]),
        _ => command.arg("--version"),
    };
    // Without the variable, Terraform asks its makers for the newest version.
    command.env("CHECKPOINT_DISABLE", "1").current_dir("/").stdin(Stdio::null());
    let output = tokio::time::timeout(PROBE_TIMEOUT, command.kill_on_drop(true).output()).await;
    let text = String::from_utf8(output.ok()?.ok()?.stdout).ok()?;
    let number = |line: &str| {
        Version::parse(
            ["OpenTofu v", "Terraform v", "Helm v", "terragrunt version v", "terragrunt version "]
                .iter()
                .find_map(|start| line.strip_prefix(start))?,
        )
        .ok()
    };
    let version = text
        .lines()
        .find_map(number)
        .or(text.starts_with("terragrunt version").then(unnumbered))?;
    probed.insert(key, version.clone());
    Some(version)
}
