//! `furrow runner`, which only a controller starts.

use std::path::PathBuf;

use anyhow::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Where each stack has its working folder
    #[arg(long)]
    home: PathBuf,
}

pub async fn run(args: Args) -> Result<()> {
    Ok(furrow_runner::serve(&args.home).await?)
}
