//! `cargo xtask test`: installing what the tests need, building them, and running them.

use std::io::Write;
use std::process::Command;

use anyhow::{Result, anyhow, ensure};
use xtask::{Tools, system};

use crate::{build, cargo, demo};

const THREADS: &str = "RUST_TEST_THREADS";
/// The start of the names of the end-to-end tests that need pods.
const PODS: &str = "pods::";

/// Installs what can be installed, and returns why there can be no pods, if that is so.
fn install() -> Result<Option<String>> {
    let tools = Tools::get()?;
    for name in tools.add_servers()? {
        eprintln!("{name} is not on PATH, so the tests that need it will fail");
    }
    system::sshd()?;
    system::obstacle_to_pods(&tools.bin.join("kubelet"))
}

/// With `all`, the tests with pods may not be left out.
pub fn run(filters: &[String], all: bool) -> Result<()> {
    // Installing mostly waits for downloads.
    let (obstacle, built) = std::thread::scope(|scope| {
        let installing = scope.spawn(install);
        let built = build();
        (installing.join(), built)
    });
    let obstacle = built.and(obstacle.map_err(|_| anyhow!("installing has failed"))?)?;
    ensure!(!all || obstacle.is_none(), "there can be no pods: {}", obstacle.unwrap_or_default());

    let units = xtask::run(tests(&["--lib", "--bins"]).args(filters));
    let end_to_end = match (&obstacle, filters) {
        (None, []) => in_two_lanes(),
        (None, _) => xtask::run(tests(&["--test", "e2e"]).args(filters)),
        (Some(_), _) => xtask::run(tests(&["--test", "e2e"]).args(["--skip", PODS]).args(filters)),
    };
    obstacle.iter().for_each(|why| eprintln!("The tests with pods were left out: {why}"));
    units.and(end_to_end)?;
    if filters.is_empty() { demo::show(false) } else { Ok(()) }
}

/// The arguments for the test programs follow.
fn tests(targets: &[&str]) -> Command {
    // Tests wait for much of their time, so even two cores can serve four.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = std::env::var_os(THREADS).unwrap_or((2 * cores).min(4).to_string().into());
    let mut command = cargo();
    command.args(["test", "--workspace", "--locked", "--no-fail-fast"]).args(targets).arg("--");
    command.env(THREADS, threads);
    command
}

/// The tests with pods mostly wait, for a kubelet or for their turn. In a process of their own they
/// do that beside the others, and hold none of their threads.
fn in_two_lanes() -> Result<()> {
    let mut pods = tests(&["--test", "e2e"]);
    pods.arg(PODS).env("FURROW_TEST_FOLDER", "e2e-pods");
    std::thread::scope(|scope| {
        let pods = scope.spawn(move || pods.output());
        let others = xtask::run(tests(&["--test", "e2e"]).args(["--skip", PODS]));
        let pods = pods.join().map_err(|_| anyhow!("the tests with pods could not be run"))??;
        std::io::stderr().write_all(&pods.stderr)?;
        std::io::stdout().write_all(&pods.stdout)?;
        ensure!(pods.status.success(), "the tests with pods failed ({})", pods.status);
        others
    })
}
