//! `furrow shell`

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};
use furrow_api::{Action, Phase};
use furrow_core::errand::{Errand, Reply};

use crate::cluster::{Flags, Name, POLL};
use crate::failure::hinted;
use crate::place::Target;
use crate::terminal::plain;

#[derive(clap::Args)]
pub struct Args {
    /// The Stack
    name: Name,
    /// A command to run there instead of $SHELL
    #[arg(last = true)]
    command: Vec<OsString>,
}

/// Returns the exit code of the shell.
pub async fn run(mut args: Args, flags: &Flags) -> Result<i32> {
    let target = Target::find(&args.name, flags).await?;
    let (Reply::Shell(door), _) = target.ask(&Errand::Shell, &[]).await? else {
        bail!("the controller opened no shell");
    };
    if args.command.is_empty() {
        anstream::eprintln!(
            "The Stack waits until you exit. Changes to the state are stored, and nothing here is masked."
        );
        args.command.push(std::env::var_os("SHELL").unwrap_or("sh".into()));
    }
    if !Path::new(&door).exists() {
        let hint =
            "a runner is a process of the controller's, so run this on its machine, as its user";
        return Err(hinted("the Stack's folder can't be reached from here", hint));
    }
    let runs = target.client.runs(&target.stack).await?;
    let number =
        runs.iter().rfind(|run| run.spec.plan.action == Action::Shell).map(|run| run.spec.number);
    let program = args.command[0].display().to_string();
    let code = furrow_runner::visit(door.as_ref(), &args.command)
        .await
        .map_err(|error| anyhow::anyhow!("can't run {program}: {error}"))?;
    // The next command should find the state stored, and the lock free.
    while let Some(run) =
        target.client.runs(&target.stack).await?.iter().find(|run| Some(run.spec.number) == number)
    {
        match run.phase() {
            Phase::Applying => tokio::time::sleep(POLL).await,
            Phase::Applied => break,
            _ => bail!(plain(run.message())),
        }
    }
    Ok(code)
}
