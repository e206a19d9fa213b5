//! One Stack's turn: its plan, and perhaps its apply.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use furrow_api::{ApprovalMode, Phase, Ruling, Run};
use furrow_core::Digest;
use furrow_core::reconcile::preview::Outcome;

use super::Args;
use super::results::Done;
use super::saved::Saved;
use crate::commands::outputs;
use crate::failure::hinted;
use crate::local::Session;
use crate::terminal::style::{BOLD, CHANGED, GOOD};
use crate::terminal::{self, plain};

/// What lets a plan be applied.
#[derive(Clone, Copy)]
pub enum Consent {
    OperationRequest,
    Given,
}

pub struct Turn<'a> {
    pub args: &'a Args,
    pub session: Session,
    /// `None` if it is only planned.
    pub consent: Option<Consent>,
    pub saved: Option<&'a Saved>,
    /// A plain engine's state in the module's folder.
    pub stray_state: Option<PathBuf>,
    /// The Stacks that this one is not known to depend on. If its plan reveals a dependency on one of them, the
    /// outcome is `Pending`.
    pub unordered: Vec<furrow_api::StackKey>,
}

/// Whether the variable that every CI service sets is set.
fn is_ci() -> bool {
    std::env::var("CI").is_ok_and(|value| !matches!(&*value.to_lowercase(), "" | "false" | "0"))
}

impl Turn<'_> {
    /// The plan is noted in `done` even if its apply fails.
    pub async fn take(mut self, done: &mut Done<'_>) -> Result<Outcome> {
        let outcome = self.work(done).await;
        done.status = self.session.stack().status.unwrap_or_default();
        self.session.close().await;
        outcome
    }

    async fn work(&mut self, done: &mut Done<'_>) -> Result<Outcome> {
        let settled = self.session.settle().await;
        if self.session.stack().unit_dependencies().any(|unit| self.unordered.contains(&unit)) {
            return Ok(Outcome::Pending);
        }
        done.checks = self.session.checks();
        for failure in done.checks.failures() {
            anstream::eprintln!("{CHANGED}warning:{CHANGED:#} {}", plain(failure));
        }
        settled?;
        if let Some(ready) = self
            .session
            .stack()
            .ready()
            .filter(|ready| furrow_api::Reason::AwaitingDependency.is(&ready.reason))
        {
            self.args.say(&format!("{}\n", plain(&ready.message)));
            done.message = Some(ready.message.clone());
            return Ok(Outcome::Waiting);
        }
        // Only the engine's init tells for certain where a module keeps its state.
        if is_ci()
            && !self.args.local_state
            && self.session.holds_state()
            && self.session.remark().is_none()
        {
            return Err(hinted(
                "the state would be lost with this job, and the next job would create everything again",
                "give the module a backend, or keep --dir between jobs and add --local-state",
            ));
        }
        let check = self.session.stack().status.and_then(|status| status.record.check);
        done.warnings = check.map(|check| check.warnings).unwrap_or_default();
        done.plan = self.session.changes();
        if done.plan.is_some() {
            done.planned_outputs = self.session.planned_outputs().await;
            self.check_state()?;
        }
        self.args.say(&match &done.plan {
            Some((run, diff)) => terminal::diff::render(run, diff),
            None => self.session.no_changes(),
        });
        ensure!(
            !self.args.strict || done.checks.failures().next().is_none(),
            "a check has failed, and --strict was given"
        );
        if let Some(denial) =
            done.plan.as_ref().and_then(|(_, diff)| Ruling::denial(&diff.verdicts))
        {
            bail!(plain(&denial.to_string()));
        }
        done.essence = self.session.essence().await?;
        let outcome = match (&done.plan, self.consent) {
            (None, _)
                if self
                    .session
                    .remark()
                    .is_some_and(|one| furrow_api::Reason::Excluded.is(&one.reason)) =>
            {
                Outcome::Excluded
            }
            (None, _) => Outcome::Unchanged,
            (Some(_), None) => Outcome::Planned,
            (Some((run, _)), Some(consent)) => match self.leave(done.essence.as_ref(), consent)? {
                Some(consent) => self.apply(run, consent).await?,
                None => {
                    let why = "It has no saved plan, since it had to wait. Plan again, or add --yes to apply such plans unseen";
                    self.args.say(&format!("{why}\n"));
                    done.message = Some(why.into());
                    return Ok(Outcome::Waiting);
                }
            },
        };
        if self.consent.is_some() {
            self.conclude();
        }
        Ok(outcome)
    }

    /// Says so if a plan with changes starts from no state, and refuses one that overlooks a state.
    fn check_state(&self) -> Result<()> {
        let stack = self.session.stack();
        let (status, holds) =
            (stack.status.clone().unwrap_or_default(), self.session.holds_state());
        let unwritten = status
            .state
            .filter(|state| holds && state.serial.is_none())
            .and_then(|state| state.secret);
        match (unwritten, &self.stray_state) {
            (Some(own), Some(stray)) => Err(hinted(
                format!("the module has a state in {}, which Furrow does not use", stray.display()),
                format!("move it to {own}"),
            )),
            (Some(own), None) => {
                anstream::eprintln!(
                    "{BOLD}note:{BOLD:#} there is no state in {own}, so the plan starts from nothing"
                );
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Returns the consent to apply, or `None` if there is none. With a file of saved plans, either that file
    /// approves the plan or `consent` must already be `Given`. Without one, `consent` is returned unchanged.
    fn leave(&self, essence: Option<&Digest>, consent: Consent) -> Result<Option<Consent>> {
        let Some(saved) = self.saved else { return Ok(Some(consent)) };
        let is_given =
            saved.approves(&self.session.stack(), essence)? || matches!(consent, Consent::Given);
        Ok(is_given.then_some(Consent::Given))
    }

    async fn apply(&mut self, run: &Run, consent: Consent) -> Result<Outcome> {
        let session = &mut self.session;
        if let Some(mocks) = session.remark() {
            bail!(plain(&mocks.message));
        }
        if session.stack().approvals().is_some() {
            return Err(hinted(
                "a Policy demands approvals, which only a cluster can count",
                "apply it through a controller",
            ));
        }
        if run.phase() == Phase::Reported {
            let why = if session.stack().spec.approval() == ApprovalMode::Never {
                "spec.approval is Never"
            } else {
                "spec.drift is Report"
            };
            return Err(hinted(
                format!("{why}, so nothing was applied"),
                "change that field to apply this plan",
            ));
        }
        if matches!(consent, Consent::OperationRequest)
            && (session.approved_plan.as_ref() != Some(&run.spec.plan.id)
                || Ruling::worst(&run.spec.plan.verdicts).is_some())
        {
            let question = format!("Apply plan {}?", run.spec.plan.id);
            session.unless_stopped(terminal::confirm(&question, "add --yes")).await?;
        }
        self.args.say("\n");
        let ended = session.apply(run).await?;
        if ended.phase() != Phase::Applied {
            let stack = session.stack();
            // Prefer the cause's summary, because it omits the advice that only applies in a cluster.
            let cause = stack.status.as_ref().and_then(|status| status.record.cause.as_ref());
            let why = match (ended.phase(), cause, stack.ready()) {
                (Phase::Waiting, Some(cause), _) => &cause.summary,
                (Phase::Waiting, None, Some(ready)) => &ready.message,
                _ => ended.message(),
            };
            bail!("the plan was not applied: {}", plain(why));
        }
        self.args.say(&format!("{GOOD}{}{GOOD:#}\n", plain(ended.message())));
        if let Some((_, left)) = session.changes() {
            anstream::eprintln!(
                "{BOLD}note:{BOLD:#} a new plan still has changes ({})",
                left.summary
            );
        }
        Ok(Outcome::Applied)
    }

    fn conclude(&self) {
        let status = self.session.stack().status.unwrap_or_default();
        let outputs = outputs::render(&status);
        if !outputs.is_empty() {
            self.args.say(&format!("\n{BOLD}Outputs{BOLD:#}\n{outputs}"));
        }
        if let Some(file) = self.session.outputs_file().filter(|file| file.exists()) {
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
    }
}
