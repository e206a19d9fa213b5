//! `furrow logs`

use anyhow::{Context, Result};
use furrow_api::{Phase, Run, Subject, names};
use furrow_client::StackClient;
use furrow_core::Log;
use kube::ResourceExt;

use crate::cluster::{Flags, POLL, is_working, pick_run};
use crate::selection::Selection;
use crate::terminal::progress::{Progress, Stream};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Show this Run, by number, name or plan id [default: a running or failed plan, else the newest Run]
    #[arg(long)]
    run: Option<String>,
    /// Show the log of the plan for this pull request
    #[arg(long, value_name = "NUMBER", conflicts_with = "run")]
    pull_request: Option<u64>,
    /// Stream the log until no plan or apply is running
    #[arg(short, long)]
    follow: bool,
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let selected = args.selection.resolve(flags).await?;
    let show = async |stack: &Subject| {
        anstream::print!("{}", selected.heading(stack));
        show(&args, &selected.client, stack.clone()).await
    };
    selected.each_stack(show).await
}

async fn show(args: &Args, client: &StackClient, mut stack: Subject) -> Result<()> {
    let mut progress = Progress::new(Stream::Stdout);
    loop {
        // Read before the log, so that a log is never left with lines still to come.
        let runs = client.runs(&stack).await?;
        let (log, working) = match (args.pull_request, &args.run) {
            (Some(pull), _) => {
                let log = client.log(&stack, &names::log(&names::preview(&stack, pull))).await?;
                let log = log.with_context(|| {
                    format!("{} has no plan for pull request {pull}", stack.name_any())
                })?;
                let working = !log.complete;
                (Some(log), working)
            }
            (_, Some(which)) => {
                let run = pick_run(&runs, &stack, which)?;
                (client.log(&stack, &names::log(&run.name_any())).await?, is_under_way(run, &stack))
            }
            _ => {
                let working =
                    is_working(&stack) || runs.last().is_some_and(|run| is_under_way(run, &stack));
                (telling_log(client, &stack, runs.last()).await?, working)
            }
        };
        log.iter().for_each(|log| progress.show(log));
        if !(args.follow && working) {
            if log.is_none() {
                anstream::eprintln!(
                    "There is no log: {}",
                    stack.ready().map_or("no plan has run", |ready| &ready.message)
                );
            }
            return Ok(());
        }
        tokio::time::sleep(POLL).await;
        match client.find(&stack.key()).await? {
            Some(live) => stack = live,
            None => return Ok(()),
        }
    }
}

fn is_under_way(run: &Run, stack: &Subject) -> bool {
    let about_to = run.phase() == Phase::Waiting
        && run.is_decided()
        && !stack.is_suspended(jiff::Timestamp::now());
    about_to || run.phase() == Phase::Applying
}

/// The log that explains the Stack's status.
async fn telling_log(
    client: &StackClient,
    stack: &Subject,
    run: Option<&Run>,
) -> Result<Option<Log>> {
    let plan = client.log(stack, &names::plan_log(stack)).await?;
    let Some(run) = run else { return Ok(plan) };
    let of_run = client.log(stack, &names::log(&run.name_any())).await?;
    let record = stack.status.as_ref().map(|status| status.record.clone()).unwrap_or_default();
    // The apply's log is more useful than that of the plan that verifies the apply, unless that plan fails.
    let tells = |plan: &Log| {
        let newer = of_run.as_ref().is_none_or(|of_run| plan.started_at > of_run.started_at);
        let failed = record.failure.is_some() && plan.failed;
        newer && (failed || (!plan.complete && record.streak.is_none()))
    };
    Ok(plan.filter(tells).or(of_run))
}
