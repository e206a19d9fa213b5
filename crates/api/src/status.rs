//! The `Stack` kind's status.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{DoubtStatus, EngineName, InventoryEntry, PlanId, Record, StateStatus};

/// The Stack's status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StackStatus {
    /// The generation that the conditions describe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, Reconciling and Stalled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The newest source revision seen, which the conditions describe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The last planned revision. Later ones changed no file that is used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planned_revision: Option<String>,
    /// The id of the plan that waits for approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_plan: Option<PlanId>,
    /// The name of the newest Run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_run: Option<String>,
    /// The non-sensitive outputs. Numbers that Kubernetes would round are strings.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "crate::values::schema::any_object")]
    pub outputs: BTreeMap<String, serde_json::Value>,
    /// The names of outputs left out of the status because they are secret or too large.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub withheld_outputs: Vec<String>,
    /// With spec.inventory, the first 1,000 resources in the state at the last plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub inventory: Vec<InventoryEntry>,
    /// The paths of the units that a terragrunt.stack.hcl generates.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub units: Option<Vec<String>>,
    /// The version of Terragrunt in use.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub terragrunt: Option<String>,
    /// Where the state is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<StateStatus>,
    /// Up to 200 resources that an interrupted apply may have created but that are not in the state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub in_doubt: Vec<DoubtStatus>,
    /// The engine in use. Furrow never upgrades it unasked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub engine: Option<EngineStatus>,
    /// The version of each provider in use, by its address.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub providers: BTreeMap<String, String>,
    /// Helm's newest revision, if this is a Release's status.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub helm: Option<HelmStatus>,
    /// SSH host keys trusted on first use, because no known_hosts was given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host_keys: Vec<HostKey>,
    /// Problems that don't block plans or applies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The value of the furrow.dev/sync annotation that was last acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_sync: Option<String>,
    /// The value of the furrow.dev/cancel annotation that was last acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_cancel: Option<String>,
    /// The controller's internal bookkeeping.
    #[serde(default)]
    pub record: Record,
}

/// An SSH host's key.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HostKey {
    /// The host, in known_hosts format.
    pub host: String,
    /// The key's fingerprint, as ssh-keygen -l prints it.
    pub fingerprint: String,
}

/// An engine and its exact version.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct EngineStatus {
    /// OpenTofu or Terraform.
    pub name: EngineName,
    /// The version.
    pub version: String,
}

impl StackStatus {
    /// The condition of this type.
    pub fn condition(&self, kind: &str) -> Option<&Condition> {
        self.conditions.iter().find(|condition| condition.type_ == kind)
    }
}

/// One of Helm's revisions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HelmStatus {
    /// Its number.
    pub revision: i64,
    /// Its status, such as deployed or failed.
    pub status: String,
    /// Its chart, as NAME-VERSION.
    pub chart: String,
}
