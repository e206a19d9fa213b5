//! Which resources have provisioners. The engines' text is silent on those, and they run scripts.

use std::collections::BTreeMap;

use furrow_api::ChangeAction;
use serde::Deserialize;

use super::{Resource, SavedPlan};

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Configuration {
    root_module: Module,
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
    /// The types of the provisioners that this change may run. The plan does not say which of them
    /// are for a deletion.
    pub(super) fn provisioners(&self, resource: &Resource) -> Vec<&str> {
        use ChangeAction::{Create, Delete, Replace};
        if !matches!(resource.change.action(), Some(Create | Delete | Replace)) {
            return Vec::new();
        }
        let mut module = Some(&self.configuration.root_module);
        for name in call_names(&resource.module_address) {
            module = module.and_then(|outer| Some(&outer.module_calls.get(&name)?.module));
        }
        let address = format!("{}.{}", resource.kind, resource.name);
        let blocks = module.into_iter().flat_map(|module| &module.resources);
        let blocks =
            blocks.filter(|block| !block.provisioners.is_empty() && block.address == address);
        let mut kinds =
            Vec::from_iter(blocks.flat_map(|block| &block.provisioners).map(|one| &*one.kind));
        kinds.dedup();
        kinds
    }

    /// Whether its apply may run a provisioner or an action, which can read any file of the source.
    pub fn runs_scripts(&self) -> bool {
        !self.action_invocations.is_empty()
            || self.resource_changes.iter().any(|resource| !self.provisioners(resource).is_empty())
    }
}
