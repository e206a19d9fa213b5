//! What a Stack has, as a viewer may see it: its resources, and the versions that it uses.
//!
//! A runner lists the state at a plan, with every secret left out. The controller adds which Runs
//! made and changed each resource. `furrow find` searches these lists, and never a state.

use std::collections::BTreeMap;

use furrow_api::{ChangeAction, Phase, PlanId, Run};
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::diff::{ApplyResult, Diff};

/// One Stack's resources and modules.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Catalog {
    /// The resources that it manages.
    pub resources: Vec<Resource>,
    /// The modules that it calls.
    pub modules: Vec<Usage>,
}

/// One instance of a resource.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Resource {
    /// Its full address, with any secret key masked.
    pub address: String,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: String,
    /// Those of its `id`, `arn` and `name` that are not secret.
    pub ids: Vec<String>,
    /// The Run that made or imported it, unless that was before Furrow kept track.
    pub made_by: Option<RunRef>,
    /// The last Run that changed it.
    pub changed_by: Option<RunRef>,
}

/// A Run, which may be gone by now. The audit trail finds it by its name or its plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RunRef {
    /// Its name.
    pub run: String,
    /// Its plan's id.
    pub plan: PlanId,
}

/// An engine, a provider or a module that is in use.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Usage {
    /// Which of the three.
    pub kind: UsageKind,
    /// The engine's name, the provider's address or the module's source.
    pub name: String,
    /// Its version, or the `ref` of a module in Git. It is empty if there is neither.
    pub version: String,
}

/// What can be in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum UsageKind {
    /// OpenTofu or Terraform.
    Engine,
    /// A provider.
    Provider,
    /// A module.
    Module,
}

impl Resource {
    /// Whether its address or an id has this text, which is in lower case.
    pub fn matches(&self, text: &str) -> bool {
        self.ids.iter().chain([&self.address]).any(|field| field.to_lowercase().contains(text))
    }
}

impl Usage {
    /// A module, without the credentials and the options that its source may have.
    pub fn module(source: &str, version: &str) -> Self {
        let (address, options) = source.split_once('?').unwrap_or((source, ""));
        let name = match address.split_once("://") {
            Some((scheme, rest)) => {
                format!("{scheme}://{}", rest.rsplit_once('@').map_or(rest, |(_, host)| host))
            }
            None => address.into(),
        };
        let reference = options.split('&').find_map(|option| option.strip_prefix("ref="));
        Self { kind: UsageKind::Module, name, version: reference.unwrap_or(version).into() }
    }

    /// Whether `NAME@VERSION` has this text, which is in lower case. A space may stand for the `@`.
    pub fn matches(&self, text: &str) -> bool {
        format!("{}@{}", self.name, self.version).to_lowercase().contains(&text.replace(' ', "@"))
    }
}

impl Catalog {
    /// Copies from the `earlier` catalog which Runs made and changed each resource. A resource that a `moved`
    /// block has renamed is recognised by its type and its ids.
    pub fn keep_runs_of(&mut self, earlier: &Self) {
        let by_address =
            BTreeMap::from_iter(earlier.resources.iter().map(|one| (&one.address, one)));
        let with_ids = earlier.resources.iter().filter(|one| !one.ids.is_empty());
        let by_ids = BTreeMap::from_iter(with_ids.map(|one| ((&one.kind, &one.ids), one)));
        for resource in &mut self.resources {
            let found =
                by_address.get(&resource.address).or(by_ids.get(&(&resource.kind, &resource.ids)));
            if let Some(before) = found.copied() {
                (resource.made_by, resource.changed_by) =
                    (before.made_by.clone(), before.changed_by.clone());
            }
        }
    }

    /// Notes what a Run that has been applied, wholly or in part, did to each resource.
    pub fn note_run(&mut self, run: &Run, mut diff: Diff) {
        if let Some(progress) = run.status.as_ref().and_then(|status| status.progress.as_ref()) {
            diff.show_progress(progress);
        }
        let is_whole = run.phase() == Phase::Applied;
        let begun = diff.changes.iter().filter(|entry| {
            is_whole || entry.result.is_some_and(|result| result != ApplyResult::NotDone)
        });
        let actions = BTreeMap::from_iter(begun.map(|entry| (&entry.address, entry.action)));
        let own = Some(RunRef { run: run.name_any(), plan: run.spec.plan.id.clone() });
        for resource in &mut self.resources {
            match actions.get(&resource.address) {
                Some(ChangeAction::Create | ChangeAction::Replace | ChangeAction::Import) => {
                    (resource.made_by, resource.changed_by) = (own.clone(), own.clone());
                }
                Some(ChangeAction::Update | ChangeAction::Move) => {
                    resource.changed_by.clone_from(&own)
                }
                _ => {}
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_listed_by_its_version_and_without_credentials() {
        let listed = |source, version| {
            let Usage { name, version, .. } = Usage::module(source, version);
            format!("{name} {version}")
        };
        assert_eq!(listed("example.com/a/vpc/aws", "5.1.0"), "example.com/a/vpc/aws 5.1.0");
        assert_eq!(
            listed("git::https://me:p@ss@example.com/m.git//vpc?depth=1&ref=v2", ""),
            "git::https://example.com/m.git//vpc v2"
        );
        assert_eq!(
            listed("s3::https://example.com/m.zip?aws_access_key_secret=x", ""),
            "s3::https://example.com/m.zip "
        );
    }
}
