//! `furrow plan` and `furrow apply`: all that some files stand for, once and in order.

mod audience;
mod order;
mod results;
mod saved;
mod turn;

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use furrow_core::forecast::Expected;
use furrow_core::printable_lines;
use furrow_core::reconcile::preview::Outcome;
use furrow_forge::Item;
use futures::FutureExt;

use self::audience::Audience;
use self::results::Done;
use self::saved::Saved;
pub use self::turn::Consent;
use self::turn::Turn;
use crate::cluster::{Flags, Name};
use crate::failure::{self, hinted};
use crate::local::{self, Catalog, Entry, Purpose, Session, Stop};
use crate::terminal::diff::render_forecast;
use crate::terminal::plain;
use crate::terminal::style::BOLD;

#[derive(clap::Args)]
#[group(id = "pipeline")]
pub struct Args {
    /// Select only this Stack or Release [default: all in the files]
    name: Option<Name>,
    #[command(flatten)]
    catalog: local::Args,
    /// Select only this environment of each StackSet
    #[arg(long, value_name = "NAME")]
    env: Option<String>,
    /// Select only what has changed since this Git revision, and its dependents
    #[arg(long, value_name = "REVISION", requires = "working_tree")]
    changed_since: Option<String>,
    /// Allow state to be stored in --dir in CI. You must then keep that directory between jobs
    #[arg(long)]
    local_state: bool,
    /// Fail if code is not formatted or does not validate [default: only warn]
    #[arg(long)]
    strict: bool,
    /// Post the result as a pull request comment, from GitHub Actions or GitLab CI
    #[arg(long)]
    comment: bool,
    /// Print a report in this format at the end, and send the usual output to standard error
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Markdown,
}

impl Args {
    fn say(&self, text: &str) {
        match self.output {
            None => anstream::print!("{text}"),
            Some(_) => anstream::eprint!("{text}"),
        }
    }

    /// For each subject, whether the command is about it.
    async fn choose(
        &self,
        catalog: &Catalog,
        flags: &Flags,
        saved: Option<&Saved>,
        stop: &Stop,
    ) -> Result<Vec<bool>> {
        let subjects = &catalog.subjects;
        let environments: BTreeSet<&str> = subjects
            .iter()
            .filter_map(|one| Some(one.member.as_ref()?.environment.as_str()))
            .collect();
        if let Some(env) = self.env.as_deref().filter(|env| !environments.contains(env)) {
            let hint = match environments.is_empty() {
                true => "the files have no StackSet with an environment".into(),
                false => format!("they have: {}", Vec::from_iter(environments).join(", ")),
            };
            return Err(hinted(format!("no StackSet has the environment {env:?}"), hint));
        }
        self.name.as_ref().map(|name| catalog.named(name, flags)).transpose()?;
        let fits = |one: &Entry| {
            one.is_named(self.name.as_ref(), flags)
                && one
                    .member
                    .as_ref()
                    .zip(self.env.as_ref())
                    .is_none_or(|(member, env)| member.environment == *env)
        };
        let mut chosen = Vec::from_iter(subjects.iter().map(fits));
        anyhow::ensure!(
            chosen.contains(&true),
            "nothing in the files has that name, namespace and environment"
        );
        if let Some(saved) = saved {
            if let Some(key) = saved.stranger(subjects.iter().map(|one| &one.stack)) {
                return Err(hinted(
                    format!("the saved plan has {key}, and the files do not"),
                    "use the same -f and -n as for furrow plan",
                ));
            }
            chosen
                .iter_mut()
                .zip(subjects)
                .for_each(|(chosen, one)| *chosen &= saved.has(&one.stack));
            anyhow::ensure!(
                chosen.contains(&true) || saved.is_empty(),
                "the saved plan has nothing of that name, namespace and environment"
            );
        }
        if let Some(revision) = &self.changed_since {
            let mut changed =
                catalog.changed_since(revision, &self.catalog.files, flags, stop).await?;
            order::add_dependants(subjects, &mut changed);
            chosen.iter_mut().zip(changed).for_each(|(chosen, changed)| *chosen &= changed);
        }
        Ok(chosen)
    }
}

/// What a command does, and its file of saved plans.
#[derive(Clone, Copy)]
pub enum Verb<'a> {
    Plan(Option<&'a Path>),
    Apply(Consent, Option<&'a Path>),
}

/// All that is settled before the first plan.
struct Agenda {
    catalog: Catalog,
    saved: Option<Saved>,
    chosen: Vec<bool>,
    sequence: Vec<usize>,
}

impl Agenda {
    async fn draw_up(args: &Args, flags: &Flags, verb: Verb<'_>, stop: &Stop) -> Result<Self> {
        let saved = match verb {
            Verb::Apply(_, file) => file.map(Saved::read).transpose()?,
            // Clear a file of saved plans from an earlier command, so that it is not mistaken for this one's.
            Verb::Plan(file) => file.map(Saved::clear).transpose().map(|_| None)?,
        };
        let (Verb::Plan(file) | Verb::Apply(_, file)) = verb;
        let catalog = Catalog::read(&args.catalog, flags, file).await?;
        let chosen = args.choose(&catalog, flags, saved.as_ref(), stop).await?;
        let taken = catalog.subjects.iter().zip(&chosen).filter(|(_, chosen)| **chosen);
        let branches = BTreeSet::from_iter(taken.filter_map(|(one, _)| one.branch.as_deref()));
        if branches.len() > 1 && matches!(verb, Verb::Apply(..)) {
            return Err(hinted(
                format!(
                    "one working tree would be applied in place of several branches: {}",
                    Vec::from_iter(branches).join(", ")
                ),
                "choose what follows this one, by --env, -f or a name",
            ));
        }
        let sequence = order::sequence(&catalog.subjects, &chosen)?;
        Ok(Self { catalog, saved, chosen, sequence })
    }
}

/// A forecast may fail only for want of what a dependency will make, so the Stack still counts as waiting.
async fn forecast(args: &Args, session: Result<Session>, expected: &Expected, done: &mut Done<'_>) {
    let made = async {
        let mut session = session?;
        let made = session.forecast(expected).await;
        session.close().await;
        made
    };
    match made.await {
        Ok((diff, outputs)) => {
            args.say(&render_forecast(&done.subject.stack, &diff));
            (done.forecast, done.planned_outputs) = (Some(diff), outputs);
        }
        Err(error) => {
            let why = format!("It can't be forecast: {error:#}");
            args.say(&format!("{}\n", plain(&why)));
            done.message.iter_mut().for_each(|message| *message += &format!(". {why}"));
        }
    }
}

/// Returns each outcome, all of which have been told.
pub async fn run(args: &Args, flags: &Flags, verb: Verb<'_>) -> Result<Vec<Outcome>> {
    let (consent, title) = match verb {
        Verb::Plan(_) => (None, "plan"),
        Verb::Apply(consent, _) => (Some(consent), "apply"),
    };
    let audience = Audience::new(args, flags, title)?;
    let stop = local::stop()?;
    let agenda = Agenda::draw_up(args, flags, verb, &stop).await;
    if let Err(error) = &agenda {
        let notes = vec![format!("{error:#}. The job's log has more")];
        audience
            .tell(
                vec![Item {
                    name: "the manifests".into(),
                    outcome: Outcome::Failed,
                    notes,
                    ..Item::default()
                }],
                stop.clone(),
            )
            .await;
    }
    let Agenda { catalog, saved, chosen, sequence } = agenda?;
    let (subjects, saved) = (&catalog.subjects, saved.as_ref());
    let namespaces: BTreeSet<_> = subjects.iter().map(|one| one.stack.key().namespace).collect();

    // A unit's entry once its plan has found a dependency that `terragrunt find` had not.
    let revised = vec![OnceCell::<Entry>::new(); subjects.len()];
    let current = |place: usize| revised[place].get().unwrap_or(&subjects[place]);
    let (mut all, mut sequence) = (Vec::<Done>::new(), sequence);
    while let Some(&place) = sequence.get(all.len()) {
        let (subject, consent) = (current(place), consent.filter(|_| chosen[place]));
        let purpose = if consent.is_some() { Purpose::Apply } else { Purpose::Plan };
        let label = match namespaces.len() {
            1 => subject.name(),
            _ => format!("{} in {}", subject.name(), subject.stack.key().namespace),
        };
        if sequence.len() > 1 {
            args.say(&format!(
                "{}{BOLD}== {label}{BOLD:#}\n",
                if all.is_empty() { "" } else { "\n" }
            ));
        }
        let interrupted =
            stop.clone().now_or_never().map(|()| "The command was interrupted".into());
        let message = interrupted.or_else(|| order::hold(subject, &all, purpose));
        let mut done = Done {
            subject,
            label,
            outcome: Outcome::Waiting,
            message,
            checks: Default::default(),
            warnings: Vec::new(),
            essence: None,
            plan: None,
            forecast: None,
            planned_outputs: Default::default(),
            status: Default::default(),
        };
        if let Some(why) = &done.message {
            args.say(&format!("{}\n", plain(why)));
            let is_wanted = matches!(verb, Verb::Plan(_)) && stop.clone().now_or_never().is_none();
            if let Some(expected) = order::expected(subject, &all).filter(|_| is_wanted) {
                let session = Session::open(&catalog, subject, flags, purpose, stop.clone());
                forecast(args, session, &expected, &mut done).await;
            }
        } else {
            let taken = match Session::open(&catalog, subject, flags, purpose, stop.clone()) {
                Ok(session) => {
                    Turn {
                        args,
                        session,
                        consent,
                        saved,
                        stray_state: catalog.stray_state(subject),
                        unordered: if revised[place].get().is_none() {
                            order::unordered(subject, subjects)
                        } else {
                            Vec::new()
                        },
                    }
                    .take(&mut done)
                    .await
                }
                Err(error) => Err(error),
            };
            done.outcome = taken.unwrap_or_else(|error| {
                failure::report(&error);
                done.message = Some(format!("{error:#}"));
                Outcome::Failed
            });
        }
        if done.outcome != Outcome::Pending {
            all.push(done);
            continue;
        }
        args.say("It depends on a unit that has to come first.\n");
        let mut entry = subject.clone();
        entry.stack.status = Some(done.status);
        revised[place].get_or_init(|| entry);
        sequence.truncate(all.len());
        let mut rest = order::sequence(
            &Vec::from_iter((0..subjects.len()).map(|place| current(place).clone())),
            &chosen,
        )?;
        rest.retain(|place| !sequence.contains(place));
        sequence.extend(rest);
    }

    match all.len() {
        0 => args.say("Nothing is affected.\n"),
        1 => {}
        _ => args.say(&format!("\n{}", results::to_table(&all))),
    }
    if let Some(Format::Json) = args.output {
        anstream::println!("{}", printable_lines(&format!("{:#}", results::to_json(&all))));
    }
    audience.tell(all.iter().map(Done::item).collect(), stop.clone()).await;
    // Save nothing after an interrupt, or a plan that never ran would look like one that had to wait.
    if let (Verb::Plan(Some(file)), None) = (verb, stop.clone().now_or_never()) {
        let own = all.iter().zip(&sequence).filter(|(_, place)| chosen[**place]);
        Saved::of(own.map(|(done, _)| done)).write(file)?;
    }
    let outcomes = Vec::from_iter(all.iter().map(|done| done.outcome));
    anyhow::ensure!(
        stop.now_or_never().is_none() || outcomes.contains(&Outcome::Failed),
        "interrupted"
    );
    Ok(outcomes)
}
