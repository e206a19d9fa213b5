//! Where a Stack's state is, and what is known of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::names;
use crate::{EngineName, Var, VarsFrom};

/// Which state the Stack uses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StateName {
    /// The state's name. Defaults to the Stack's. After renaming a Stack, set this to its old name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub name: String,
    /// Never add a hash to the name in a new state's secret_suffix, even if the kubernetes backend may reject it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact_suffix: bool,
}

/// Backend settings. Put credentials in env instead: settings are saved in the plan, so changing
/// one invalidates its approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backend {
    /// A backend type, such as s3, that replaces the module's backend block. By default the module's is used.
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = "^[a-z][a-z0-9]*$"))]
    pub kind: Option<String>,
    /// Settings, in the format of vars. They override the module's.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub config: Vec<Var>,
    /// Secrets and ConfigMaps whose keys are settings, as in varsFrom.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub config_from: Vec<VarsFrom>,
}

/// Where the state is.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StateStatus {
    /// The type of the module's own backend. Unset if Furrow holds the state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
    /// The Secret in the Stack's namespace with the current state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// The secret_suffix for reading that Secret with the kubernetes backend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_suffix: Option<String>,
    /// The serial of the state that Furrow holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serial: Option<i64>,
    /// Whether Furrow saved a copy of a state that it could not write to the backend.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rescued: bool,
}

/// The last seen state. Furrow stops if the next one does not descend from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KnownState {
    /// The type of the module's own backend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backend: Option<String>,
    /// Its lineage.
    pub lineage: String,
    /// Its serial.
    pub serial: i64,
    /// How many resources it had.
    pub resources: i64,
    /// The Stack's engine at the time.
    pub engine: EngineName,
    /// The engine that wrote the state, judging by its provider addresses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub writer: Option<EngineName>,
}

/// The name and the workspace under which a state is kept.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct StateAddress {
    /// The name.
    pub name: String,
    /// The workspace.
    pub workspace: String,
}

/// A resource that an apply may have created but the state lacks.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DoubtStatus {
    /// Its address.
    pub address: String,
    /// How far the creation is known to have got.
    pub evidence: Evidence,
    /// Why Furrow has not imported it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// Secret attributes that were lost with the state. Rotate them wherever they are used.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost_secrets: Vec<String>,
}

/// How far the creation is known to have got.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Evidence {
    /// It was in the plan, and nothing tells whether the engine had started on it.
    Planned,
    /// The engine started to make it.
    Started,
    /// The engine made it.
    Completed,
}
