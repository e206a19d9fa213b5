//! What others have changed since the last apply.
//!
//! A refresh finds much that is of no interest, such as a counter. So, like the engines, this keeps
//! the attributes that a planned change refers to. It also keeps those that the plan changes back.

use std::collections::{BTreeMap, BTreeSet};

use furrow_api::ChangeAction;
use serde::Deserialize;

use super::{Change, Resource, SavedPlan};
use crate::Json;
use crate::diff::{Comparison, Entry, Value};
use crate::secrecy::{Address, Secrecy};

/// An attribute that a planned change refers to.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct RelevantAttribute {
    resource: String,
    attribute: Json,
}

impl SavedPlan {
    pub(super) fn outside(&self, secrecy: &Secrecy) -> Vec<Entry> {
        let masker = secrecy.masker();
        let planned = BTreeMap::from_iter(self.resources().map(|(one, _)| (&one.address, one)));
        let entry = |drifted: &Resource| {
            let plan = planned.get(&drifted.address).map(|resource| &resource.change);
            let relevant = self.relevant_attributes.iter();
            let relevant = relevant.filter(|one| one.resource == drifted.address);
            // `None` stands for the whole resource.
            let referred = BTreeSet::from_iter(relevant.map(|one| one.attribute.item(0).as_str()));
            let has_bearing = |name: &str| {
                referred.contains(&None)
                    || referred.contains(&Some(name))
                    || plan.is_some_and(|plan| changes(plan, name))
            };
            let (action, (before, after)) = (drifted.change.action()?, drifted.change.sides());
            // Both sides are from earlier code, so each is hidden as an old value is.
            let address = Address::parse(&drifted.address).to_string();
            let (before, after) = secrecy.old_values(&address, &before, &after);
            let (mut entry, comparison) =
                (Entry::new(&drifted.address, action, masker), Comparison::new(masker));
            if action == ChangeAction::Delete {
                entry.identity = comparison.identity(&before, &before);
                return (plan.is_some() || !referred.is_empty()).then_some(entry);
            }
            entry.identity = comparison.identity(&before, &after);
            let [before, after] = [before, after].map(|side| match side {
                Value::Map(mut fields) => {
                    fields.retain(|name, _| has_bearing(name));
                    Value::Map(fields)
                }
                other => other,
            });
            entry.fields = comparison.fields(&before, &after);
            entry.fields.retain(|field| !field.is_noise());
            (!entry.fields.is_empty()).then_some(entry)
        };
        self.resource_drift.iter().filter_map(entry).collect()
    }
}

/// Whether the plan sets the attribute to something else. One that the provider computes anew, as in a
/// replacement, is not changed back.
fn changes(plan: &Change, name: &str) -> bool {
    plan.before.field(name) != plan.after.field(name)
        && *plan.after_unknown.field(name) != Json::Bool(true)
}
