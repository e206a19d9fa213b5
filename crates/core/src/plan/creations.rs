//! What recovery needs to know of a plan.

use furrow_api::ChangeAction;

use super::{Resource, SavedPlan};
use crate::doubt::Creation;
use crate::{Json, State};

impl Resource {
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
    /// The resources that it makes. `before` are the states that it starts from, stored and refreshed.
    pub fn creations(&self, before: &[&State]) -> Vec<Creation> {
        let before: Vec<_> = before.iter().map(|state| state.objects()).collect();
        let creation = |resource: &Resource| {
            let key = State::key(
                &resource.module_address,
                &resource.kind,
                &resource.name,
                &resource.index,
            );
            Creation {
                address: resource.address.clone(),
                before: before.iter().filter_map(|objects| objects.get(&key).cloned()).collect(),
                key,
                outlived: resource.change.actions == ["create", "delete"],
                secrets: resource.generated_secrets(),
            }
        };
        let creates =
            |resource: &&Resource| resource.change.actions.iter().any(|action| action == "create");
        self.resource_changes.iter().filter(creates).map(creation).collect()
    }

    fn resource(&self, address: &str) -> Option<&Resource> {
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
