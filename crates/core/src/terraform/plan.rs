//! Reading what `show -json` says of a saved plan.

mod actions;
mod builtin;
mod configuration;
mod creations;
mod engine_text;
mod entries;
mod outside;
mod planned_changes;
mod unrecognized;
mod values;

use std::collections::BTreeMap;

use furrow_api::{ChangeAction, Summary};
use serde::Deserialize;

use self::actions::Invocation;
use self::configuration::Configuration;
use self::outside::RelevantAttribute;
use self::unrecognized::Unrecognized;
use self::values::PriorState;
use crate::diff::Value;
use crate::{Digest, Hasher, Json, Secrets};

/// A saved plan's changes. The type can't be printed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct SavedPlan {
    timestamp: Option<String>,
    resource_changes: Vec<Resource>,
    resource_drift: Vec<Resource>,
    relevant_attributes: Vec<RelevantAttribute>,
    output_changes: BTreeMap<String, Change>,
    action_invocations: Vec<Invocation>,
    configuration: Configuration,
    prior_state: PriorState,
    #[serde(skip)]
    unrecognized: Vec<Unrecognized>,
}

#[derive(Deserialize)]
struct Resource {
    address: String,
    #[serde(default)]
    module_address: String,
    #[serde(default, rename = "type")]
    kind: String,
    #[serde(default)]
    name: String,
    #[serde(default)]
    index: Json,
    #[serde(default)]
    provider_name: String,
    #[serde(default)]
    previous_address: Option<String>,
    #[serde(default)]
    deposed: Option<String>,
    #[serde(default)]
    action_reason: Option<String>,
    change: Change,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Change {
    actions: Vec<String>,
    before: Json,
    after: Json,
    after_unknown: Json,
    before_sensitive: Json,
    after_sensitive: Json,
    replace_paths: Json,
    importing: Json,
}

impl Change {
    /// `None` for a no-op. An action that no engine has yet counts as the most careful one, and is
    /// also among the plan's unrecognized parts.
    fn action(&self) -> Option<ChangeAction> {
        let actions: Vec<&str> = self.actions.iter().map(String::as_str).collect();
        Some(match actions[..] {
            ["no-op"] | ["open"] => return None,
            ["create"] => ChangeAction::Create,
            ["update"] => ChangeAction::Update,
            ["read"] => ChangeAction::Read,
            ["delete"] => ChangeAction::Delete,
            ["forget"] => ChangeAction::Forget,
            _ => ChangeAction::Replace,
        })
    }

    fn sides(&self) -> (Value, Value) {
        (
            Value::marked(&self.before, &self.before_sensitive, &Json::Null),
            Value::marked(&self.after, &self.after_sensitive, &self.after_unknown),
        )
    }
}

impl Resource {
    fn moved_from(&self) -> Option<&str> {
        self.previous_address.as_deref().filter(|previous| *previous != self.address)
    }

    fn imports(&self) -> bool {
        self.change.importing != Json::Null
    }

    fn action(&self) -> Option<ChangeAction> {
        (self.change.action())
            .or(self.imports().then_some(ChangeAction::Import))
            .or(self.moved_from().map(|_| ChangeAction::Move))
    }
}

impl SavedPlan {
    /// Reads the output of `show -json`.
    pub fn parse(json: &[u8]) -> serde_json::Result<Self> {
        Ok(Self { unrecognized: unrecognized::find(json)?, ..serde_json::from_slice(json)? })
    }

    /// The plan as one that only refreshes: its changes are those that the state takes in.
    pub fn into_refresh(mut self) -> Self {
        self.resource_changes = std::mem::take(&mut self.resource_drift);
        for resource in self
            .resource_changes
            .iter_mut()
            .filter(|resource| resource.change.actions == ["delete"])
        {
            resource.change.actions = vec!["forget".into()];
        }
        self
    }

    fn resources(&self) -> impl Iterator<Item = (&Resource, ChangeAction)> {
        self.resource_changes.iter().filter_map(|resource| Some((resource, resource.action()?)))
    }

    fn outputs(&self) -> impl Iterator<Item = (&String, &Change, ChangeAction)> {
        self.output_changes
            .iter()
            .filter_map(|(name, change)| Some((name, change, change.action()?)))
    }

    /// The values that the plan marks as sensitive, before and after.
    pub fn secrets(&self) -> Secrets {
        let mut secrets = Secrets::default();
        let resources = self.resource_changes.iter().chain(&self.resource_drift);
        for change in resources.map(|resource| &resource.change).chain(self.output_changes.values())
        {
            Value::collect_secrets(&change.before, &change.before_sensitive, &mut secrets);
            Value::collect_secrets(&change.after, &change.after_sensitive, &mut secrets);
        }
        self.action_invocations.iter().for_each(|action| action.collect_secrets(&mut secrets));
        secrets
    }

    /// A digest of the changes, no-ops aside, and of the state that they start from. The plan's
    /// own time is left out, or a module with `plantimestamp()` could never be planned again.
    pub fn content(&self, prior: Option<&Digest>) -> Digest {
        let mut hasher = Hasher::default();
        hasher.part(prior.map_or("", Digest::as_str));
        let timeless = |text: String| match &self.timestamp {
            Some(time) if !time.is_empty() => text.replace(time, "\0"),
            _ => text,
        };
        let mut add = |names: [&str; 3], change: &Change| {
            let after = timeless(change.after.to_string());
            names.iter().fold(&mut hasher, Hasher::part).part(change.actions.join(",")).part(after);
            for part in [&change.before, &change.after_unknown, &change.importing] {
                hasher.part(part.to_string());
            }
        };
        for (resource, _) in self.resources() {
            let (previous, deposed) = (resource.moved_from(), resource.deposed.as_deref());
            add(
                [&resource.address, previous.unwrap_or(""), deposed.unwrap_or("")],
                &resource.change,
            );
        }
        self.outputs().for_each(|(name, change, _)| add(["output", name, ""], change));
        for action in &self.action_invocations {
            hasher.part("action").part(timeless(action.content()));
        }
        for part in &self.unrecognized {
            hasher.part("unrecognized").part(&part.path).part(timeless(part.content.clone()));
        }
        hasher.digest()
    }

    fn summary(&self) -> Summary {
        let mut summary = Summary::default();
        for (resource, action) in self.resources() {
            match action {
                ChangeAction::Create => summary.create += 1,
                ChangeAction::Update => summary.update += 1,
                ChangeAction::Replace => summary.replace += 1,
                ChangeAction::Delete => summary.delete += 1,
                ChangeAction::Forget => summary.forget += 1,
                _ => {}
            }
            summary.import += i32::from(resource.imports());
            summary.moves += i32::from(resource.moved_from().is_some());
        }
        self.outputs().for_each(|_| summary.outputs += 1);
        summary.invoke = self.action_invocations.len() as i32;
        summary.unrecognized = self.unrecognized.len() as i32;
        summary
    }

    /// The changes of resources, the actions and the unrecognized parts as rules see them, with their secrets.
    pub fn for_rules(&self) -> Vec<Json> {
        let describe =
            |(Resource { address, kind, change, .. }, action): (&Resource, ChangeAction)| {
                let sides = [&change.before, &change.after, &change.after_unknown].map(Json::clone);
                crate::diff::change_for_rules(address, kind, action, sides)
            };
        let resources = self.resources().filter(|(_, action)| *action != ChangeAction::Read);
        (resources.map(describe))
            .chain(self.action_invocations.iter().map(Invocation::for_rules))
            .chain(self.unrecognized.iter().map(Unrecognized::for_rules))
            .collect()
    }
}

#[cfg(test)]
mod tests;
