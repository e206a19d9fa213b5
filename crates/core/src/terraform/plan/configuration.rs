//! What a plan's configuration says of a resource: its provider, and its provisioners. The engines' text
//! is silent on those, and they run scripts.

use std::collections::BTreeMap;

use furrow_api::ChangeAction;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Resource, SavedPlan};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Configuration {
    root_module: Module,
    provider_config: BTreeMap<String, ProviderConfig>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProviderConfig {
    full_name: String,
    alias: String,
    module_address: String,
    expressions: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Module {
    resources: Vec<Block>,
    module_calls: BTreeMap<String, Call>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Call {
    module: Module,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    address: String,
    provider_config_key: String,
    provisioners: Vec<Provisioner>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Provisioner {
    #[serde(rename = "type")]
    kind: String,
}

/// The names of the calls in a module's address, such as `a` and `b` in `module.a["x.y"].module.b[0]`.
fn call_names(address: &str) -> Vec<String> {
    let (mut plain, mut in_key, mut chars) = (String::new(), false, address.chars());
    while let Some(c) = chars.next() {
        match c {
            '\\' => drop(chars.next()),
            '"' => in_key = !in_key,
            _ if in_key => {}
            c => plain.push(c),
        }
    }
    let names = plain.split('.').skip(1).step_by(2);
    names.map(|name| name.split('[').next().unwrap_or(name).into()).collect()
}

impl SavedPlan {
    fn block_of(&self, resource: &Resource) -> Option<&Block> {
        let mut module = &self.configuration.root_module;
        for name in call_names(&resource.module_address) {
            module = &module.module_calls.get(&name)?.module;
        }
        let address = format!("{}.{}", resource.kind, resource.name);
        module.resources.iter().find(|block| block.address == address)
    }

    /// The address of the configuration of the resource's provider, as a state writes it.
    pub(super) fn provider_of(&self, resource: &Resource) -> String {
        let key = self.block_of(resource).map(|block| &block.provider_config_key);
        let found = key.and_then(|key| self.configuration.provider_config.get(key));
        let provider = format!("provider[\"{}\"]", resource.provider_name);
        let Some(config) = found.filter(|config| config.full_name == resource.provider_name) else {
            return provider;
        };
        // A module that only requires a provider is listed too, and inherits the root's configuration.
        let module = if config.expressions.is_some() || !config.alias.is_empty() {
            &config.module_address
        } else {
            ""
        };
        let parts = [module, &provider, &config.alias];
        Vec::from_iter(parts.into_iter().filter(|part| !part.is_empty())).join(".")
    }

    /// The types of the provisioners that this change may run. The plan does not say which of them
    /// are for a deletion.
    pub(super) fn provisioners(&self, resource: &Resource) -> Vec<&str> {
        use ChangeAction::{Create, Delete, Replace};
        if !matches!(resource.change.action(), Some(Create | Delete | Replace)) {
            return Vec::new();
        }
        let provisioners =
            self.block_of(resource).into_iter().flat_map(|block| &block.provisioners);
        let mut kinds = Vec::from_iter(provisioners.map(|one| &*one.kind));
        kinds.dedup();
        kinds
    }

    /// Whether its apply may run a provisioner or an action, which can read any file of the source.
    pub fn runs_scripts(&self) -> bool {
        !self.action_invocations.is_empty()
            || self.resource_changes.iter().any(|resource| !self.provisioners(resource).is_empty())
    }
}
