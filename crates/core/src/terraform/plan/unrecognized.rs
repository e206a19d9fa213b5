//! Finding what Furrow does not understand in a plan, as a later engine may write.
//!
//! The lists here are of what is shown, and of what is known to change nothing in an apply. Any
//! other key with a value, and any other action, is named in the diff, is part of the plan's id,
//! and keeps the plan from being applied without a person.

use std::collections::BTreeMap;

use furrow_api::ChangeAction;
use serde_json::value::RawValue;

use crate::diff::{Entry, label};
use crate::{Json, Masker};

const PLAN: [&str; 16] = [
    "action_invocations",
    "applyable",
    "checks",
    "complete",
    "configuration",
    "errored",
    "format_version",
    "output_changes",
    "planned_values",
    "prior_state",
    "relevant_attributes",
    "resource_changes",
    "resource_drift",
    "terraform_version",
    "timestamp",
    "variables",
];
const RESOURCE: [&str; 11] = [
    "action_reason",
    "address",
    "change",
    "deposed",
    "index",
    "mode",
    "module_address",
    "name",
    "previous_address",
    "provider_name",
    "type",
];
const CHANGE: [&str; 11] = [
    "actions",
    "after",
    "after_identity",
    "after_sensitive",
    "after_unknown",
    "before",
    "before_identity",
    "before_sensitive",
    "generated_config",
    "importing",
    "replace_paths",
];
const INVOCATION: [&str; 9] = [
    "address",
    "config_sensitive",
    "config_unknown",
    "config_values",
    "invoke_action_trigger",
    "lifecycle_action_trigger",
    "name",
    "provider_name",
    "type",
];
const ACTIONS: [&str; 11] = [
    "create",
    "create,delete",
    "create,forget",
    "delete",
    "delete,create",
    "forget",
    "forget,create",
    "no-op",
    "open",
    "read",
    "update",
];
/// How many addresses an entry names.
const NAMED: usize = 5;

/// One key, in all the places where it is. The type can't be printed.
pub(super) struct Unrecognized {
    /// Where it is in the engine's JSON, such as `resource_changes.change.actions`.
    pub path: String,
    /// All its values. Nothing tells which parts of them are secret, so they are never shown.
    pub content: String,
    /// What has it, with any words that are safe to show.
    places: Vec<String>,
}

type Object<'a> = BTreeMap<String, &'a RawValue>;

#[derive(Default)]
struct Findings(BTreeMap<String, Unrecognized>);

pub(super) fn find(json: &[u8]) -> serde_json::Result<Vec<Unrecognized>> {
    let (plan, mut found) = (serde_json::from_slice::<Object>(json)?, Findings::default());
    found.keys("", &plan, &PLAN, "");
    let version: String = read(&plan, "format_version")?;
    if !version.is_empty() && !version.starts_with("1.") {
        found.add("format_version", &version, &version);
    }
    for resource in read::<Vec<Object>>(&plan, "resource_changes")? {
        let address: String = read(&resource, "address")?;
        found.keys("resource_changes.", &resource, &RESOURCE, &address);
        found.change("resource_changes.change.", &read(&resource, "change")?, &address)?;
    }
    for (name, change) in read::<BTreeMap<String, Object>>(&plan, "output_changes")? {
        found.change("output_changes.", &change, &format!("output.{name}"))?;
    }
    for action in read::<Vec<Object>>(&plan, "action_invocations")? {
        let address: String = read(&action, "address")?;
        found.keys("action_invocations.", &action, &INVOCATION, &address);
    }
    Ok(found.0.into_values().collect())
}

fn read<'a, T: serde::Deserialize<'a> + Default>(
    object: &Object<'a>,
    key: &str,
) -> serde_json::Result<T> {
    object.get(key).map_or_else(|| Ok(T::default()), |raw| serde_json::from_str(raw.get()))
}

impl Findings {
    fn keys(&mut self, within: &str, object: &Object, known: &[&str], place: &str) {
        for (key, value) in object {
            let is_empty = ["null", "false", "[]", "{}", "\"\""].contains(&value.get());
            if !is_empty && !known.contains(&key.as_str()) {
                self.add(&format!("{within}{key}"), value.get(), place);
            }
        }
    }

    fn change(&mut self, within: &str, change: &Object, place: &str) -> serde_json::Result<()> {
        self.keys(within, change, &CHANGE, place);
        let actions = read::<Vec<String>>(change, "actions")?.join(",");
        if !ACTIONS.contains(&actions.as_str()) {
            self.add(&format!("{within}actions"), &actions, &format!("{place}: {actions}"));
        }
        Ok(())
    }

    fn add(&mut self, path: &str, content: &str, place: &str) {
        let empty =
            || Unrecognized { path: path.into(), content: String::new(), places: Vec::new() };
        let found = self.0.entry(path.into()).or_insert_with(empty);
        found.content += &format!("{place}={content}\n");
        found.places.extend((!place.is_empty()).then(|| place.into()));
    }
}

impl Unrecognized {
    pub fn for_rules(&self) -> Json {
        crate::diff::change_for_rules(
            &self.path,
            "",
            ChangeAction::Unrecognized,
            Default::default(),
        )
    }

    pub fn entry(&self, masker: &Masker) -> Entry {
        let mut notes =
            Vec::from_iter(self.places.iter().take(NAMED).map(|one| label(one, masker)));
        if self.places.len() > NAMED {
            notes.push(format!("and {} more", self.places.len() - NAMED));
        }
        notes.push("Furrow can't show this part of the plan. Read furrow diff --engine".into());
        Entry { notes, ..Entry::new(&self.path, ChangeAction::Unrecognized, masker) }
    }
}
