//! What the demo and the tests need.

mod tools;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
pub use tools::{OLD_RANDOM, OLDEST, Tools, cli_config, link_tree};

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
