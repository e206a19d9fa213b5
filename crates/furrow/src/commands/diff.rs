//! `furrow diff`

use anyhow::Result;
use furrow_api::{Finding, Phase, Run, Stack};
use furrow_core::diff::Diff;

use crate::cluster::{Flags, Name, pick_run};
use crate::terminal::{self, Output, plain};

#[derive(clap::Args)]
pub struct Args {
    /// The Stack
    name: Name,
    /// A past Run, by its number, name or plan id [default: the changes not yet applied]
    #[arg(long)]
    run: Option<String>,
    #[command(flatten)]
    output: Output,
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let (client, stack) = flags.stack(&args.name).await?;
    let runs = client.runs(&stack).await?;
    let run = match &args.run {
        Some(which) => Some(pick_run(&runs, &stack, which)?),
        None => runs.last().filter(|run| is_outstanding(run, &stack)),
    };
    let Some(run) = run else {
        let status = stack
            .ready()
            .map(|ready| format!(" Status: {}", plain(&ready.message)))
            .unwrap_or_default();
        return args.output.print(&Diff::default(), || format!("No changes wait.{status}\n"));
    };
    let diff = client.diff(&stack, run).await?;
    args.output.print(&diff, || terminal::diff::render(run, &diff))
}

/// Whether the Run's changes are still what stands between the source and the resources.
fn is_outstanding(run: &Run, stack: &Stack) -> bool {
    let finding =
        stack.status.as_ref().and_then(|status| Some(status.record.check.as_ref()?.finding));
    match run.phase() {
        Phase::Waiting | Phase::Applying => true,
        Phase::Applied | Phase::Superseded => false,
        _ => !matches!(finding, Some(Finding::Clean | Finding::Ignored)),
    }
}
