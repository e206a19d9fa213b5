//! `furrow apply`

use anyhow::{Result, bail};
use furrow_api::{ApprovalMode, Phase};

use super::outputs;
use crate::cluster::Flags;
use crate::failure::hinted;
use crate::local::{self, Purpose, Session};
use crate::terminal::style::{BOLD, GOOD};
use crate::terminal::{self, plain};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    stack: local::Args,
    /// Apply without asking
    #[arg(short, long)]
    yes: bool,
}

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    let mut session = Session::open(&args.stack, flags, Purpose::Apply)?;
    session.settle().await?;
    let Some((run, diff)) = session.changes() else {
        anstream::print!("{}", session.no_changes());
        return conclude(&session);
    };
    anstream::print!("{}", terminal::diff::render(&run, &diff));
    if run.phase() == Phase::Reported {
        let why = if session.stack().spec.approval == ApprovalMode::Never {
            "spec.approval is Never"
        } else {
            "spec.drift is Report"
        };
        return Err(hinted(
            format!("{why}, so nothing was applied"),
            "change that field to apply this plan",
        ));
    }
    if !args.yes && session.approved_plan.as_ref() != Some(&run.spec.plan.id) {
        let question = format!("Apply plan {}?", run.spec.plan.id);
        session.unless_stopped(terminal::confirm(&question, "add --yes")).await?;
    }
    anstream::println!();
    let ended = session.apply(&run).await?;
    if ended.phase() != Phase::Applied {
        bail!("the plan was not applied: {}", plain(ended.message()));
    }
    anstream::println!("{GOOD}{}{GOOD:#}", plain(ended.message()));
    if let Some((_, left)) = session.changes() {
        anstream::eprintln!("{BOLD}note:{BOLD:#} a new plan still has changes ({})", left.summary);
    }
    conclude(&session)
}

fn conclude(session: &Session) -> Result<()> {
    let status = session.stack().status.unwrap_or_default();
    let outputs = outputs::render(&status);
    if !outputs.is_empty() {
        anstream::print!("\n{BOLD}Outputs{BOLD:#}\n{outputs}");
    }
    if let Some(file) = session.outputs_file().filter(|file| file.exists()) {
        anstream::eprintln!(
            "{BOLD}note:{BOLD:#} the outputs Secret is the manifest {}",
            file.display()
        );
    }
    if let Some(file) =
        status.state.filter(|state| state.serial.is_some()).and_then(|state| state.secret)
    {
        anstream::eprintln!("{BOLD}note:{BOLD:#} the state is {file}; keep its folder");
    }
    Ok(())
}
