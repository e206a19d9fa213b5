//! Working out which of a plan's changes an apply made before it failed.

use std::collections::BTreeMap;

use furrow_api::{ApplyProgress, ChangeAction};
use serde::{Deserialize, Serialize};

use crate::Masker;
use crate::diff::{Diff, Entry, label};

/// What a runner says of one step of an apply. The address may hold a secret, so the type can't be printed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Report {
    /// The address of the resource, the action or the object.
    pub address: String,
    /// Whether the step deletes. A replacement is two steps, and a deposed object shares its resource's address.
    pub deletes: bool,
    /// Whether it has succeeded, and not only started.
    pub is_done: bool,
}

/// The steps that an apply has started and finished, by their address and whether they delete.
#[derive(Default)]
pub struct Steps(BTreeMap<(String, bool), Counts>);

#[derive(Clone, Copy, Default)]
struct Counts {
    started: usize,
    done: usize,
}

impl Steps {
    /// Takes in a report.
    pub fn add(&mut self, Report { address, deletes, is_done }: Report) {
        let counts = self.0.entry((address, deletes)).or_default();
        *if is_done { &mut counts.done } else { &mut counts.started } += 1;
    }

    /// How far each change of the diff came. With `gaps`, more may have happened than was reported.
    pub fn progress(&self, diff: &Diff, masker: &Masker, gaps: bool) -> ApplyProgress {
        let masked = |((address, deletes), counts): (&(String, bool), &Counts)| {
            ((label(address, masker), *deletes), *counts)
        };
        let mut left = BTreeMap::from_iter(self.0.iter().map(masked));
        // The runner knew the code, and left a name in the clear that only happens to equal a secret.
        left.extend(self.0.clone());
        let mut progress = ApplyProgress::default();
        for (place, entry) in (0..).zip(&diff.changes) {
            let (steps, mut reached) = (steps_of(entry), Counts::default());
            for deletes in steps {
                let counts = left.entry((entry.address.clone(), *deletes)).or_default();
                reached.started += counts.started.min(1);
                reached.done += counts.done.min(1);
                counts.started = counts.started.saturating_sub(1);
                counts.done = counts.done.saturating_sub(1);
            }
            match reached {
                _ if steps.is_empty() => {}
                Counts { done, .. } if done == steps.len() => progress.done.push(place),
                Counts { started: 0, done: 0 } if gaps => {}
                Counts { started: 0, done: 0 } => progress.not_done.push(place),
                _ => progress.unfinished.push(place),
            }
        }
        progress
    }
}

/// For each step of the change, whether it deletes. No step is reported of what only changes the
/// state, nor of a hook.
fn steps_of(entry: &Entry) -> &'static [bool] {
    match entry.action {
        _ if entry.address.starts_with("output.") || entry.address.starts_with("release/") => &[],
        // A name that a chart draws anew each time ends in `*`.
        _ if entry.hook || entry.address.ends_with('*') => &[],
        ChangeAction::Create | ChangeAction::Update | ChangeAction::Read | ChangeAction::Invoke => {
            &[false]
        }
        ChangeAction::Delete => &[true],
        ChangeAction::Replace => &[true, false],
        _ => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Secrets;

    #[test]
    fn a_replacement_is_done_only_after_both_of_its_steps() {
        let masker = Masker::new(&Secrets::default());
        let planned = [
            ("a.made", ChangeAction::Create),
            ("a.half", ChangeAction::Replace),
            ("a.later", ChangeAction::Update),
            ("a.moved", ChangeAction::Move),
        ];
        let changes = planned.map(|(address, action)| Entry::new(address, action, &masker)).into();
        let (diff, mut steps) = (Diff { changes, ..Diff::default() }, Steps::default());
        for (address, deletes) in [("a.made", false), ("a.half", true)] {
            for is_done in [false, true] {
                steps.add(Report { address: address.into(), deletes, is_done });
            }
        }
        let expected = ApplyProgress { done: vec![0], unfinished: vec![1], not_done: vec![2] };
        assert_eq!(steps.progress(&diff, &masker, false), expected);
        assert_eq!(steps.progress(&diff, &masker, true).not_done, [0; 0]);
    }
}
