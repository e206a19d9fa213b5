//! `furrow plan`

use anyhow::Result;
use furrow_core::diff::Diff;

use crate::cluster::Flags;
use crate::local::{self, Purpose, Session};
use crate::terminal::{self, Output};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    stack: local::Args,
    /// Exit with 2 if the plan has changes
    #[arg(long)]
    detailed_exitcode: bool,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args, flags: &Flags) -> Result<i32> {
    let mut session = Session::open(&args.stack, flags, Purpose::Plan)?;
    session.settle().await?;
    let Some((run, diff)) = session.changes() else {
        args.output.print(&Diff::default(), || session.no_changes())?;
        return Ok(0);
    };
    args.output.print(&diff, || terminal::diff::render(&run, &diff))?;
    Ok(if args.detailed_exitcode { 2 } else { 0 })
}
