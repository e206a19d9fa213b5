//! `furrow recover`

mod orphan;

use anyhow::{Result, bail};
use furrow_api::{DoubtStatus, Evidence, Reason, Subject};
use furrow_core::recovery::doubt::Answer;
use furrow_core::recovery::state_operation::{Answers, StateOperation};

use crate::cluster::Flags;
use crate::failure::hinted;
use crate::place::{self, Place};
use crate::terminal::style::{BOLD, CHANGED};
use crate::terminal::{ask, plain};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    stack: place::Args,
    /// Import a resource that the interrupted apply did create. May be repeated
    #[arg(long, num_args = 2, value_names = ["ADDRESS", "ID"])]
    import: Vec<String>,
    /// Confirm that this resource does not exist, so that a plan may create it. May be repeated
    #[arg(long, value_name = "ADDRESS")]
    create: Vec<String>,
    /// Like --create, for every resource in doubt that no other flag names
    #[arg(long)]
    create_rest: bool,
    /// Leave this resource unmanaged, after you have removed it from the module. May be repeated
    #[arg(long, value_name = "ADDRESS")]
    forget: Vec<String>,
    /// Push or drop a state that Furrow kept because it could not be written to its backend
    #[arg(long, value_name = "WHAT", value_parser = ["push", "drop"])]
    rescued: Option<String>,
    /// Accept the current state even though it is empty, older than expected or of another lineage
    #[arg(long)]
    accept_state: bool,
    #[command(flatten)]
    orphan: orphan::Args,
}

const ANSWERS: [&str; 7] =
    ["import", "create", "create_rest", "forget", "rescued", "accept_state", "files"];

pub async fn run(args: Args, flags: &Flags) -> Result<()> {
    if args.orphan.is_asked() {
        return orphan::run(&args.orphan, &args.stack.name, flags).await;
    }
    let mut place = Place::open(&args.stack, flags).await?;
    let given = args.answers();
    let mut stack = place.settled().await?;
    let answers = if given == Answers::default() { walk_through(&stack).await? } else { given };
    if answers != Answers::default() {
        place.ask(StateOperation::Recover(answers)).await?;
        stack = place.settled().await?;
    } else if hold(&stack).is_none() {
        anstream::println!("{} has nothing to recover.", args.stack.name.name);
        return Ok(());
    }
    let Some(message) = hold(&stack) else {
        anstream::println!("{} is recovered, and goes on.", args.stack.name.name);
        return Ok(());
    };
    stack.status.iter().flat_map(|status| &status.in_doubt).for_each(show);
    bail!(plain(message))
}

impl Args {
    fn answers(&self) -> Answers {
        let imports =
            self.import.chunks(2).map(|pair| (pair[0].clone(), Answer::Import(pair[1].clone())));
        let all = |addresses: &[String], answer: Answer| {
            Vec::from_iter(addresses.iter().map(|address| (address.clone(), answer.clone())))
        };
        Answers {
            doubts: imports
                .chain(all(&self.create, Answer::Create))
                .chain(all(&self.forget, Answer::Forget))
                .collect(),
            create_rest: self.create_rest,
            push_rescued: self.rescued.as_ref().map(|what| what == "push"),
            accept_state: self.accept_state,
        }
    }
}

/// The status message, if something about the state is still unsettled.
fn hold(stack: &Subject) -> Option<&str> {
    let (status, ready) = (stack.status.as_ref()?, stack.ready()?);
    let of_state = [Reason::RunnerLost, Reason::StateConflict, Reason::StateLocked]
        .iter()
        .any(|reason| reason.is(&ready.reason));
    ((stack.is_stalled() && of_state) || has_rescued(stack) || !status.in_doubt.is_empty())
        .then_some(&ready.message)
}

fn has_rescued(stack: &Subject) -> bool {
    stack.status.iter().flat_map(|status| &status.state).any(|state| state.rescued)
}

fn show(doubt: &DoubtStatus) {
    let evidence = match doubt.evidence {
        Evidence::Planned => "was in the plan, and may have been made",
        Evidence::Started => "was being made",
        Evidence::Completed => "was made",
    };
    anstream::println!("\n{BOLD}{}{BOLD:#} {evidence}, and is in no state.", plain(&doubt.address));
    if !doubt.note.is_empty() {
        anstream::println!("  {}.", plain(doubt.note.trim_end_matches('.')));
    }
    if !doubt.lost_secrets.is_empty() {
        let names = plain(&doubt.lost_secrets.join(", "));
        anstream::println!(
            "  {CHANGED}Its generated secret ({names}) is lost. Rotate it wherever it has been used.{CHANGED:#}"
        );
    }
}

/// Asks about the rescued state, which may settle every doubt, or else about each doubt.
async fn walk_through(stack: &Subject) -> Result<Answers> {
    let (mut answers, key) = (Answers::default(), stack.key());
    if stack.ready().is_some_and(|ready| Reason::RunnerLost.is(&ready.reason)) {
        return Ok(answers);
    }
    if has_rescued(stack) {
        anstream::println!(
            "The last apply's state could not be written, and Furrow has kept it.\nTo see it: furrow state pull {} -n {} --rescued",
            key.name,
            key.namespace
        );
        answers.push_rescued = choose(&["push", "drop"], "add --rescued push or --rescued drop")
            .await?
            .map(|word| word == "push");
        return Ok(answers);
    }
    let doubts = stack.status.as_ref().map_or(&[][..], |status| &status.in_doubt);
    let instead = "answer with --import, --create or --forget";
    for (index, doubt) in doubts.iter().enumerate() {
        show(doubt);
        let choice = choose(&["import", "create", "forget"], instead).await;
        let answer = match choice.inspect_err(|_| doubts[index + 1..].iter().for_each(show))? {
            Some("import") => Answer::Import(
                ask("Its id:")
                    .await?
                    .filter(|id| !id.is_empty())
                    .ok_or_else(|| hinted("there is no id, so nothing was done", instead))?,
            ),
            Some("create") => Answer::Create,
            Some(_) => Answer::Forget,
            None => continue,
        };
        answers.doubts.push((doubt.address.clone(), answer));
    }
    Ok(answers)
}

/// Asks the user to choose one of `words`, and accepts any prefix of it. Returns `None` if the user skips.
async fn choose(words: &[&'static str], instead: &str) -> Result<Option<&'static str>> {
    loop {
        let typed = ask(&format!("{}, or skip?", words.join(", "))).await?;
        let typed = typed
            .ok_or_else(|| hinted("there is nobody to ask, so nothing was done", instead))?
            .to_lowercase();
        if "skip".starts_with(&typed) {
            return Ok(None);
        }
        if let Some(word) = words.iter().find(|word| word.starts_with(&typed)) {
            return Ok(Some(word));
        }
    }
}
