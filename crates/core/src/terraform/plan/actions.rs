//! Terraform's actions: work that a provider does during the apply, and that no state records.

use furrow_api::ChangeAction;
use serde::Deserialize;

use crate::diff::{Comparison, Entry, Value, label};
use crate::secrecy::{Address, Secrecy, Sides};
use crate::{Json, Secrets};

/// One invocation of an action. The type can't be printed.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Invocation {
    pub address: String,
    #[serde(rename = "type")]
    kind: String,
    config_values: Json,
    config_sensitive: Json,
    config_unknown: Json,
    lifecycle_action_trigger: Json,
}

impl Invocation {
    pub fn arguments(&self) -> Value {
        Value::marked(&self.config_values, &self.config_sensitive, &self.config_unknown)
    }

    pub fn collect_secrets(&self, secrets: &mut Secrets) {
        Value::collect_secrets(&self.config_values, &self.config_sensitive, secrets);
    }

    /// What it adds to the plan's id.
    pub fn content(&self) -> String {
        let Self { address, config_values, config_unknown, lifecycle_action_trigger, .. } = self;
        format!("{address} {config_values} {config_unknown} {lifecycle_action_trigger}")
    }

    pub fn for_rules(&self) -> Json {
        let sides = [Json::Null, self.config_values.clone(), self.config_unknown.clone()];
        crate::diff::change_for_rules(&self.address, &self.kind, ChangeAction::Invoke, sides)
    }

    /// Its arguments as a change from nothing, with their secrets hidden.
    pub fn concealed(&self, secrecy: &Secrecy) -> Sides {
        let address = Address::parse(&self.address).to_string();
        secrecy.sides([&address; 2], &Value::Null, &self.arguments())
    }

    pub fn entry(&self, secrecy: &Secrecy) -> Entry {
        let masker = secrecy.masker();
        Entry {
            notes: Vec::from_iter(self.trigger().map(|note| label(&note, masker))),
            fields: Comparison::new(masker).of_sides(&self.concealed(secrecy)),
            ..Entry::new(&self.address, ChangeAction::Invoke, masker)
        }
    }

    fn trigger(&self) -> Option<String> {
        let field = |name| self.lifecycle_action_trigger.field(name).as_str();
        let resource = field("triggering_resource_address")?;
        Some(match field("action_trigger_event")? {
            "BeforeCreate" => format!("before {resource} is created"),
            "AfterCreate" => format!("after {resource} is created"),
            "BeforeUpdate" => format!("before {resource} is updated"),
            "AfterUpdate" => format!("after {resource} is updated"),
            "BeforeDestroy" => format!("before {resource} is deleted"),
            "AfterDestroy" => format!("after {resource} is deleted"),
            event => format!("at {event} of {resource}"),
        })
    }
}
