//! From an [`Observation`] to a [`Decision`]. Nothing here reads a clock, a store or an API.
//!
//! It first finds whatever may hold the Stack back: other Stacks, Policies, a state that needs
//! recovery, a plan that needs a person. [`step::choose`] then weighs those against the work at hand.

use furrow_api::{Check, Finding, KnownState, Phase, Reason, Record, Run, Subject, names};
use jiff::Timestamp;
use kube::ResourceExt;

use super::closing::Closing;
use super::gate::RETRY;
use super::observation::{Observation, StoredState, Unresolved};
use super::ordering::{self, Neighbourhood};
use super::ownership::{self, Caution, Incomplete};
use super::policy::ClosedWindow;
use super::pull_lock::Standing;
use super::step::{self, Facts, Step, leaves_at_once};
use super::step_result::{Situation, StepResult};
use super::{account, continuity, operation};
use crate::recovery::incident::Recovery;

/// What a reconcile is to do and to write.
pub struct Decision {
    /// The next step.
    pub step: Step,
    /// What the status is to say, and when to reconcile again.
    pub result: StepResult,
    /// The record from now on. If its operation has changed, the inputs must be read again, and the
    /// decision taken anew.
    pub record: Record,
    /// A problem that takes the place of the inputs, such as a cycle of dependencies.
    pub input_problem: Option<Unresolved>,
    /// Whether a sync that has been asked for now counts as handled.
    pub drops_sync: bool,
}

/// Whether a decision would read the inputs, so that the source must be fetched.
pub fn needs_inputs(
    stack: &Subject,
    record: &Record,
    active: Option<&Run>,
    now: Timestamp,
) -> bool {
    !is_applying(active) && !stack.is_suspended(now) && !leaves_at_once(stack, record)
}

/// Whether a decision would read the Policies. They matter only to changes that are at hand.
pub fn needs_policies(record: &Record, active: Option<&Run>) -> bool {
    !is_applying(active) && (active.is_some() || record.check.as_ref().is_some_and(is_judged))
}

fn is_applying(active: Option<&Run>) -> bool {
    active.is_some_and(|run| run.phase() == Phase::Applying)
}

fn is_judged(check: &Check) -> bool {
    matches!(check.finding, Finding::Offered | Finding::Reported)
}

/// Decides what the Stack does next.
pub fn decide(seen: &Observation) -> Decision {
    let Observation { stack, active, surroundings, now, .. } = *seen;
    let mut record = seen.record.clone();

    let turn = ordering::take_turn(&neighbourhood(seen), &mut record);
    let input_problem = turn.input_problem.map(Unresolved::Failed);
    let inputs = input_problem.as_ref().map_or(seen.inputs, Err);

    let cancel = stack.cancel_request().is_some();
    // Cancelling an operation also marks its sync request as handled, or the next reconcile would start it
    // again.
    let drops_sync = cancel && record.operation.is_some();
    if cancel {
        account::cancelled(&mut record);
    }

    let closed_window = closed_window(seen);
    let has_new_rules = check_rules(seen, &mut record);
    let recovery = recovery(&Observation { inputs, ..*seen });
    record.closed_window = closed_window.as_ref().map(|window| window.problem.message.clone());
    record.approvals = tally(seen);
    let lacking = record.approvals.clone().filter(|tally| !tally.is_met());
    let caution = lacking.map(Caution::Approvals).or_else(|| caution(seen));
    let has_lost_source = surroundings.lacks_plan_files
        && active.zip(inputs.ok()).is_some_and(|(run, inputs)| {
            run.phase() == Phase::Waiting && run.spec.plan.inputs == inputs.fingerprint.inputs
        });
    let step = if has_lost_source {
        Step::Close(Closing::SourceNotKept)
    } else if has_new_rules {
        Step::Close(Closing::RulesChanged)
    } else {
        step::choose(&Facts {
            stack,
            record: &record,
            active,
            fingerprint: inputs.map(|inputs| inputs.fingerprint),
            state_is_empty: is_state_empty(seen),
            recovery: recovery.as_ref(),
            blocker: turn.blocker.as_ref(),
            caution: caution.as_ref(),
            closed_window: closed_window.as_ref(),
            pending_move: surroundings.pending_move.as_ref(),
            merged: surroundings.is_merged,
            commented: surroundings.is_approved_by_comment,
            sync: stack.sync_request().is_some() && !drops_sync,
            cancel,
            now,
        })
    };

    match (&step, inputs) {
        (Step::Rest(_), _) if !cancel => operation::rotate_if_due(&mut record, stack, now),
        (Step::Apply(_), Ok(inputs)) => operation::note_left_out(&mut record, inputs.plain),
        _ => {}
    }
    let situation = Situation {
        stack,
        record: &record,
        active,
        newest: seen.newest,
        fingerprint: inputs.ok().map(|inputs| inputs.fingerprint),
        blocker: turn.blocker.as_ref(),
        caution: caution.as_ref(),
        now,
    };
    let result = StepResult::new(&step, &situation);
    Decision { step, result, record, input_problem, drops_sync }
}

fn neighbourhood<'a>(seen: &Observation<'a>) -> Neighbourhood<'a> {
    Neighbourhood {
        stack: seen.stack,
        upstream: seen.upstream,
        dependants: &seen.surroundings.dependants,
        ahead_of: seen.active.map_or(&[], Run::ahead_of),
        inputs: seen.inputs.map(|inputs| (inputs.revision, inputs.plain)),
        is_applying: is_applying(seen.active),
        is_out_of_turn: seen
            .inputs
            .is_ok_and(|inputs| inputs.is_rolled_back || inputs.action.is_transfer()),
        has_incident: seen.incident.is_some(),
        now: seen.now,
    }
}

/// Discards the last plan's result if the rules have changed, and says whether the waiting Run was judged
/// by older rules.
fn check_rules(seen: &Observation, record: &mut Record) -> bool {
    let Some(Ok(governance)) = &seen.surroundings.governance else { return false };
    let rules = governance.rule_set(seen.stack).digest();
    record.check.take_if(|check| is_judged(check) && check.rules != rules);
    seen.active.is_some_and(|run| run.spec.plan.rules != rules)
}

/// Why the waiting Run may not be applied now.
fn closed_window(seen: &Observation) -> Option<ClosedWindow> {
    match seen.surroundings.governance.as_ref()? {
        Ok(governance) => governance.closed_window(seen.active?, seen.now),
        // Policies that can't be read stop an apply, and not a rejection or a deletion.
        Err(problem) => {
            let until = seen.now.checked_add(RETRY).unwrap_or(seen.now);
            Some(ClosedWindow { problem: problem.clone(), until })
        }
    }
}

/// Who has approved the waiting Run, if a Policy demands approvals.
fn tally(seen: &Observation) -> Option<furrow_api::ApprovalTally> {
    let run = seen.active.filter(|run| run.phase() == Phase::Waiting)?;
    let governance = seen.surroundings.governance.as_ref()?.as_ref().ok()?;
    governance.tally(run, &seen.surroundings.merge_authors)
}

/// Why the waiting Run needs a person, whatever the approval mode.
fn caution(seen: &Observation) -> Option<Caution> {
    let run = seen.active.filter(|run| run.phase() == Phase::Waiting)?;
    let renamed = || seen.surroundings.earlier_name.clone().map(Caution::Renamed);
    let plan = &run.spec.plan;
    let creates = plan.summary.create + plan.summary.replace > 0;
    // A restored state may also have what another Stack has taken since.
    let is_at_stake = |why: &Incomplete| {
        creates || (matches!(why, Incomplete::Restored(_)) && plan.summary.is_deleting())
    };
    let of_pull = seen.surroundings.pull_lock.as_ref().and_then(|lock| match lock.standing {
        Standing::Closed => Some(Caution::WayBack(lock.pull)),
        // Drift from the commit that has been applied is repaired as usual, although that commit is not merged.
        _ => (!plan.drift).then_some(Caution::Unmerged(lock.pull)),
    });
    of_pull
        .or_else(|| ownership::caution(seen.stack, seen.record, plan))
        .or_else(renamed)
        .or(plan.looks_moved.then_some(Caution::LooksMoved))
        .or(seen.surroundings.incomplete.filter(is_at_stake).map(Caution::Incomplete))
}

/// Whether Furrow holds the state, it has nothing in it, and none is known of elsewhere.
fn is_state_empty(seen: &Observation) -> bool {
    let may_be_elsewhere = match &seen.record.known {
        Some(known) => known.backend.is_some() && known.resources > 0,
        // The Stack claims an existing state by annotation, and only a plan can show where that state is.
        None => seen.stack.annotations().contains_key(names::OWNS_STATE),
    };
    let state = &seen.surroundings.state;
    !may_be_elsewhere
        && matches!(state, StoredState::Missing | StoredState::Held { is_empty: true, .. })
}

/// What must be settled before a plan. What only a plan can show is judged after it.
fn recovery(seen: &Observation) -> Option<Recovery> {
    let stack = seen.stack;
    if let Some(incident) = seen.incident {
        let fingerprint = seen.inputs.ok().map(|inputs| inputs.fingerprint);
        return Some(incident.recovery(stack, fingerprint, seen.now));
    }
    if seen.inputs.is_ok_and(|inputs| inputs.action == furrow_api::Action::Migrate) {
        return None;
    }
    let known = seen.record.known.as_ref()?;
    let engine = stack.spec.as_stack()?.engine.name;
    let found = match &seen.surroundings.state {
        StoredState::Held { found, .. } => found.clone(),
        StoredState::Missing => Some(KnownState { engine, ..KnownState::default() }),
        StoredState::Elsewhere => None,
    };
    let breach = match found {
        Some(found) if known.backend.is_none() => continuity::breach(stack, known, &found, false),
        _ => continuity::other_engine(stack, known, &KnownState { engine, ..known.clone() }),
    }?;
    Some(match seen.inputs {
        // A conflict in the store, or a move that is under way, is the cause of the breach, and says more.
        Err(Unresolved::Failed(conflict))
            if matches!(conflict.reason, Reason::StateConflict | Reason::AwaitingMove) =>
        {
            Recovery::Hold(conflict.clone(), None)
        }
        _ => Recovery::Hold(breach, None),
    })
}
