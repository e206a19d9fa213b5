//! `furrow sync` and `furrow rotate`

use anyhow::{Result, bail};
use furrow_api::{Operation, Phase, Reason, Rotation, Ruling, Span, Subject, names};
use furrow_client::{Request, StackClient};
use jiff::Timestamp;
use kube::ResourceExt;

use crate::cluster::{Flags, POLL};
use crate::failure::hinted;
use crate::selection::{Selected, Selection};
use crate::terminal::plain;
use crate::terminal::progress::{Progress, Stream};
use crate::wait::{Wait, is_under_way, passes_by_itself};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Limit this one plan to a resource or module, like -target. May be repeated
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<String>,
    /// Replace a resource in this one plan, like -replace. May be repeated
    #[arg(long, value_name = "ADDRESS")]
    replace: Vec<String>,
    /// Make this one plan from a tag, branch or full commit hash
    #[arg(long)]
    revision: Option<String>,
    /// Only update the state to match the real resources, like -refresh-only
    #[arg(long, conflicts_with = "replace")]
    refresh_only: bool,
    /// Upgrade to the newest allowed versions of the engine, providers and modules
    #[arg(long)]
    upgrade: bool,
    #[command(flatten)]
    wait: WaitArgs,
}

#[derive(clap::Args)]
pub struct RotateArgs {
    #[command(flatten)]
    selection: Selection,
    #[command(flatten)]
    wait: WaitArgs,
}

#[derive(clap::Args)]
pub struct WaitArgs {
    /// Wait until the Stack is up to date or a plan is waiting. Fail if anything else stops it
    #[arg(long)]
    wait: bool,
    /// Like --wait, but give up after this time, such as 10m
    #[arg(long, value_name = "DURATION")]
    timeout: Option<Span>,
}

impl WaitArgs {
    /// Waits for the Stacks as they are just after a request, if that was asked for.
    pub async fn follow(&self, selected: &Selected, asked: &[Subject]) -> Result<()> {
        if !self.waits() {
            return Ok(());
        }
        let wait = Wait::new(self.timeout);
        let follow = async |stack: &Subject| wait.limit(follow(selected, stack, &wait)).await;
        selected.each(asked, |stack| stack, follow).await
    }

    fn waits(&self) -> bool {
        self.wait || self.timeout.is_some()
    }
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let Args { selection, target, replace, revision, refresh_only, upgrade, wait } = args;
    let operation = Operation { target, replace, revision, refresh_only, upgrade };
    if let Some(excess) = operation.excess() {
        bail!("--{excess}");
    }
    let checked = |stack: &Subject| match stack.spec.refusal_of(&operation).is_some() {
        true => bail!("--target, --replace and --refresh-only are not for a Release"),
        false => Ok(operation.clone()),
    };
    ask(&selection.resolve(flags).await?, "sync", wait, checked).await
}

pub async fn rotate(args: RotateArgs, flags: &Flags) -> Result<()> {
    let operation = |stack: &Subject| {
        let none = || {
            hinted(
                format!("{} has nothing to rotate", stack.key().name),
                "list the resources in spec.rotation",
            )
        };
        stack.spec.rotation().map(Rotation::operation).ok_or_else(none)
    };
    ask(&args.selection.resolve(flags).await?, "rotate", args.wait, operation).await
}

async fn ask(
    selected: &Selected,
    verb: &str,
    args: WaitArgs,
    operation: impl Fn(&Subject) -> Result<Operation>,
) -> Result<()> {
    let (mut asked, waits) = (Vec::new(), args.waits());
    let ask = async |stack: &Subject| {
        let key = stack.key();
        if stack.is_suspended(Timestamp::now()) {
            return Err(hinted(
                format!("{} is suspended", key.name),
                format!("furrow resume {} -n {}", key.name, key.namespace),
            ));
        }
        asked.push(selected.client.request(stack, &Request::Sync(operation(stack)?)).await?);
        if !waits {
            anstream::println!("Asked to {verb} {}.", selected.label(stack));
        }
        Ok(())
    };
    // All are asked first, so that they plan side by side.
    let all_asked = selected.each_stack(ask).await;
    args.follow(selected, &asked).await?;
    all_asked
}

/// `asked` is the Stack as it was just after the request.
async fn follow(selected: &Selected, asked: &Subject, wait: &Wait) -> Result<()> {
    let (client, key, mut stack) = (&selected.client, asked.key(), asked.clone());
    let label = if selected.named().is_some() { String::new() } else { format!("{key}: ") };
    let (mut progress, mut applying) = (Progress::new(Stream::Stderr), None);
    loop {
        // The resources of several Stacks could not be told apart.
        if selected.named().is_some() {
            applying = show_apply(client, &stack, applying, &mut progress).await;
        }
        if !is_under_way(client, &stack).await? {
            break;
        }
        // Until the request is answered, any other condition is that of an earlier plan.
        let ready = stack.ready().filter(|ready| {
            stack.is_observed()
                || passes_by_itself(&ready.reason)
                || Reason::AwaitingDependency.is(&ready.reason)
        });
        wait.show(&label, ready.map_or("Waiting for the plan", |ready| &ready.message));
        tokio::time::sleep(POLL).await;
        stack = match client.find(&key).await?.filter(|live| live.uid() == asked.uid()) {
            Some(live) => live,
            None if asked.is_deleting() => {
                anstream::println!("{} is deleted.", key.name);
                return Ok(());
            }
            None => bail!("{} was deleted meanwhile", key.name),
        };
    }
    if let Some(operation) = asked.requested_operation()?.filter(|_| asked.sync_request().is_some())
    {
        check_operation(client, asked, &stack, &operation).await?;
    }
    show_applied(client, asked, &stack, &label).await;
    anstream::println!("{label}{}", plain(stack.ready().map_or("", |ready| &ready.message)));
    Ok(())
}

/// Names the Runs that were applied since the request. A quick apply may fall between two looks.
async fn show_applied(client: &StackClient, asked: &Subject, now: &Subject, label: &str) {
    let applies = |stack: &Subject| stack.status.as_ref().map_or(0, |status| status.record.applies);
    if applies(now) == applies(asked) {
        return;
    }
    // Someone who may sync need not be allowed to list Runs.
    for run in client.runs(now).await.unwrap_or_default() {
        if run.phase() == Phase::Applied && run.spec.plan.applies_before >= applies(asked) {
            anstream::eprintln!("{label}{}", plain(run.message()));
        }
    }
}

/// Prints the new lines in the log of the Stack's running apply, or else the rest of the log of the Run that was
/// `applying` at the last poll. Returns the name of the Run that is being applied now.
async fn show_apply(
    client: &StackClient,
    stack: &Subject,
    applying: Option<String>,
    progress: &mut Progress,
) -> Option<String> {
    let is_applying = stack.ready().is_some_and(|ready| Reason::Applying.is(&ready.reason));
    let now = if is_applying {
        stack.status.as_ref().and_then(|status| status.last_run.clone())
    } else {
        None
    };
    // Someone who may sync need not be allowed to read logs.
    if let Some(run) = now.as_ref().or(applying.as_ref())
        && let Ok(Some(log)) = client.log(stack, &names::log(run)).await
    {
        progress.show(&log);
    }
    now
}

/// A Stack whose operation was dropped goes back to its own plan, and may well be ready.
async fn check_operation(
    client: &StackClient,
    asked: &Subject,
    now: &Subject,
    operation: &Operation,
) -> Result<()> {
    let token = |stack: &Subject| stack.annotations().get(names::SYNC).cloned();
    let before = asked.status.as_ref().map_or(0, |status| status.record.runs);
    let mut runs = client.runs(now).await?.into_iter();
    let own = runs.rfind(|run| {
        run.spec.number > before && run.spec.plan.operation.as_ref() == Some(operation)
    });
    match &own {
        Some(run) if let Some(denial) = Ruling::denial(&run.spec.plan.verdicts) => {
            bail!(plain(&denial.to_string()))
        }
        Some(run) if matches!(run.phase(), Phase::Applied | Phase::Waiting | Phase::Reported) => {
            Ok(())
        }
        Some(run) => bail!("its Run ended as {:?}: {}", run.phase(), plain(run.message())),
        None if token(asked) != token(now) => bail!("a newer sync has replaced this one"),
        None if asked.annotations().get(names::CANCEL) != now.annotations().get(names::CANCEL) => {
            bail!("it was cancelled")
        }
        None => Ok(()),
    }
}
