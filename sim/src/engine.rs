//! A model of an engine and of the cloud that it works on.
//!
//! The module has one resource with `for_each`. A resource has a key and a number, and gets an id from
//! the cloud. The cloud lets two resources have one key, as most clouds do.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use furrow_api::{ChangeAction, Summary};
use furrow_core::diff::{Diff, Entry};
use furrow_core::recovery::doubt::{Creation, Effect};
use furrow_core::{Digest, Json, Masker, State};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub const MODULE: &str = r#"
variable "wanted" {}
resource "thing" "all" { for_each = jsondecode(var.wanted) }
"#;

/// The number that each key's resource should have.
pub type Wanted = BTreeMap<String, u64>;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Resource {
    pub id: String,
    pub key: String,
    pub number: u64,
}

#[derive(Default)]
pub struct Cloud {
    /// By their ids.
    pub resources: BTreeMap<String, Resource>,
    /// How many have ever been made.
    pub made: u64,
    /// Whether it refuses every change.
    pub is_refusing: bool,
}

/// A state, as the engine works on it.
#[derive(Clone)]
pub struct Snapshot {
    pub serial: i64,
    pub lineage: String,
    /// By their keys.
    pub resources: BTreeMap<String, Resource>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Create(String, u64),
    Update(String, u64),
    Delete(String),
    /// The output `count` gets this value, and no resource changes.
    Output(u64),
}

/// A saved plan.
#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub changes: Vec<Change>,
    /// The resources that it starts from, refreshed.
    pub refreshed: BTreeMap<String, Resource>,
    /// The digest of the state that it was made from.
    pub state: Digest,
}

pub fn address(key: &str) -> String {
    format!("thing.all[{key:?}]")
}

impl Snapshot {
    pub fn read(state: &State) -> Self {
        let file: serde_json::Value = serde_json::from_slice(state.bytes()).unwrap_or_default();
        let instances = file["resources"][0]["instances"].as_array().into_iter().flatten();
        let resources = instances.filter_map(|one| Resource::deserialize(&one["attributes"]).ok());
        Self {
            serial: state.serial,
            lineage: state.lineage.clone(),
            resources: resources.map(|resource| (resource.key.clone(), resource)).collect(),
        }
    }

    /// The next version of the state file.
    pub fn write(&mut self) -> State {
        self.serial += 1;
        let instance =
            |resource: &Resource| json!({"index_key": resource.key, "attributes": resource});
        let instances = Vec::from_iter(self.resources.values().map(instance));
        let (resources, outputs) = match instances.len() {
            0 => (json!([]), json!({})),
            count => (
                json!([{"mode": "managed", "type": "thing", "name": "all", "instances": instances}]),
                json!({"count": {"value": count, "type": "number"}}),
            ),
        };
        let file = json!({
            "version": 4, "serial": self.serial, "lineage": self.lineage, "outputs": outputs, "resources": resources,
        });
        State::parse(file.to_string().into_bytes()).expect("the model writes whole states")
    }
}

impl Change {
    pub fn key(&self) -> &str {
        match self {
            Self::Create(key, _) | Self::Update(key, _) | Self::Delete(key) => key,
            Self::Output(_) => "count",
        }
    }

    fn entry(&self, masker: &Masker) -> Entry {
        let (action, number) = match self {
            Self::Create(_, number) => (ChangeAction::Create, Some(number)),
            Self::Update(_, number) | Self::Output(number) => (ChangeAction::Update, Some(number)),
            Self::Delete(_) => (ChangeAction::Delete, None),
        };
        let notes = number.map(u64::to_string).into_iter().collect();
        Entry { notes, ..Entry::new(&address(self.key()), action, masker) }
    }

    /// Makes the change in the cloud and in the state.
    pub fn make(&self, cloud: &mut Cloud, state: &mut Snapshot) {
        match self {
            Self::Create(key, number) => {
                cloud.made += 1;
                let made = Resource {
                    id: format!("id-{}", cloud.made),
                    key: key.clone(),
                    number: *number,
                };
                cloud.resources.insert(made.id.clone(), made.clone());
                state.resources.insert(key.clone(), made);
            }
            Self::Update(key, number) => {
                let Some(own) = state.resources.get_mut(key) else { return };
                own.number = *number;
                cloud.resources.get_mut(&own.id).into_iter().for_each(|real| real.number = *number);
            }
            Self::Delete(key) => {
                drop(state.resources.remove(key).map(|own| cloud.resources.remove(&own.id)))
            }
            Self::Output(_) => {}
        }
    }
}

impl Plan {
    pub fn new(state: &State, cloud: &Cloud, wanted: &Wanted) -> Self {
        let refresh =
            |(key, known): (String, Resource)| Some((key, cloud.resources.get(&known.id)?.clone()));
        let recorded = Snapshot::read(state).resources;
        let count = recorded.len();
        let refreshed = BTreeMap::from_iter(recorded.into_iter().filter_map(refresh));
        let gone = refreshed.keys().filter(|key| !wanted.contains_key(*key));
        let mut changes = Vec::from_iter(gone.cloned().map(Change::Delete));
        for (key, number) in wanted {
            match refreshed.get(key) {
                None => changes.push(Change::Create(key.clone(), *number)),
                Some(found) if found.number != *number => {
                    changes.push(Change::Update(key.clone(), *number))
                }
                Some(_) => {}
            }
        }
        if changes.is_empty() && refreshed.len() != count {
            changes.push(Change::Output(refreshed.len() as u64));
        }
        Self { changes, refreshed, state: state.digest.clone() }
    }

    pub fn diff(&self) -> Diff {
        static MASKER: LazyLock<Masker> = LazyLock::new(Masker::default);
        let changes = Vec::from_iter(self.changes.iter().map(|change| change.entry(&MASKER)));
        let count = |action| changes.iter().filter(|entry| entry.action == action).count() as i32;
        let [create, update, delete] =
            [ChangeAction::Create, ChangeAction::Update, ChangeAction::Delete].map(count);
        Diff {
            summary: Summary { create, update, delete, ..Summary::default() },
            changes,
            ..Diff::default()
        }
    }

    /// What recovery must know of it.
    pub fn effects(&self, state: &State) -> Vec<Effect> {
        let before = state.objects();
        let creation = |change: &Change| {
            let key = State::key("", "thing", "all", &Json::String(change.key().into()));
            let before = before.get(&key).cloned().into_iter().collect();
            Effect::Creation(Creation {
                address: address(change.key()),
                key,
                before,
                outlived: false,
                secrets: Vec::new(),
                builtin: None,
            })
        };
        self.changes
            .iter()
            .filter(|change| matches!(change, Change::Create(..)))
            .map(creation)
            .collect()
    }
}
