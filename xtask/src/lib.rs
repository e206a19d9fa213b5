//! The programs and providers that the demo and the tests run against.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

/// From conda-forge.
const PACKAGES: [&str; 10] = [
    "age=1.3.1",
    "go-sops=3.13.1",
    "etcd=3.4.16",
    "kubernetes-client=1.34.3",
    "kubernetes-server=1.34.3",
    "opentofu=1.11.5",
    "terraform=1.15.5",
    "terraform-provider-kubernetes=3.1.0",
    "terraform-provider-local=2.9.0",
    "terraform-provider-random=3.9.0",
];
const PROGRAMS: [&str; 8] = [
    "age-keygen",
    "sops",
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kubectl",
    "tofu",
    "terraform",
];

/// The root of the repository.
pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}

/// Cargo's target folder.
pub fn target() -> PathBuf {
    root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}

/// Runs a command, and fails if it does.
pub fn run(command: &mut Command) -> Result<()> {
    let name = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("can't run {name}"))?;
    ensure!(status.success(), "{name} failed ({status})");
    Ok(())
}

/// The system's OpenSSH server, which needs a user of its own and so can't come from conda-forge.
/// Where root can, it is installed.
pub fn sshd() -> Result<PathBuf> {
    let find = || which::which("sshd").or_else(|_| which::which("/usr/sbin/sshd"));
    let is_root = Command::new("id").arg("-u").output()?.stdout == b"0\n";
    if is_root && find().is_err() && which::which("apt-get").is_ok() {
        run(Command::new("apt-get").args(["update", "-q"]))?;
        run(Command::new("apt-get")
            .args(["install", "-yq", "openssh-server"])
            .env("DEBIAN_FRONTEND", "noninteractive"))?;
    }
    if is_root {
        // The service makes this when it starts, and the tests start a server of their own.
        fs::create_dir_all("/run/sshd")?;
    }
    find().context("the tests need sshd; install your system's OpenSSH server")
}

/// Where the programs are, and how the engines find providers.
pub struct Tools {
    /// The folders to put before PATH.
    pub folders: Vec<PathBuf>,
    cli_config: PathBuf,
}

impl Tools {
    /// Installs the pinned packages if micromamba is present, and otherwise finds the programs on
    /// PATH and leaves the engines to download providers.
    pub fn get() -> Result<Self> {
        let home = target().join("tools");
        fs::create_dir_all(&home)?;
        let lock = File::create(home.join("lock"))?;
        lock.lock()?;
        let (cli_config, stamp, wanted) =
            (home.join("engines.tfrc"), home.join("packages"), PACKAGES.join("\n"));
        if fs::read_to_string(&stamp).is_ok_and(|installed| installed == wanted) {
            return Ok(Self { folders: vec![home.join("env/bin")], cli_config });
        }
        if which::which("micromamba").is_err() {
            let missing: Vec<_> =
                PROGRAMS.into_iter().filter(|name| which::which(name).is_err()).collect();
            if !missing.is_empty() {
                bail!("install micromamba, or put these on PATH: {}", missing.join(", "));
            }
            fs::write(&cli_config, "")?;
            return Ok(Self { folders: Vec::new(), cli_config });
        }
        install(&home, &cli_config)?;
        fs::write(stamp, wanted)?;
        Ok(Self { folders: vec![home.join("env/bin")], cli_config })
    }

    /// The environment in which commands find these tools.
    pub fn env(&self) -> Vec<(&'static str, OsString)> {
        let inherited = std::env::var_os("PATH").unwrap_or_default();
        let path = std::env::join_paths(
            self.folders.iter().cloned().chain(std::env::split_paths(&inherited)),
        );
        vec![
            ("PATH", path.unwrap_or(inherited.clone())),
            ("TF_CLI_CONFIG_FILE", self.cli_config.clone().into()),
            ("CHECKPOINT_DISABLE", "1".into()),
        ]
    }
}

fn install(home: &Path, cli_config: &Path) -> Result<()> {
    eprintln!("Installing Kubernetes, the engines and providers into {}", home.display());
    let (env, mirror) = (home.join("env"), home.join("mirror"));
    for stale in [&env, &mirror].into_iter().filter(|folder| folder.exists()) {
        fs::remove_dir_all(stale)?;
    }
    let create = ["create", "--yes", "--quiet", "--channel", "conda-forge", "--prefix"];
    run(Command::new("micromamba").args(create).arg(&env).args(PACKAGES))?;
    // Each engine looks under its own registry's name, and neither follows a linked folder.
    for registry in ["registry.terraform.io", "registry.opentofu.org"] {
        link_tree(&env.join("plugins/registry.terraform.io"), &mirror.join(registry))?;
    }
    let config = format!(
        "provider_installation {{\n  filesystem_mirror {{\n    path = {mirror:?}\n  }}\n}}\n"
    );
    Ok(fs::write(cli_config, config)?)
}

fn link_tree(from: &Path, to: &Path) -> Result<()> {
    if !from.is_dir() {
        return Ok(fs::hard_link(from.canonicalize()?, to)?);
    }
    fs::create_dir_all(to)?;
    fs::read_dir(from)?.try_for_each(|entry| {
        let name = entry?.file_name();
        link_tree(&from.join(&name), &to.join(name))
    })
}
