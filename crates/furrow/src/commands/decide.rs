//! `furrow approve` and `furrow reject`

use std::io::IsTerminal;

use anyhow::{Result, bail};
use furrow_api::{Phase, Reason, Run, Stack, Verdict, names};
use furrow_client::StackClient;
use kube::ResourceExt;

use crate::cluster::{Flags, Name, POLL};
use crate::terminal::progress::{Progress, Stream};
use crate::terminal::style::GOOD;
use crate::terminal::{self, plain};

/// How many polls a spec that has just changed is given to supersede the waiting plan.
const SETTLE_POLLS: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    /// The Stack
    name: Name,
    /// Decide on exactly the plan with this id
    #[arg(long, value_name = "ID")]
    plan: Option<String>,
}

#[derive(clap::Args)]
pub struct ApproveArgs {
    #[command(flatten)]
    pub plan: Args,
    /// Follow the apply, and fail if it does. It is the default after a question on a terminal
    #[arg(long)]
    pub wait: bool,
}

pub async fn run(args: Args, verdict: Verdict, wait: bool, flags: &Flags) -> Result<()> {
    let (client, mut stack) = flags.stack(&args.name).await?;
    for _ in 0..SETTLE_POLLS {
        if stack.is_observed() {
            break;
        }
        tokio::time::sleep(POLL).await;
        stack = client.get(&stack.key()).await?;
    }
    let run = client.waiting(&stack, args.plan.as_deref()).await?;
    let (id, name) = (&run.spec.plan.id, &args.name.0);
    let asks = verdict == Verdict::Approve && args.plan.is_none();
    if asks {
        anstream::print!("{}", terminal::diff::render(&run, &client.diff(&stack, &run).await?));
        let instead = format!("furrow approve {name} -n {} --plan {id}", stack.key().namespace);
        terminal::confirm(&format!("Approve plan {id}?"), &instead).await?;
        // Gives the better message if the plan was superseded while it was being read.
        client.waiting(&stack, Some(id.as_str())).await?;
    }
    let mut progress = Progress::new(Stream::Stdout);
    client
        .log(&stack, &names::log(&run.name_any()))
        .await?
        .iter()
        .for_each(|log| progress.skip(log));
    client.decide(&run, verdict).await?;
    anstream::println!(
        "{} plan {id} of {name}.",
        if verdict == Verdict::Approve { "Approved" } else { "Rejected" }
    );
    if verdict == Verdict::Approve && stack.spec.suspend {
        anstream::println!("The Stack is suspended, so the plan is applied once it is resumed.");
    } else if wait || (asks && std::io::stdin().is_terminal()) {
        follow(&client, &stack, &run, progress).await?;
    }
    Ok(())
}

async fn follow(
    client: &StackClient,
    stack: &Stack,
    run: &Run,
    mut progress: Progress,
) -> Result<()> {
    let mut obstacle = String::new();
    loop {
        let live = client.runs(stack).await?.into_iter().find(|live| live.uid() == run.uid());
        client
            .log(stack, &names::log(&run.name_any()))
            .await?
            .iter()
            .for_each(|log| progress.show(log));
        match live {
            Some(live) if live.phase() == Phase::Applied => {
                anstream::println!("{GOOD}{}{GOOD:#}", plain(live.message()));
                return Ok(());
            }
            Some(live) if live.phase().is_finished() => {
                bail!("the Run ended as {:?}: {}", live.phase(), plain(live.message()))
            }
            Some(live) if live.phase() == Phase::Waiting => {
                let now = client.find(&stack.key()).await?;
                let stops = |reason: &str| {
                    Reason::named(reason).is_some_and(|reason| {
                        !reason.is_normal() && reason != Reason::NotConverging
                    })
                };
                if let Some(ready) = now
                    .as_ref()
                    .and_then(Stack::ready)
                    .filter(|ready| stops(&ready.reason) && ready.message != obstacle)
                {
                    obstacle.clone_from(&ready.message);
                    anstream::eprintln!("The apply waits: {}", plain(&obstacle));
                }
            }
            Some(_) => {}
            // A deleted Stack takes its Runs with it.
            None if stack.is_deleting() => {
                anstream::println!("{GOOD}{} is deleted.{GOOD:#}", stack.name_any());
                return Ok(());
            }
            None => bail!("the Run was deleted"),
        }
        tokio::time::sleep(POLL).await;
    }
}
