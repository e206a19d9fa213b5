//! `furrow suspend`, `furrow resume` and `furrow cancel`

use anyhow::Result;
use furrow_client::Request;

use crate::cluster::{Flags, Name};

#[derive(clap::Args)]
pub struct Args {
    /// The Stack
    name: Name,
}

pub async fn run(args: Args, request: Request, flags: &Flags) -> Result<()> {
    let (client, stack) = flags.stack(&args.name).await?;
    client.request(&stack, request).await?;
    let done = match request {
        Request::Suspend => "Suspended",
        Request::Resume => "Resumed",
        Request::Cancel => "Asked to cancel",
        Request::Sync => "Asked to sync",
    };
    anstream::println!("{done} {}.", args.name.0);
    Ok(())
}
