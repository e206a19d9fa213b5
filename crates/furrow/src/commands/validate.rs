//! `furrow validate`

use anyhow::Result;
use kube::ResourceExt;

use crate::manifest::{Files, Manifests};
use crate::terminal::style::GOOD;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    files: Files,
}

pub fn run(args: &Args) -> Result<()> {
    for found in Manifests::read(&args.files)?.stacks {
        anstream::println!(
            "{}: stack/{} {GOOD}is valid{GOOD:#}",
            found.file,
            found.stack.name_any()
        );
    }
    Ok(())
}
