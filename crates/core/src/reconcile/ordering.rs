//! Which other Stacks a Stack waits for, and what its record tells those that wait for it.

use std::time::Duration;

use furrow_api::{Dependency, Reason, Record, Subject};
use jiff::Timestamp;

use super::dependencies::{self, Upstream};
use super::{account, promotion};
use crate::reconcile::observation::Unresolved;
use crate::{Fingerprint, Problem};

/// How long a Stack waits for a dependency that is at work, before it is planned all the same.
const PATIENCE: Duration = Duration::from_secs(25);

/// What has been read of a Stack and of those around it.
#[derive(Clone, Copy)]
pub struct Neighbourhood<'a> {
    /// The Stack.
    pub stack: &'a Subject,
    /// The Stacks that it depends on, directly or not.
    pub upstream: &'a Upstream,
    /// Those that depend on it. They matter only if it is being deleted.
    pub dependants: &'a [Subject],
    /// The dependencies that a person has let its Run go ahead of.
    pub ahead_of: &'a [Dependency],
    /// The revision of its source and the fingerprint of its spec's own inputs, or why those can't be had.
    pub inputs: Result<(&'a str, &'a Fingerprint), &'a Unresolved>,
    /// Whether it has an apply under way.
    pub is_applying: bool,
    /// Whether its plan is a rollback, a move or a migration. Those wait only for a dependency that is
    /// applying, since the others may in turn be waiting for them.
    pub is_out_of_turn: bool,
    /// Whether an apply has left something to settle.
    pub has_incident: bool,
    /// The time.
    pub now: Timestamp,
}

/// What the other Stacks mean for this one.
#[derive(Default)]
pub struct Turn {
    /// Why a change, or a deletion, may not go ahead yet.
    pub blocker: Option<Problem>,
    /// A problem that takes the place of the inputs: a cycle, or a lagging dependency that explains
    /// why an output is missing.
    pub input_problem: Option<Problem>,
}

/// Says whether it is the Stack's turn, and brings the record's `awaits`, `wants`, `caught_up`,
/// `roll_call` and `uses` up to date.
pub fn take_turn(around: &Neighbourhood, record: &mut Record) -> Turn {
    let Neighbourhood { stack, upstream, inputs, now, .. } = *around;
    // An apply that is only followed has no inputs, and keeps its place among those under way.
    let wanted =
        if around.is_applying { None } else { record.wants.take().zip(record.wanted_at.take()) };
    record.caught_up = None;
    record.roll_call = promotion::roll_call(stack);
    record.awaits.clear();
    if stack.is_deleting() {
        record.provisional = false;
        let blocker = dependencies::deletion_gate(stack, upstream, around.dependants);
        return Turn { blocker, input_problem: None };
    }
    let mut turn = Turn { blocker: await_dependencies(around, record), input_problem: None };
    if record.provisional && turn.blocker.is_none() && inputs.is_ok() {
        record.check = None;
        record.failure.take_if(|failure| !failure.is_by_a_person());
    }
    let mut uses = stack.supports();
    match (dependencies::cycle(stack, upstream), inputs, &turn.blocker) {
        (Some(cycle), ..) => turn.input_problem = Some(cycle),
        (_, Err(Unresolved::Failed(problem)), Some(lag))
            if problem.reason == Reason::InputNotFound =>
        {
            turn.input_problem = Some(lag.clone())
        }
        (_, Ok((_, fingerprint)), None) if account::has_settled_inputs(record, fingerprint) => {
            record.caught_up = (!around.has_incident).then(|| stack.generation());
            uses = stack.dependencies();
        }
        (_, Ok((_, Fingerprint { inputs, .. })), None) => {
            let since = wanted.filter(|(before, _)| before == inputs).map_or(now, |(_, at)| at);
            record.wants = Some(inputs.clone());
            record.wanted_at = Some(since);
            if !around.is_out_of_turn {
                turn.blocker = promotion::gate(stack, inputs);
            }
        }
        _ => return turn,
    }
    record.uses = uses.iter().map(|to| Dependency::to(to, &stack.key().namespace)).collect();
    turn
}

/// The first dependency that lags. Notes those that the Stack is to be planned ahead of.
fn await_dependencies(around: &Neighbourhood, record: &mut Record) -> Option<Problem> {
    let revision = match around.inputs {
        Ok((revision, _)) if dependencies::follows_its_source(record) => Some(revision),
        _ => None,
    };
    let mut lags = dependencies::lags(around.stack, revision, around.upstream);
    lags.retain(|lag| {
        lag.is_applying || !(around.is_out_of_turn || around.ahead_of.contains(&lag.dependency))
    });
    // A dependency that is at work is mostly done in a moment, and a plan made meanwhile would be wasted.
    let has_waited = around.stack.ready().is_some_and(|ready| {
        Reason::AwaitingDependency.is(&ready.reason)
            && ready.last_transition_time.0 + PATIENCE <= around.now
    });
    if has_waited || lags.iter().all(|lag| lag.has_stopped) {
        record.awaits = lags.iter().map(|lag| lag.dependency.clone()).collect();
    }
    lags.into_iter().next().map(|lag| lag.problem)
}
