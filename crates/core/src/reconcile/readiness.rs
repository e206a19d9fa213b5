//! Where a Stack stands, in the words and conditions that a person sees.

use furrow_api::RolledBack;
use furrow_api::{
    Action, ApprovalMode, Cause, Failure, Finding, Operation, Plan, Reason, Record, Remark, Ruling,
    Run, Subject, Suspension,
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::account;
use super::ownership::Caution;
use crate::Problem;

const ROLLED_BACK: &str = "Rolled back to Run";

/// The content of the Ready, Reconciling and Stalled conditions.
#[derive(Clone, Debug, PartialEq)]
pub struct Readiness {
    /// Whether the resources match the source; `None` while that is being found out.
    pub ready: Option<bool>,
    /// Whether Furrow is working, or will go on by itself.
    pub reconciling: bool,
    /// Whether this is a hold, which needs a person.
    pub stalled: bool,
    /// The reason.
    pub reason: String,
    /// The cause and the next step.
    pub message: String,
    /// The cause as data, if the problem has one.
    pub cause: Option<Cause>,
}

impl Readiness {
    /// Nothing is under way.
    pub fn at_rest(ready: bool, reason: Reason, message: impl Into<String>) -> Self {
        let (reason, message) = (reason.to_string(), message.into());
        Self {
            ready: Some(ready),
            reconciling: false,
            stalled: false,
            reason,
            message,
            cause: None,
        }
    }

    /// The readiness of a Stack that Furrow is working on.
    pub fn working(reason: Reason, message: String) -> Self {
        Self { ready: None, reconciling: true, ..Self::at_rest(false, reason, message) }
    }

    fn stopped(stalled: bool, reason: String, message: String) -> Self {
        Self { ready: Some(false), reconciling: !stalled, stalled, reason, message, cause: None }
    }

    /// Starts the message with the one-off operation that is under way, if there is one.
    pub fn during(mut self, operation: Option<&Operation>) -> Self {
        if let Some(operation) = operation {
            let words = Problem::new(Reason::Planning, operation.to_string()).message;
            self.message =
                format!("One-off operation ({words}), which furrow cancel drops. {}", self.message);
        }
        self
    }

    /// Starts the message with a note that the Stack is rolled back, if it is.
    pub fn under(mut self, stack: &Subject, rollback: Option<&RolledBack>) -> Self {
        if let Some(RolledBack { run, by, .. }) =
            rollback.filter(|_| !self.message.starts_with(ROLLED_BACK))
        {
            let release = stack.command("rollback");
            self.message = format!(
                "{ROLLED_BACK} {run} by {by}, until a newer commit is approved or you run {release} --release. {}",
                self.message
            );
        }
        self
    }

    /// Starts the message with the pull request that has locked the Stack, if one has.
    pub fn locked(mut self, by: Option<&furrow_api::LockedBy>) -> Self {
        const LOCKED: &str = "Locked by pull request";
        if let Some(furrow_api::LockedBy { pull, commit }) =
            by.filter(|_| !self.message.starts_with(LOCKED))
        {
            self.message = format!(
                "{LOCKED} {pull}, whose commit {commit:.8} it follows until that is merged, closed or unlocked. {}",
                self.message
            );
        }
        self
    }

    /// Builds the Ready, Reconciling and Stalled conditions for `generation`. A condition whose status is the
    /// same as in `before` keeps its transition time.
    pub fn conditions(
        &self,
        before: &[Condition],
        generation: Option<i64>,
        now: Timestamp,
    ) -> Vec<Condition> {
        let values = [
            ("Ready", self.ready),
            ("Reconciling", Some(self.reconciling)),
            ("Stalled", Some(self.stalled)),
        ];
        let condition = |(kind, value): (&str, Option<bool>)| {
            let word = value.map_or("Unknown", |value| if value { "True" } else { "False" });
            let unchanged = before.iter().find(|old| old.type_ == kind && old.status == word);
            let speaks = kind == "Ready" || value == Some(true);
            Condition {
                type_: kind.into(),
                status: word.into(),
                reason: self.reason.clone(),
                message: if speaks { self.message.clone() } else { String::new() },
                observed_generation: generation,
                last_transition_time: unchanged
                    .map_or(Time(now), |old| old.last_transition_time.clone()),
            }
        };
        let withheld = before.iter().filter(|other| Reason::OutputsWithheld.is(&other.type_));
        values.map(condition).into_iter().chain(withheld.cloned()).collect()
    }

    /// Sets the condition that says which outputs a ConfigMap lacks, or removes it if there is no
    /// `message`. Returns whether its message has changed.
    pub fn set_withheld(
        conditions: &mut Vec<Condition>,
        message: Option<String>,
        generation: Option<i64>,
        now: Timestamp,
    ) -> bool {
        let kind = Reason::OutputsWithheld.to_string();
        let before = conditions.extract_if(.., |condition| condition.type_ == kind).last();
        let has_changed = before.as_ref().map(|before| &before.message) != message.as_ref();
        conditions.extend(message.map(|message| Condition {
            type_: kind.clone(),
            status: "True".into(),
            reason: kind,
            message,
            observed_generation: generation,
            last_transition_time: before.map_or(Time(now), |before| before.last_transition_time),
        }));
        has_changed
    }

    /// Adds to the message that the work is waiting for a free runner.
    pub fn queued(mut self) -> Self {
        self.message += ". It waits for a runner: as many are busy as the limits allow";
        self
    }

    /// A plan of new inputs is running.
    pub fn planning(stack: &Subject, record: &Record) -> Self {
        let message = if stack.is_deleting() || stack.spec.destroy() {
            "Planning to destroy"
        } else if record.streak.is_some() && record.check.is_none() {
            "Applied; checking that no changes are left"
        } else {
            "Planning"
        };
        Self::working(Reason::Planning, message.into())
    }

    /// An approved plan is being applied, or is about to be.
    pub fn applying(run: &Run) -> Self {
        let plan = &run.spec.plan;
        let reason = run.status.as_ref().and_then(|status| status.reason.clone());
        if let Some(reason) = reason.clone().filter(|reason| Reason::RolloutStuck.is(reason)) {
            return Self::stopped(false, reason, run.message().into());
        }
        let message = match plan.action {
            _ if reason.is_some() => run.message().into(),
            Action::Shell => {
                "A shell is open in the Stack's folder, and furrow cancel closes it".into()
            }
            _ => format!("Applying plan {}: {}{}", plan.id, plan.summary, run.override_words()),
        };
        Self::working(Reason::Applying, message)
    }

    /// Furrow looks into what an apply has left.
    pub fn recovering() -> Self {
        Self::working(Reason::Recovering, "Checking what the last apply left behind".into())
    }

    /// Something about the state needs a person.
    pub fn held(problem: &Problem) -> Self {
        Self::stopped(true, problem.reason.to_string(), problem.message.clone())
    }

    /// Someone said to start nothing.
    pub fn suspended(stack: &Subject, suspension: &Suspension) -> Self {
        let waits = if stack.is_deleting() { ", so the deletion waits" } else { "" };
        let until = suspension.until.map(|until| format!(" until {until}")).unwrap_or_default();
        let reason = match Problem::new(Reason::Suspended, &suspension.reason).message {
            words if words.is_empty() => words,
            words => format!(" ({words})"),
        };
        let message =
            format!("Suspended{until}{reason}{waits}. To go on: {}", stack.command("resume"));
        Self::at_rest(false, Reason::Suspended, message)
    }

    /// Something that is not a failed attempt stands in the way.
    pub fn blocked(problem: &Problem) -> Self {
        let stalled = problem.reason.needs_a_person();
        let stopped = Self::stopped(stalled, problem.reason.to_string(), problem.message.clone());
        Self { cause: problem.cause.as_deref().cloned(), ..stopped }
    }

    /// An attempt failed or was refused.
    pub fn failed(stack: &Subject, failure: &Failure) -> Self {
        let sync = stack.command("sync");
        let next = match failure.retry_at {
            Some(_) if stack.is_deleting() => format!(
                "It will be tried again. To destroy from the source as it is now, and not as it was last applied: {sync}. To give up, {}",
                stack.advice_on_keeping()
            ),
            Some(_) => "It will be tried again".to_owned(),
            None => format!("To plan again, change an input or run: {sync}"),
        };
        let message = format!("{}. {next}", failure.message.trim_end_matches('.'));
        Self::stopped(failure.retry_at.is_none(), failure.reason.clone(), message)
    }

    /// A Run waits for a person.
    pub fn awaiting(
        stack: &Subject,
        record: &Record,
        run: &Run,
        caution: Option<&Caution>,
    ) -> Self {
        let plan = &run.spec.plan;
        let (id, summary) = (&plan.id, plan.summary);
        if !account::converges(record, plan) {
            let remedy = stack.subject_kind().advice_on_converging();
            let message = format!(
                "Not converging: changes come back after every apply ({summary}). {remedy}; to see them: {}",
                stack.command("diff")
            );
            return Self::stopped(true, Reason::NotConverging.to_string(), message);
        }
        let approve = stack.command("approve");
        // A Stack that has lost sight of its resources is held, whatever it offers.
        if let (Action::Migrate, Some(cause)) = (plan.action, &plan.purpose) {
            let message =
                format!("Migration plan {id} waits for approval ({summary}): {approve}. {cause}");
            return match record.known.as_ref().is_some_and(|known| known.resources > 0) {
                true => Self::held(&Problem::new(Reason::StateConflict, message)),
                false => Self::stopped(false, Reason::AwaitingApproval.to_string(), message),
            };
        }
        let what = if plan.drift && plan.action == Action::Apply {
            "Drift found. Plan"
        } else {
            plan.title()
        };
        let demand = Ruling::worst(&plan.verdicts);
        let why = match (caution, stack.spec.approval()) {
            (Some(caution @ Caution::Approvals(_)), _) => format!(" because {}", caution.words()),
            _ if let Some(demand) = demand => format!(" because of the rule {}", demand.rule),
            (Some(caution), _) => format!(" because {}", caution.words()),
            _ if summary.unrecognized > 0 => " because Furrow does not understand all of it".into(),
            (None, ApprovalMode::AutoUnlessDeleting) if summary.is_deleting() => {
                " because it removes something".into()
            }
            (None, ApprovalMode::AutoUnlessDeleting) => " because it invokes an action".into(),
            _ => String::new(),
        };
        let mut message = format!("{what} {id} waits for approval{why} ({summary}): {approve}");
        if let Some(alternative) = caution.and_then(|caution| caution.alternative(stack)) {
            message += &format!(". {alternative}");
        }
        Self::stopped(false, Reason::AwaitingApproval.to_string(), message)
    }

    /// A dependency lags. `waiting` is the Run that was planned without waiting for it.
    pub fn behind(stack: &Subject, record: &Record, gate: &Problem, waiting: Option<&Run>) -> Self {
        let more = match (&record.failure, waiting) {
            (Some(failure), _) if record.provisional => {
                format!("A plan ahead of it failed: {}", failure.message)
            }
            (_, Some(run)) if run.spec.decision.is_none() && !record.awaits.is_empty() => {
                let Plan { id, summary, .. } = &run.spec.plan;
                format!(
                    "To apply plan {id} ({summary}) without waiting: {}",
                    stack.command("approve")
                )
            }
            _ => return Self::blocked(gate),
        };
        Self::blocked(&gate.clone().with_advice(more))
    }

    /// The last plan is current, and nothing waits. `latest` is the newest Run.
    pub fn resting(stack: &Subject, record: &Record, latest: Option<&Run>) -> Self {
        let finding = record.check.as_ref().map(|check| check.finding);
        let plan = latest.map(|run| &run.spec.plan);
        let summary = plan.map(|plan| format!(" ({})", plan.summary)).unwrap_or_default();
        let diff = stack.command("diff");
        if let Some(why) = record.check.as_ref().and_then(|check| check.unhealthy.clone()) {
            return Self::stopped(false, Reason::Unhealthy.to_string(), why);
        }
        if let Some(Remark { reason, message }) =
            record.check.as_ref().and_then(|check| check.remark.clone())
        {
            let is_ready = finding == Some(Finding::Clean);
            let message = if is_ready { message } else { format!("{message}. To see it: {diff}") };
            return Self { reason, ..Self::at_rest(is_ready, Reason::NoDrift, message) };
        }
        match finding {
            Some(Finding::Clean) if record.check.as_ref().is_some_and(|check| check.unsettled) => {
                Self::at_rest(
                    true,
                    Reason::NoDrift,
                    "No drift, apart from what never settles: changes that appear in every plan. See the warnings",
                )
            }
            Some(Finding::Clean) => Self::at_rest(true, Reason::NoDrift, "No drift"),
            Some(Finding::Ignored) => {
                Self::at_rest(true, Reason::DriftIgnored, "Drift found and ignored")
            }
            _ if let Some(denial) = plan.and_then(|plan| Ruling::denial(&plan.verdicts)) => {
                let (reason, words) =
                    (Reason::PolicyDenied, format!("{:.700}", denial.to_string()));
                Self::held(&Problem::new(
                    reason,
                    format!("{words}. Change the source or the rule; to see the plan: {diff}"),
                ))
            }
            _ if stack.is_deleting() => Self::stopped(
                true,
                Reason::PlanOnly.to_string(),
                format!(
                    "The deletion waits: approval is Never, so nothing can be destroyed{summary}. \
                     Change approval, or {}",
                    stack.advice_on_keeping()
                ),
            ),
            _ if plan.is_some_and(|plan| plan.drift) => Self::at_rest(
                false,
                Reason::DriftDetected,
                format!("Drift found{summary}, and only reported: {diff}"),
            ),
            _ => Self::at_rest(
                false,
                Reason::PlanOnly,
                format!("Planned{summary}, and approval is Never: {diff}"),
            ),
        }
    }
}
