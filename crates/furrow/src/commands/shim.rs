//! `furrow shim`: Terragrunt runs it in place of the engine.

use std::path::PathBuf;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    socket: PathBuf,
    shell: u32,
    #[arg(last = true)]
    words: Vec<String>,
}

pub fn run(args: &Args) -> Result<()> {
    std::process::exit(furrow_runner::pass_on_call(&args.socket, args.shell, args.words.clone())?)
}
