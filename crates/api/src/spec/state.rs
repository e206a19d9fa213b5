//! Where a Stack's state is, and what is known of it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::names;
use crate::{EngineName, Var, VarsFrom};

/// Which state is the Stack's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct StateName {
    /// The name under which the state is kept. The default is the Stack's own, so a Stack that is
    /// renamed gives its old name here.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub name: String,
    /// Make that name the secret_suffix of a new state even if an engine may refuse or confuse it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact_suffix: bool,
}

/// Settings for a backend of the module's own. Credentials belong in env: settings are saved in
/// the plan, so changing one voids its approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backend {
    /// The backend's type, such as s3. It replaces whatever the module declares, with its settings.
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = "^[a-z][a-z0-9]*$"))]
    pub kind: Option<String>,
    /// Settings, shaped like vars. They win over those in the module.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["name"]))]
    pub config: Vec<Var>,
    /// Secrets and ConfigMaps whose keys are settings, shaped like varsFrom.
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
    /// The Secret beside the Stack that has the current state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<String>,
    /// The secret_suffix with which the engines' kubernetes backend finds that Secret.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_suffix: Option<String>,
    /// The serial of the state that Furrow holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub serial: Option<i64>,
    /// Whether Furrow keeps a state that could not be written where it belongs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rescued: bool,
}

/// A state as it was last seen. One that does not follow from it is not acted on.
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
    /// The engine that the Stack had.
    pub engine: EngineName,
    /// The engine whose registry its providers named.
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

/// A resource that an apply may have made, and that the state does not show.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct DoubtStatus {
    /// Its address.
    pub address: String,
    /// How far the engine is known to have come with it.
    pub evidence: Evidence,
    /// Why Furrow has not imported it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub note: String,
    /// Its secret attributes that only the lost state had. What has received one must be given a new one.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub lost_secrets: Vec<String>,
}

/// How far the engine is known to have come with a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Evidence {
    /// It was in the plan, and nothing tells whether the engine had started on it.
    Planned,
    /// The engine started to make it.
    Started,
    /// The engine made it.
    Completed,
}
