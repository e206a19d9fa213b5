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

/// Which tests to run.
pub enum Selection<'a> {
    /// All but the long ones. With `needs_pods`, those with pods may not be left out.
    Quick { needs_pods: bool },
    /// The end-to-end tests that are marked as long.
    Long,
    /// Those whose names have one of these words, long or not.
    Named(&'a [String]),
}

pub fn run(selection: Selection) -> Result<()> {
    // Installing mostly waits for downloads.
    let (obstacle, built) = std::thread::scope(|scope| {
        let installing = scope.spawn(install);
        let built = build();
        (installing.join(), built)
    });
    let obstacle = built.and(obstacle.map_err(|_| anyhow!("installing has failed"))?)?;
    if let Some(why) = &obstacle {
        ensure!(
            !matches!(selection, Selection::Quick { needs_pods: true }),
            "there can be no pods: {why}"
        );
        eprintln!("The tests with pods are left out: {why}");
    }
    let has_pods = obstacle.is_none();
    let mut units = tests(&["--lib", "--bins"]);
    match selection {
        Selection::Quick { .. } => {
            let units = xtask::run(&mut units);
            units.and(in_two_lanes(&[], has_pods))?;
            demo::show(false)
        }
        Selection::Long => in_two_lanes(&["--ignored"], has_pods),
        Selection::Named(filters) => {
            let mut end_to_end = tests(&["--test", "e2e"]);
            end_to_end.arg("--include-ignored").args(filters);
            if !has_pods {
                end_to_end.args(["--skip", PODS]);
            }
            let units = xtask::run(units.args(filters));
            units.and(xtask::run(&mut end_to_end))
        }
    }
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
fn in_two_lanes(flags: &[&str], has_pods: bool) -> Result<()> {
    let mut others = tests(&["--test", "e2e"]);
    others.args(flags).args(["--skip", PODS]);
    if !has_pods {
        return xtask::run(&mut others);
    }
    let mut pods = tests(&["--test", "e2e"]);
    pods.args(flags).arg(PODS).env("FURROW_TEST_FOLDER", "e2e-pods");
    std::thread::scope(|scope| {
        let pods = scope.spawn(move || pods.output());
        let others = xtask::run(&mut others);
        let pods = pods.join().map_err(|_| anyhow!("the tests with pods could not be run"))??;
        std::io::stderr().write_all(&pods.stderr)?;
        std::io::stdout().write_all(&pods.stdout)?;
        ensure!(pods.status.success(), "the tests with pods failed ({})", pods.status);
        others
    })
}
