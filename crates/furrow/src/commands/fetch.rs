//! `furrow fetch`, with which the image is built.

use std::path::PathBuf;

use anyhow::{Context, Result};
use furrow_api::EngineName;
use furrow_programs::{Finder, Program};

const PROGRAMS: [Program; 5] = [
    Program::Engine(EngineName::OpenTofu),
    Program::Engine(EngineName::Terraform),
    Program::Helm,
    Program::Sops,
    Program::Terragrunt,
];

#[derive(clap::Args)]
pub struct Args {
    /// The folder to put them in
    #[arg(long)]
    into: PathBuf,
    /// The programs, each from PATH or else in the release that Furrow is tested with
    #[arg(required = true, value_parser = PROGRAMS.map(Program::name))]
    programs: Vec<String>,
}

pub async fn run(args: &Args) -> Result<()> {
    for program in
        PROGRAMS.into_iter().filter(|one| args.programs.iter().any(|name| name == one.name()))
    {
        let found = Finder::from_env().program(program, &|note| eprintln!("{note}")).await?;
        let file = args.into.join(program.name());
        // Copying a file onto itself would empty it.
        if file.canonicalize().ok() != found.canonicalize().ok() {
            std::fs::copy(found, &file)
                .with_context(|| format!("can't write {}", file.display()))?;
        }
    }
    Ok(())
}
