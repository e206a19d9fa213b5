//! What follows from a plan that ran to its end: for the record, the state and the waiting Run.

use furrow_api::{
    Action, Finding, KnownState, Operation, Phase, PlanId, Record, Ruling, Run, Subject,
};

use super::closing::Closing;
use super::{account, continuity, ownership, takeover};
use crate::{Fingerprint, Problem};

/// A plan, as far as it bears on what is remembered.
#[derive(Clone, Copy)]
pub struct PlanResult<'a> {
    /// The Stack.
    pub stack: &'a Subject,
    /// What the plan was for.
    pub action: Action,
    /// Its one-off operation.
    pub operation: Option<&'a Operation>,
    /// Its fingerprint.
    pub fingerprint: &'a Fingerprint,
    /// The same without the operation.
    pub plain: &'a Fingerprint,
    /// Whether it was made ahead of a dependency, and so proves nothing.
    pub is_provisional: bool,
    /// Whether it has changes.
    pub has_changes: bool,
    /// Whether those only undo what others have changed.
    pub is_only_drift: bool,
    /// Whether a remote module had other code than at the last plan.
    pub has_other_modules: bool,
    /// Whether Terragrunt has given it mock outputs.
    pub has_mocks: bool,
}

impl PlanResult<'_> {
    /// Whether it found the resources to be as it wanted them.
    pub fn is_clean(&self) -> bool {
        !self.has_changes && self.action == Action::Apply && !self.is_provisional
    }

    /// Whether it found them to match the spec itself.
    pub fn matches_spec(&self) -> bool {
        self.is_clean() && self.operation.is_none()
    }

    /// Whether it found that nothing at all is left to destroy.
    pub fn finds_all_destroyed(&self) -> bool {
        let is_whole = self.stack.spec.targets().is_empty() && !self.is_provisional;
        !self.has_changes && self.action == Action::Destroy && is_whole
    }

    /// Whether it was of the spec's own revision, so that its remote modules are the Stack's.
    pub fn is_of_own_code(&self) -> bool {
        self.action == Action::Apply && self.operation.is_none_or(|one| one.revision.is_none())
    }

    /// Whether it is an upgrade whose modules stay only if it is applied.
    pub fn is_open_upgrade(&self) -> bool {
        !self.is_clean() && self.operation.is_some_and(|one| one.upgrade)
    }

    /// Whether its engine and providers are those in use from now on. Those of an operation count
    /// only once it is applied, or has nothing to apply.
    pub fn settles_versions(&self) -> bool {
        self.operation.is_none_or(|operation| operation.upgrade && self.is_clean())
    }

    /// Notes in the record what the plan has shown about drift and about whose the resources are.
    pub fn note_in(&self, record: &mut Record) {
        record.provisional = self.is_provisional;
        if self.is_only_drift && !self.is_provisional && !self.has_mocks {
            record.settled = Some(self.plain.inputs.clone());
        }
        // New code is a change, although no input shows it.
        if self.is_of_own_code() && self.has_changes && self.has_other_modules {
            record.settled.take_if(|settled| *settled == self.fingerprint.inputs);
        }
        if self.matches_spec() && self.stack.spec.targets().is_empty() {
            record.inherited = false;
        }
    }

    /// Decides whether the plan's changes are offered for approval, only reported, or ignored. A plan that a
    /// rule denies, or that uses mock outputs, is never offered, so that nothing can approve it.
    pub fn finding(&self, record: &Record, verdicts: &[Ruling]) -> Finding {
        match account::finding(
            &self.stack.spec,
            account::has_settled_inputs(record, self.fingerprint),
        ) {
            _ if self.has_mocks => Finding::Reported,
            Finding::Offered if Ruling::denial(verdicts).is_some() => Finding::Reported,
            finding => finding,
        }
    }
}

/// A new plan's changes, beside the newest Run.
pub struct NewChanges<'a> {
    /// The new plan's id.
    pub id: &'a PlanId,
    /// The digest of the rules that judged it.
    pub rules: Option<&'a String>,
    /// What it comes to.
    pub finding: Finding,
    /// The newest Run.
    pub newest: Option<&'a Run>,
    /// Whether that Run waits with a saved plan that was made in other files.
    pub has_other_files: bool,
    /// Whether a sync asked for the new plan.
    pub is_of_sync: bool,
}

/// What becomes of the newest Run.
#[derive(Debug, PartialEq)]
pub enum RunFate {
    /// It stands for the new plan too.
    Stays,
    /// It stays with its own revision, and is planned again there before it is applied.
    StaysAtItsRevision,
    /// It ends if it waits, and the new plan gets a Run of its own.
    Replaced(Closing),
}

impl NewChanges<'_> {
    /// What becomes of the newest Run.
    pub fn run_fate(&self) -> RunFate {
        let phase = if self.finding == Finding::Offered { Phase::Waiting } else { Phase::Reported };
        let is_same = |run: &&Run| {
            let plan = &run.spec.plan;
            plan.id == *self.id && plan.rules.as_ref() == self.rules && run.phase() == phase
        };
        match self.newest.filter(is_same) {
            None => RunFate::Replaced(Closing::OtherChanges),
            Some(_) if !self.has_other_files => RunFate::Stays,
            // A Run names one revision, and applies that. A sync asks for the newest.
            Some(run) if self.is_of_sync && !run.is_decided() => {
                RunFate::Replaced(Closing::NewerRevision)
            }
            Some(_) => RunFate::StaysAtItsRevision,
        }
    }
}

/// Why the state that a plan has found can't be the Stack's, if it can't.
pub fn refusal_of_state(
    stack: &Subject,
    record: &Record,
    found: &KnownState,
    has_changes: bool,
) -> Option<Problem> {
    let breach = record
        .known
        .as_ref()
        .and_then(|known| continuity::breach(stack, known, found, has_changes));
    breach.or_else(|| takeover::missing_state(stack, record, found))
}

/// Whether that state has resources which the Stack did not make. `has_moved` says whether the
/// module's backend now points elsewhere.
pub fn is_inherited(record: &Record, found: &KnownState, has_moved: bool) -> bool {
    let is_another =
        has_moved && record.known.as_ref().is_some_and(|known| known.lineage != found.lineage);
    found.resources > 0 && (is_another || ownership::is_new(record))
}
