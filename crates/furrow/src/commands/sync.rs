//! `furrow sync`

use anyhow::{Result, bail};
use furrow_api::Reason;
use furrow_client::Request;

use crate::cluster::{Flags, Name, POLL, is_working};
use crate::failure::hinted;
use crate::terminal::plain;

#[derive(clap::Args)]
pub struct Args {
    /// The Stack
    name: Name,
    /// Wait until the Stack is at rest or a plan waits, and fail if something else stops it
    #[arg(long)]
    wait: bool,
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let (client, stack) = flags.stack(&args.name).await?;
    let key = stack.key();
    if stack.spec.suspend {
        return Err(hinted(
            format!("{} is suspended", key.name),
            format!("furrow resume {} -n {}", key.name, key.namespace),
        ));
    }
    let mut stack = client.request(&stack, Request::Sync).await?;
    if !args.wait {
        anstream::println!("Asked to sync {}.", key.name);
        return Ok(());
    }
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
    anstream::println!("{message}");
    Ok(())
}
