//! Telling the changes that come back in every plan from those that an apply would settle.
//!
//! The plan after an apply should be empty. A change that is left in it never settles if its new
//! value is known only at apply time, as that of `timestamp()` is; if the apply has just asked for
//! the same, and nobody has changed it since; or if its value differs between two plans in a row.
//! Any other gets one more apply, since some providers settle only on the second. Changes that never
//! settle are remembered by their marks, and a later plan that has only those counts as empty.

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::{ChangeAction, Reason};
use serde::{Deserialize, Serialize};

use crate::diff::{Diff, Entry, Field, Shown};
use crate::{Hasher, Problem};

/// Some providers settle only on a second apply. One that needs a third never will.
pub(crate) const APPLIES_TO_CONVERGE: i32 = 2;

/// Short digests of changes. They are made from a masked diff, and so hold no secret.
pub type Marks = BTreeSet<String>;

/// What a plan's changes are compared with.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Precedent {
    /// The marks of the changes that are known never to settle.
    pub unsettled: Marks,
    /// How many times these inputs have been applied without an empty plan following.
    pub applies: i32,
    /// The [`requests`] of the last of those applies.
    pub requested: Marks,
}

/// Whether a plan's changes are worth applying, or would only come back in the next plan.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// It has something to apply.
    Changes,
    /// It has only the changes with these marks, which never settle.
    Unsettled(Marks),
    /// Only a second plan can tell.
    PlanAgain,
}

/// One changed field, or a whole resource that is made or deleted.
struct Item<'a> {
    entry: &'a Entry,
    field: Option<&'a Field>,
}

fn items(diff: &Diff) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    for entry in diff.changes.iter().filter(|entry| entry.action != ChangeAction::Read) {
        // A replacement computes many attributes anew, and they are not why it happens.
        let matters = |field: &&Field| match entry.action {
            ChangeAction::Update => true,
            ChangeAction::Replace => {
                field.forces_replacement || !matches!(field.after, None | Some(Shown::Unknown))
            }
            _ => false,
        };
        let first = items.len();
        items.extend(
            entry.fields.iter().filter(matters).map(|field| Item { entry, field: Some(field) }),
        );
        if items.len() == first {
            items.push(Item { entry, field: None });
        }
    }
    items
}

impl Item<'_> {
    fn mark(&self, kind: &str, values: &[Option<&Shown>]) -> String {
        let mut hasher = Hasher::default();
        hasher
            .part(kind)
            .part(&self.entry.address)
            .part(self.field.map_or("", |field| &field.path));
        format!("{:.16}", hasher.part(format!("{values:?}")).digest().as_str())
    }

    fn before(&self) -> Option<&Shown> {
        self.field?.before.as_ref()
    }

    fn after(&self) -> Option<&Shown> {
        self.field?.after.as_ref()
    }

    /// The old value is part of it, so a change by hand of the same field is still drift.
    fn exactly(&self) -> String {
        self.mark(&self.entry.action.verb(), &[self.before(), self.after()])
    }

    fn with_any_new_value(&self) -> String {
        self.mark(&self.entry.action.verb(), &[self.before()])
    }

    fn with_any_values(&self) -> String {
        self.mark(&self.entry.action.verb(), &[])
    }

    fn request(&self) -> String {
        let is_made = matches!(self.entry.action, ChangeAction::Create | ChangeAction::Replace);
        let kind = if is_made { "make".into() } else { self.entry.action.verb() };
        self.mark(&kind, &[self.after()])
    }

    /// Whether the refresh has found it other than the last apply left it.
    fn is_changed_outside(&self, diff: &Diff) -> bool {
        let mut outside = diff.outside.iter().filter(|entry| entry.address == self.entry.address);
        outside.any(|entry| {
            self.field.is_none_or(|own| entry.fields.iter().any(|field| field.path == own.path))
        })
    }

    /// An action runs because its resource changes, and is no change of its own.
    fn has_known_result(&self) -> bool {
        self.after() != Some(&Shown::Unknown) && self.entry.action != ChangeAction::Invoke
    }
}

/// The marks of what an apply of this diff asks of the providers.
pub fn requests(diff: &Diff) -> Marks {
    let each = diff.changes.iter().flat_map(|entry| {
        let fields = entry.fields.iter().map(Some).chain([None]);
        fields.map(move |field| Item { entry, field }.request())
    });
    each.collect()
}

impl Precedent {
    /// Judges a plan's diff. `earlier` is that of the plan just before it, if that was asked for.
    pub fn judge(&self, diff: &Diff, earlier: Option<&Diff>) -> Verdict {
        let left = items(diff);
        if self.applies == 0 {
            let is_known = |item: &Item| {
                self.unsettled.contains(&item.exactly())
                    || self.unsettled.contains(&item.with_any_new_value())
            };
            return match !self.unsettled.is_empty() && left.iter().all(is_known) {
                true => Verdict::Unsettled(self.unsettled.clone()),
                false => Verdict::Changes,
            };
        }
        let is_new =
            |item: &Item| item.has_known_result() && !self.requested.contains(&item.request());
        if earlier.is_none() && left.iter().any(|item| is_new(item) && item.field.is_some()) {
            return Verdict::PlanAgain;
        }
        let steady =
            earlier.map(|earlier| Marks::from_iter(items(earlier).iter().map(Item::exactly)));
        let varies = |item: &Item| {
            item.field.is_some()
                && steady.as_ref().is_some_and(|steady| !steady.contains(&item.exactly()))
        };
        let may_settle = |item: &Item| {
            (is_new(item) || (item.has_known_result() && item.is_changed_outside(diff)))
                && !varies(item)
                && !self.unsettled.contains(&item.with_any_values())
        };
        if self.applies < APPLIES_TO_CONVERGE && left.iter().any(may_settle) {
            return Verdict::Changes;
        }
        let marks = |item: &Item| {
            let own = if varies(item) { item.with_any_new_value() } else { item.exactly() };
            [own, item.with_any_values()]
        };
        Verdict::Unsettled(left.iter().flat_map(marks).collect())
    }
}

/// Whether a plan has drift, and beside it only changes that never settle. `unrefreshed` is the same
/// plan a second later with `-refresh=false`, which has no drift.
pub fn is_drift_beside_unsettled(refreshed: &Diff, unrefreshed: &Diff) -> bool {
    let (all, own) = (items(refreshed), items(unrefreshed));
    let (exact, loose) = (
        Marks::from_iter(all.iter().map(Item::exactly)),
        Marks::from_iter(all.iter().map(Item::with_any_new_value)),
    );
    let varies = |item: &Item| {
        !exact.contains(&item.exactly()) && loose.contains(&item.with_any_new_value())
    };
    let places = Marks::from_iter(own.iter().map(Item::with_any_values));
    own.iter().all(|item| item.field.is_some() && (!item.has_known_result() || varies(item)))
        && all.iter().any(|item| !places.contains(&item.with_any_values()))
}

/// The warning that names the changes in a diff that never settle.
pub fn warning(diff: &Diff) -> String {
    const MOST: usize = 5;
    let mut changes = BTreeMap::<&str, Vec<String>>::new();
    for Item { entry, field } in items(diff) {
        let what = field.map_or(entry.action.verb(), Field::name);
        changes.entry(&entry.address).or_default().push(what);
    }
    let name = |(address, fields): (&&str, &Vec<String>)| {
        format!("{address} ({})", fields[..fields.len().min(MOST)].join(", "))
    };
    let mut named = Vec::from_iter(changes.iter().map(name));
    // An output that never settles mostly follows from a resource.
    named.sort_by_key(|name| name.starts_with("output."));
    if named.len() > MOST {
        let more = named.split_off(MOST).len();
        named.push(format!("and {more} more"));
    }
    let words = "These changes never settle: they are in every plan, and are applied only along with another change";
    Problem::new(Reason::NoDrift, format!("{words}: {}", named.join(", "))).message
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Masker, Secrets};

    /// A diff of one resource, whose field `f` goes from one value to another; `?` is unknown.
    fn diff(action: ChangeAction, before: &str, after: &str) -> Diff {
        let shown = |text: &str| match text {
            "" => None,
            "?" => Some(Shown::Unknown),
            text => Some(Shown::String(text.into())),
        };
        let mut entry = Entry::new("t.a", action, &Masker::new(&Secrets::default()));
        let forces_replacement = action == ChangeAction::Replace;
        entry.fields.push(Field {
            path: "f".into(),
            before: shown(before),
            after: shown(after),
            forces_replacement,
            ..Field::default()
        });
        Diff { changes: vec![entry], ..Diff::default() }
    }

    fn after_applying(applied: &Diff, applies: i32) -> Precedent {
        Precedent { applies, requested: requests(applied), ..Precedent::default() }
    }

    fn later(verdict: Verdict) -> Precedent {
        let Verdict::Unsettled(unsettled) = verdict else { panic!("{verdict:?}") };
        Precedent { unsettled, ..Precedent::default() }
    }

    #[test]
    fn what_is_unknown_or_was_just_asked_for_gets_no_second_apply() {
        use ChangeAction::{Create, Replace, Update};
        for (applied, left) in [
            (diff(Create, "", "?"), diff(Replace, "1", "?")),
            (diff(Create, "", "a"), diff(Replace, "A", "a")),
            (diff(Create, "", "a"), diff(Create, "", "a")),
            (diff(Update, "b", "a"), diff(Update, "A", "a")),
        ] {
            let later = later(after_applying(&applied, 1).judge(&left, None));
            assert!(matches!(later.judge(&left, None), Verdict::Unsettled(_)));
            assert_eq!(later.judge(&diff(Update, "by hand", "a"), None), Verdict::Changes);
        }
    }

    #[test]
    fn an_edit_that_comes_just_after_the_apply_is_undone() {
        let applied = diff(ChangeAction::Update, "b", "a");
        let outside = diff(ChangeAction::Update, "a", "by hand").changes;
        let left = Diff { outside, ..diff(ChangeAction::Update, "by hand", "a") };
        assert_eq!(after_applying(&applied, 1).judge(&left, None), Verdict::Changes);
        assert!(matches!(after_applying(&applied, 2).judge(&left, None), Verdict::Unsettled(_)));
    }

    #[test]
    fn a_steady_new_value_gets_one_more_apply_and_a_varying_one_none() {
        let (applied, left) =
            (diff(ChangeAction::Create, "", "1"), |after| diff(ChangeAction::Update, "1", after));
        let first = after_applying(&applied, 1);
        assert_eq!(first.judge(&left("2"), None), Verdict::PlanAgain);
        assert_eq!(first.judge(&left("2"), Some(&left("2"))), Verdict::Changes);
        let varying = later(first.judge(&left("3"), Some(&left("2"))));
        assert!(matches!(varying.judge(&left("4"), None), Verdict::Unsettled(_)));
        let steady = later(after_applying(&applied, 2).judge(&left("2"), Some(&left("2"))));
        assert_eq!(steady.judge(&left("4"), None), Verdict::Changes);
    }
}
