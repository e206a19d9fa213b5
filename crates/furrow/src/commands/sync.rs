//! `furrow sync` and `furrow rotate`

use anyhow::{Result, bail};
use furrow_api::{Operation, Reason, Rotation, Stack};
use furrow_client::Request;
use jiff::Timestamp;

use crate::cluster::{Flags, POLL, is_working};
use crate::failure::hinted;
use crate::selection::{Selected, Selection};
use crate::terminal::plain;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Plan once only this resource or module. May be repeated
    #[arg(long, value_name = "ADDRESS")]
    target: Vec<String>,
    /// Plan once to replace this resource. May be repeated
    #[arg(long, value_name = "ADDRESS")]
    replace: Vec<String>,
    /// Plan once this tag, branch or full commit hash
    #[arg(long)]
    revision: Option<String>,
    /// Plan once only to make the state agree with the resources
    #[arg(long, conflicts_with = "replace")]
    refresh_only: bool,
    /// Move to the newest engine, providers and modules that are allowed
    #[arg(long)]
    upgrade: bool,
    /// Wait until the Stack is at rest or a plan waits, and fail if something else stops it
    #[arg(long)]
    wait: bool,
}

#[derive(clap::Args)]
pub struct RotateArgs {
    #[command(flatten)]
    selection: Selection,
    /// Wait until the Stack is at rest or a plan waits, and fail if something else stops it
    #[arg(long)]
    wait: bool,
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let Args { selection, target, replace, revision, refresh_only, upgrade, wait } = args;
    let operation = Operation { target, replace, revision, refresh_only, upgrade };
    if let Some(excess) = operation.excess() {
        bail!("--{excess}");
    }
    let checked = |stack: &Stack| match stack.spec.release.is_some() && operation.is_partial() {
        true => bail!("--target, --replace and --refresh-only are not for a Release"),
        false => Ok(operation.clone()),
    };
    ask(&selection.resolve(flags).await?, ("sync", wait), checked).await
}

pub async fn rotate(args: RotateArgs, flags: &Flags) -> Result<()> {
    let operation = |stack: &Stack| {
        let none = || {
            hinted(
                format!("{} has nothing to rotate", stack.key().name),
                "list the resources in spec.rotation",
            )
        };
        stack.spec.rotation.as_ref().map(Rotation::operation).ok_or_else(none)
    };
    ask(&args.selection.resolve(flags).await?, ("rotate", args.wait), operation).await
}

async fn ask(
    selected: &Selected,
    (verb, waits): (&str, bool),
    operation: impl Fn(&Stack) -> Result<Operation>,
) -> Result<()> {
    let mut asked = Vec::new();
    let ask = async |stack: &Stack| {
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
    if waits {
        selected
            .each(&asked, |stack| stack, async |stack| wait(selected, stack.clone()).await)
            .await?;
    }
    all_asked
}

async fn wait(selected: &Selected, mut stack: Stack) -> Result<()> {
    let (client, key) = (&selected.client, stack.key());
    while is_working(&stack) {
        tokio::time::sleep(POLL).await;
        let Some(live) = client.find(&key).await? else {
            anstream::println!("{} is deleted.", key.name);
            return Ok(());
        };
        stack = live;
    }
    let (reason, message) = stack
        .ready()
        .map(|ready| (Reason::named(&ready.reason), plain(&ready.message)))
        .unwrap_or_default();
    if !reason.is_some_and(|reason| reason.is_normal() || reason == Reason::DriftDetected) {
        bail!("{message}");
    }
    let label = if selected.named().is_some() { String::new() } else { format!("{key}: ") };
    anstream::println!("{label}{message}");
    Ok(())
}
