//! `furrow approve` and `furrow reject`

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use furrow_api::{Dependency, Phase, Reason, Run, Span, Subject, Verdict, names};
use furrow_client::StackClient;
use furrow_core::Log;
use jiff::Timestamp;
use kube::ResourceExt;

use crate::cluster::{Flags, POLL};
use crate::failure::hinted;
use crate::review::Review;
use crate::selection::{Selected, Selection};
use crate::terminal::progress::{Progress, Stream};
use crate::terminal::style::GOOD;
use crate::terminal::{self, plain};
use crate::wait::{Wait, is_blocked, is_under_way};

/// How many polls a spec that has just changed is given to supersede the waiting plan.
const SETTLE_POLLS: usize = 12;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Act only on the plan with this id. With -l or -A, give the set id that `furrow diff` prints
    #[arg(long, value_name = "ID")]
    plan: Option<String>,
    /// A reason, recorded with your name on the Run and in the audit trail
    #[arg(long, value_name = "TEXT", value_parser = crate::cli::reason)]
    reason: Option<String>,
}

#[derive(clap::Args)]
pub struct ApproveArgs {
    #[command(flatten)]
    pub plan: Args,
    /// Wait for the apply, and fail if it fails. This is the default when you confirm on a terminal
    #[arg(long)]
    pub wait: bool,
    /// Like --wait, but give up after this time, such as 10m
    #[arg(long, value_name = "DURATION")]
    pub timeout: Option<Span>,
}

pub async fn run(
    args: Args,
    verdict: Verdict,
    wait: bool,
    timeout: Option<Span>,
    flags: &Flags,
) -> Result<()> {
    let wait = wait || timeout.is_some();
    let mut selected = args.selection.resolve(flags).await?;
    for _ in 0..SETTLE_POLLS {
        if selected.stacks.iter().all(Subject::is_observed) {
            break;
        }
        tokio::time::sleep(POLL).await;
        selected = args.selection.resolve(flags).await?;
    }
    let asks = verdict == Verdict::Approve && args.plan.is_none();
    let plans = match selected.named() {
        Some(stack) => vec![one(&selected.client, stack, args.plan.as_deref(), asks).await?],
        None => set(&selected, args.plan.as_deref(), asks).await?,
    };
    let (client, mut to_follow) = (&selected.client, Vec::new());
    let decide = async |(stack, run): &(Subject, Run)| {
        let (id, name) = (&run.spec.plan.id, selected.label(stack));
        // Gives the better message if the plan was superseded while it was being read.
        client.waiting(stack, Some(id.as_str())).await?;
        let planned = client.log(stack, &names::log(&run.name_any())).await?;
        // The Stacks of a fleet keep their order.
        let ahead_of = if selected.named().is_some() { stack.awaited() } else { &[] };
        let decided = client.decide(stack, run, verdict, ahead_of, args.reason.as_deref()).await?;
        anstream::println!(
            "{} plan {id} of {name}{}.",
            if verdict == Verdict::Approve { "Approved" } else { "Rejected" },
            plain(&decided.override_words())
        );
        let lacking = lacking(client, stack, &decided).await?;
        lacking.iter().for_each(|tally| anstream::println!("Now {}.", plain(&tally.to_string())));
        if lacking.is_some() && !wait {
            return Ok(());
        }
        if verdict == Verdict::Approve && stack.is_suspended(Timestamp::now()) && !wait {
            anstream::println!(
                "The Stack is suspended, so the plan is applied once it is resumed."
            );
        } else if wait || (asks && std::io::stdin().is_terminal()) {
            to_follow.push((stack.clone(), run.clone(), planned));
        }
        Ok(())
    };
    let all_decided = selected.each(&plans, |(stack, _)| stack, decide).await;
    let wait = Wait::new(timeout);
    let watch = async |(stack, run, planned): &(Subject, Run, Option<Log>)| {
        let mut progress = Progress::new(Stream::Stdout);
        planned.iter().for_each(|log| progress.skip(log));
        anstream::print!("{}", selected.heading(stack));
        wait.limit(follow(client, stack, run, progress, &wait)).await
    };
    selected.each(&to_follow, |(stack, ..)| stack, watch).await?;
    all_decided
}

/// Waits for the controller to count the Run's approvals, and returns the tally if more are needed.
async fn lacking(
    client: &StackClient,
    stack: &Subject,
    run: &Run,
) -> Result<Option<furrow_api::ApprovalTally>> {
    if stack.approvals().is_none()
        || run.spec.decision.as_ref().is_some_and(|one| one.verdict == Verdict::Reject)
    {
        return Ok(None);
    }
    for _ in 0..SETTLE_POLLS {
        let tally = client.find(&stack.key()).await?.and_then(|now| now.approvals().cloned());
        if tally.as_ref().is_none_or(|tally| tally.given.len() >= run.approvers().len()) {
            return Ok(tally.filter(|tally| !tally.is_met()));
        }
        tokio::time::sleep(POLL).await;
    }
    Ok(None)
}

/// A named Stack's waiting plan.
async fn one(
    client: &StackClient,
    stack: &Subject,
    id: Option<&str>,
    asks: bool,
) -> Result<(Subject, Run)> {
    let run = client.waiting(stack, id).await?;
    if asks {
        let (key, id) = (stack.key(), &run.spec.plan.id);
        anstream::print!("{}", terminal::diff::render(&run, &client.diff(stack, &run).await?));
        let instead = format!("furrow approve {} -n {} --plan {id}", key.name, key.namespace);
        let ahead = match stack.awaited() {
            [] => String::new(),
            awaited => {
                format!(", and apply it without waiting for {}", Dependency::listed(awaited))
            }
        };
        terminal::confirm(&format!("Approve plan {id}{ahead}?"), &instead).await?;
    }
    Ok((stack.clone(), run))
}

/// Returns the waiting plans of the selected Stacks. It fails if `id` is given and is not the id of that set of
/// plans. With `asks`, it shows the plans and asks for confirmation.
async fn set(selected: &Selected, id: Option<&str>, asks: bool) -> Result<Vec<(Subject, Run)>> {
    let review = Review::gather(selected).await?.waiting();
    let Some(actual) = review.id() else { bail!("no plan of these Stacks waits for approval") };
    if let Some(id) = id.filter(|id| *id != actual) {
        let message = format!("the plans that wait are not the set {id}, so nothing was done");
        return Err(hinted(message, "read them again with furrow diff --group"));
    }
    if asks {
        anstream::print!("{}", review.render(true));
        terminal::confirm(&format!("Approve {actual}?"), &format!("add --plan {actual}")).await?;
    }
    Ok(review.0.into_iter().map(|item| (item.stack, item.run)).collect())
}

async fn follow(
    client: &StackClient,
    stack: &Subject,
    run: &Run,
    mut progress: Progress,
    wait: &Wait,
) -> Result<()> {
    // A status may name a cause that was fixed just before the approval, until the controller looks again.
    const STALE_STATUS: Duration = Duration::from_secs(15);
    let mut last_sound = Instant::now();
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
                let Some(now) = client.find(&stack.key()).await? else {
                    tokio::time::sleep(POLL).await;
                    continue;
                };
                match await_start(client, &now, &live, wait).await {
                    Ok(()) => last_sound = Instant::now(),
                    Err(stop)
                        if last_sound.elapsed() > STALE_STATUS
                            || now.is_suspended(Timestamp::now()) =>
                    {
                        return Err(stop);
                    }
                    Err(stop) => wait.show("The apply waits: ", &stop.to_string()),
                }
            }
            Some(live) => _ = wait.note(live.message()),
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

/// Says what an approved plan waits for, and fails if that will not end by itself.
async fn await_start(client: &StackClient, stack: &Subject, run: &Run, wait: &Wait) -> Result<()> {
    let Some(ready) = stack.ready() else { return Ok(()) };
    match Reason::named(&ready.reason) {
        // The status is from before the approval.
        Some(Reason::AwaitingApproval | Reason::NotConverging | Reason::Applying) => {}
        Some(Reason::StateConflict)
            if stack
                .status
                .iter()
                .any(|status| status.pending_plan.as_ref() == Some(&run.spec.plan.id)) => {}
        Some(Reason::AwaitingDependency) if is_blocked(client, stack, run.ahead_of()).await => {
            bail!(plain(&ready.message))
        }
        Some(Reason::AwaitingDependency) if !run.ahead_of().is_empty() => {
            _ = wait.note(&ready.message)
        }
        Some(Reason::AwaitingDependency) => wait.show("The apply waits: ", &ready.message),
        Some(Reason::StateLocked) if !stack.is_stalled() => {
            wait.show("The apply waits: ", &ready.message)
        }
        _ => {
            is_under_way(client, stack).await?;
            wait.show("The apply waits: ", &ready.message);
        }
    }
    Ok(())
}
