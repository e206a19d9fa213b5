//! What recovery needs to know of a plan.

use std::collections::BTreeMap;

use furrow_api::ChangeAction;

use super::{Resource, SavedPlan};
use crate::terraform::effects::{Creation, Effect, Move};
use crate::{Json, State};

impl Resource {
    fn key(&self) -> String {
        State::key(&self.module_address, &self.kind, &self.name, &self.index)
    }

    fn is_outlived(&self) -> bool {
        self.change.actions == ["create", "delete"]
    }

    /// The sensitive attributes whose values come with the apply.
    fn generated_secrets(&self) -> Vec<String> {
        let Json::Object(unknown) = &self.change.after_unknown else { return Vec::new() };
        let is_secret = |(name, unknown): &(&String, &Json)| {
            [unknown, self.change.after_sensitive.field(name)]
                .iter()
                .all(|mark| **mark == Json::Bool(true))
        };
        unknown.iter().filter(is_secret).map(|(name, _)| name.clone()).collect()
    }
}

impl SavedPlan {
    /// What recovery must know of it. `before` are the states that it starts from, stored and refreshed.
    pub fn effects(&self, before: &[&State]) -> Vec<Effect> {
        let creations = self.creations(before).into_iter().map(Effect::Creation);
        creations.chain(self.moves().map(Effect::Move)).collect()
    }

    /// How many resources it imports into `prior`, the state in the plan's file, which has them already.
    pub fn imported_into(&self, prior: &State) -> usize {
        let mut imports = self.resource_changes.iter().filter(|one| one.imports()).peekable();
        let objects = imports.peek().map(|_| prior.objects()).unwrap_or_default();
        imports.filter(|one| objects.contains_key(&one.key())).count()
    }

    fn moves(&self) -> impl Iterator<Item = Move> {
        let id =
            |resource: &Resource| resource.change.before.field("id").as_str().map(String::from);
        let forgets = |one: &&Resource| one.change.action() == Some(ChangeAction::Forget);
        let forgotten = BTreeMap::from_iter(
            self.resource_changes
                .iter()
                .filter(forgets)
                .filter_map(|one| Some((id(one)?, &*one.address))),
        );
        self.resource_changes.iter().filter(|one| one.deposed.is_none()).filter_map(
            move |resource| {
                let from = match resource.imports() {
                    true => *forgotten.get(&id(resource)?)?,
                    false => resource.moved_from()?,
                };
                Some(Move {
                    from: from.into(),
                    to: resource.address.clone(),
                    outlived: resource.is_outlived(),
                })
            },
        )
    }

    fn creations(&self, before: &[&State]) -> Vec<Creation> {
        let before: Vec<_> = before.iter().map(|state| state.objects()).collect();
        let creation = |resource: &Resource| {
            let key = resource.key();
            Creation {
                address: resource.address.clone(),
                before: before.iter().filter_map(|objects| objects.get(&key).cloned()).collect(),
                key,
                outlived: resource.is_outlived(),
                secrets: resource.generated_secrets(),
                builtin: self.builtin(resource),
            }
        };
        let creates =
            |resource: &&Resource| resource.change.actions.iter().any(|action| action == "create");
        self.resource_changes.iter().filter(creates).map(creation).collect()
    }

    pub(super) fn resource(&self, address: &str) -> Option<&Resource> {
        self.resource_changes
            .iter()
            .find(|resource| resource.address == address && resource.deposed.is_none())
    }

    /// What it does to the resource at `address`: `Some(None)` for nothing, and `None` if neither
    /// the module nor the state has one there.
    pub fn action_on(&self, address: &str) -> Option<Option<ChangeAction>> {
        self.resource(address).map(|resource| resource.change.action())
    }

    /// Whether the resource at `address` has a value for each of these attributes.
    pub fn has_values(&self, address: &str, attributes: &[String]) -> bool {
        let is_set = |value: &Json| *value != Json::Null && value.as_str() != Some("");
        (self.resource(address)).is_some_and(|found| {
            attributes.iter().all(|name| is_set(found.change.before.field(name)))
        })
    }
}
