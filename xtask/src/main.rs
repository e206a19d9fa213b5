//! `cargo xtask demo` and `cargo xtask test`.

mod demo;

use std::process::Command;

use anyhow::{Result, bail};
use xtask::{Tools, root, run};

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    match args.split_first() {
        Some((task, [])) if task == "demo" => demo::run(true),
        Some((task, [flag])) if task == "demo" && flag == "--exit" => demo::run(false),
        Some((task, filters)) if task == "test" => test(filters),
        _ => bail!("usage: cargo xtask demo [--exit] | cargo xtask test [FILTER...]"),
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

fn test(filters: &[String]) -> Result<()> {
    Tools::get()?;
    xtask::sshd()?;
    // `cargo test` alone would not build the program that the end-to-end tests run.
    run(cargo().args(["build", "--workspace", "--all-targets", "--locked"]))?;
    run(cargo().args(["test", "--workspace", "--locked", "--no-fail-fast", "--"]).args(filters))?;
    if filters.is_empty() { demo::show(false) } else { Ok(()) }
}
