//! `cargo xtask demo`, `cargo xtask test` and `cargo xtask faults`.

mod demo;

use std::process::Command;

use anyhow::{Result, bail, ensure};
use xtask::{Tools, root, run};

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.split_first() {
        Some((task, [])) if task == "demo" => demo::run(true),
        Some((task, [flag])) if task == "demo" && flag == "--exit" => demo::run(false),
        Some((task, [flag])) if task == "test" && flag == "--all" => test(&[], true),
        Some((task, filters)) if task == "test" => test(filters, false),
        Some((task, numbers)) if task == "faults" && numbers.len() <= 2 => faults(numbers),
        _ => bail!(
            "usage: cargo xtask demo [--exit] | test [--all | FILTER...] | faults [ROUNDS [SEED]]"
        ),
    }
}

/// Cargo, without the variables that `cargo run` set for this package. Build scripts watch some
/// of them, and would otherwise run again after every plain `cargo build`.
fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_"]
            .iter()
            .any(|start| name.to_string_lossy().starts_with(start))
        {
            command.env_remove(name);
        }
    }
    command.current_dir(root());
    command
}

/// `cargo test` alone would not build the program that the end-to-end tests run.
fn build() -> Result<()> {
    run(cargo().args(["build", "--workspace", "--all-targets", "--locked"]))
}

/// With `all`, no test may be left out.
fn test(filters: &[String], all: bool) -> Result<()> {
    let missing = Tools::get()?.add_servers()?.join(", ");
    ensure!(!all || missing.is_empty(), "some tests need these, from micromamba or npm: {missing}");
    xtask::sshd()?;
    build()?;
    run(cargo().args(["test", "--workspace", "--locked", "--no-fail-fast", "--"]).args(filters))?;
    if filters.is_empty() {
        demo::show(false)?;
    }
    if !missing.is_empty() {
        eprintln!(
            "Left out: the tests that need {missing}. Install micromamba and npm, or put those on PATH."
        );
    }
    Ok(())
}

fn faults(numbers: &[String]) -> Result<()> {
    let number =
        |index: usize, default| numbers.get(index).map_or(Ok(default), |text| text.parse::<u64>());
    let settings =
        [("FAULT_ROUNDS", number(0, 200)?.to_string()), ("FAULT_SEED", number(1, 1)?.to_string())];
    build()?;
    run(cargo()
        .args(["test", "--workspace", "--locked", "--test", "e2e", "--", "faults::", "--nocapture"])
        .envs(settings))
}
