//! Which Stacks a command takes, in what order, and what makes one wait.

use std::collections::BTreeMap;

use anyhow::Result;
use furrow_api::{StackKey, Subject};
use furrow_core::diff::Diff;
use furrow_core::forecast::Expected;
use furrow_core::reconcile::dependencies::{self, Upstream};
use furrow_core::reconcile::preview::Outcome;

use super::results::Done;
use crate::local::{Entry, Purpose};

/// Whether `earlier` is promoted before `later`.
fn precedes(earlier: &Entry, later: &Entry) -> bool {
    let members = earlier.member.as_ref().zip(later.member.as_ref());
    members.is_some_and(|(earlier, later)| earlier.set == later.set && earlier.stage < later.stage)
}

/// For each subject, the places of those that it depends on.
fn needs(subjects: &[Entry]) -> Vec<Vec<usize>> {
    let places: BTreeMap<StackKey, usize> =
        subjects.iter().map(|one| one.stack.key()).zip(0..).collect();
    let of = |one: &Entry| {
        one.stack.dependencies().iter().filter_map(|key| places.get(key).copied()).collect()
    };
    subjects.iter().map(of).collect()
}

/// The others that the subject is not known to depend on.
pub fn unordered(subject: &Entry, all: &[Entry]) -> Vec<StackKey> {
    let known = subject.stack.dependencies();
    all.iter().map(|one| one.stack.key()).filter(|key| !known.contains(key)).collect()
}

/// Marks, too, all that depends on what is marked.
pub fn add_dependants(subjects: &[Entry], marked: &mut [bool]) {
    let needs = needs(subjects);
    while let Some(next) =
        (0..marked.len()).find(|&one| !marked[one] && needs[one].iter().any(|&need| marked[need]))
    {
        marked[next] = true;
    }
}

/// Returns the indexes of the chosen subjects and of all their dependencies, in the order to run them. Each comes
/// after its dependencies and after the earlier stages of its set. Otherwise the files' order is kept.
pub fn sequence(subjects: &[Entry], chosen: &[bool]) -> Result<Vec<usize>> {
    let (needs, mut open) = (needs(subjects), vec![false; subjects.len()]);
    let mut unseen = Vec::from_iter((0..subjects.len()).filter(|&one| chosen[one]));
    while let Some(one) = unseen.pop() {
        if !std::mem::replace(&mut open[one], true) {
            unseen.extend(&needs[one]);
        }
    }
    let (mut left, mut order) =
        (Vec::from_iter((0..subjects.len()).filter(|&one| open[one])), Vec::new());
    while !left.is_empty() {
        let is_free = |&one: &usize| {
            !needs[one].iter().any(|&need| open[need])
                && !left.iter().any(|&other| precedes(&subjects[other], &subjects[one]))
        };
        let Some(next) = left.iter().position(is_free) else {
            return Err(deadlock(subjects, &left));
        };
        open[left[next]] = false;
        order.push(left.remove(next));
    }
    Ok(order)
}

fn deadlock(subjects: &[Entry], left: &[usize]) -> anyhow::Error {
    let left = Vec::from_iter(left.iter().map(|&one| &subjects[one]));
    let all: Upstream = left.iter().map(|one| (one.stack.key(), Some(one.stack.clone()))).collect();
    match left.iter().find_map(|one| dependencies::cycle(&one.stack, &all)) {
        Some(cycle) => cycle.into(),
        None => {
            let names = Vec::from_iter(left.iter().map(|one| one.name())).join(", ");
            anyhow::anyhow!("the promotion order conflicts with the dependencies of: {names}")
        }
    }
}

/// An output of `other` that the Stack reads, and that the diff changes or may change.
fn changing_input<'a>(stack: &'a Subject, other: &'a StackKey, diff: &'a Diff) -> Option<&'a str> {
    if stack.unit_dependencies().any(|unit| unit == *other) {
        return diff.outputs().next();
    }
    stack
        .outputs_read_of(other)
        .find(|name| diff.omitted > 0 || diff.outputs().any(|changed| changed == *name))
}

/// Why the subject is not planned, after what has become of those before it.
pub fn hold(subject: &Entry, before: &[Done], purpose: Purpose) -> Option<String> {
    let (stack, namespace) = (&subject.stack, subject.stack.key().namespace);
    let (needs, applies) = (stack.dependencies(), purpose == Purpose::Apply);
    before.iter().find_map(|done| {
        let key = done.subject.stack.key();
        let comes_first = needs.contains(&key) || (applies && precedes(done.subject, subject));
        if !comes_first {
            return None;
        }
        let is_named = stack.spec.depends_on().iter().any(|to| to.key(&namespace) == key);
        let why = match done.outcome {
            Outcome::Applied | Outcome::Unchanged | Outcome::Excluded => return None,
            Outcome::Failed => "which failed".into(),
            Outcome::Waiting | Outcome::Forecast | Outcome::Pending => "which waits too".into(),
            Outcome::Planned if applies || is_named => "whose changes are not applied".into(),
            Outcome::Planned => {
                let output = changing_input(stack, &key, &done.plan.as_ref()?.1)?;
                format!("whose output {output:?} changes")
            }
        };
        Some(format!("Waiting for {}, {why}", done.subject.name()))
    })
}

/// The outputs with which a subject that waits is forecast. `None` if it can't be, or would be planned as it is now.
pub fn expected(subject: &Entry, before: &[Done]) -> Option<Expected> {
    let needs = subject.stack.dependencies();
    let above = BTreeMap::from_iter(
        before
            .iter()
            .map(|done| (done.subject.stack.key(), done))
            .filter(|(key, _)| needs.contains(key)),
    );
    let is_known = |done: &&Done| {
        done.forecast.is_some()
            || !matches!(done.outcome, Outcome::Failed | Outcome::Waiting | Outcome::Pending)
    };
    let expected = Expected::of(&subject.stack, |key| Some(&above.get(key)?.planned_outputs));
    (above.values().all(is_known)
        && (!expected.is_empty() || above.values().any(|done| done.forecast.is_some())))
    .then_some(expected)
}
