//! Variables and environment, and where they are read from.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::names;
use crate::{NameRef, VaultRef};

/// A value for one of the module's variables. Set exactly one of value and valueFrom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
// CEL can't see a field that has no type, so this rule is in the schema.
#[schemars(extend("oneOf" = [{"required": ["value"]}, {"required": ["valueFrom"]}]))]
pub struct Var {
    /// The variable's name.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// A string, number, boolean, list or map.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::values::schema::any_value")]
    pub value: Option<serde_json::Value>,
    /// A referenced value. Text is parsed as JSON or HCL if the variable is a collection. Outputs
    /// keep their type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_from: Option<ValueFrom>,
    /// Secrets whose keys replace ${NAME.KEY} in value. Only for vars.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub substitute: Vec<Substitution>,
}

/// A Secret for substitution. A key is parsed as JSON if KEY__type exists too.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Substitution {
    /// The NAME in ${NAME.KEY}.
    pub name: String,
    /// The Secret.
    pub secret_ref: ObjectRef,
}

/// One key of an object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SelectedKey {
    /// The key. It must exist unless the object is optional.
    pub key: String,
    /// A new name for it. Defaults to the key.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
}

/// Where one value comes from. Set exactly one field.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "[has(self.secretKeyRef), has(self.configMapKeyRef), has(self.stackOutput), has(self.vault)].exists_one(x, x)",
    "message": ValueFrom::RULE,
}]))]
pub struct ValueFrom {
    /// A key of a Secret. It and values derived from it are masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_key_ref: Option<KeyRef>,
    /// A key of a ConfigMap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_key_ref: Option<KeyRef>,
    /// Another Stack's output. Implies a dependency. A secret output stays masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack_output: Option<OutputRef>,
    /// A key of a secret in spec.vault. It is masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vault: Option<VaultRef>,
}

/// The one field of a [`ValueFrom`] that is set.
#[derive(Clone, Copy)]
pub enum Origin<'a> {
    /// A Secret or ConfigMap.
    Key(ObjectKind, &'a KeyRef),
    /// A Stack.
    Output(&'a OutputRef),
    /// Vault.
    Vault(&'a VaultRef),
}

/// An output of a Stack.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OutputRef {
    /// The Stack's name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub name: String,
    /// Its namespace. Another namespace must grant the reference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = names::NAMESPACE_NAME))]
    pub namespace: Option<String>,
    /// The output's name.
    #[schemars(length(min = 1, max = 253))]
    pub output: String,
    /// Leave the value unset if the output is missing or null.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

impl OutputRef {
    /// The Stack.
    pub fn object(&self) -> NameRef {
        NameRef { name: self.name.clone(), namespace: self.namespace.clone() }
    }
}

/// A key of an object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct KeyRef {
    /// The object's name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub name: String,
    /// Its namespace. Another namespace must grant the reference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = names::NAMESPACE_NAME))]
    pub namespace: Option<String>,
    /// The key. *.pem selects the only key ending in .pem.
    #[schemars(length(min = 1, max = 253))]
    pub key: String,
    /// Leave the value unset if the object or the key is missing, instead of waiting for it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// An object.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ObjectRef {
    /// The object's name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub name: String,
    /// Its namespace. Another namespace must grant the reference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = names::NAMESPACE_NAME))]
    pub namespace: Option<String>,
    /// Skip the object if it is missing, instead of waiting.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub optional: bool,
}

/// The keys of a Secret or ConfigMap. Set exactly one of secretRef and configMapRef.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "has(self.secretRef) != has(self.configMapRef)",
    "message": "set exactly one of secretRef and configMapRef",
}]))]
pub struct VarsFrom {
    /// A Secret. Its values are masked.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret_ref: Option<ObjectRef>,
    /// A ConfigMap.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub config_map_ref: Option<ObjectRef>,
    /// A prefix to add to each key.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub prefix: String,
    /// The keys to use. Defaults to all.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024))]
    pub keys: Vec<SelectedKey>,
    /// Let these keys override individually listed values.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub overrides: bool,
}

/// Environment variables are taken from whole objects just as variables are.
pub type EnvFrom = VarsFrom;

/// An environment variable of the engine.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!(has(self.value) && has(self.valueFrom))",
    "message": "set at most one of value and valueFrom",
}]))]
pub struct Env {
    /// The name. TF_WORKSPACE, TF_DATA_DIR and TF_CLI_ARGS* (except TF_CLI_ARGS_init) are not allowed.
    #[schemars(length(min = 1, max = 253), regex(pattern = "^[ -<>-~]+$"))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "!(self in ['TF_WORKSPACE', 'TF_DATA_DIR']) && (!self.startsWith('TF_CLI_ARGS') || self == 'TF_CLI_ARGS_init')",
        "message": "is reserved: Furrow sets the workspace, the data folder and the engine's arguments",
    }]))]
    pub name: String,
    /// A literal value. Defaults to empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    /// A reference to the value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_from: Option<ValueFrom>,
}

/// The kinds of object that values are read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ObjectKind {
    /// A Secret.
    Secret,
    /// A ConfigMap.
    ConfigMap,
}

impl fmt::Display for ObjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl KeyRef {
    /// The object.
    pub fn object(&self) -> NameRef {
        NameRef { name: self.name.clone(), namespace: self.namespace.clone() }
    }
}

impl ObjectRef {
    /// The object.
    pub fn object(&self) -> NameRef {
        NameRef { name: self.name.clone(), namespace: self.namespace.clone() }
    }
}

impl ValueFrom {
    pub(crate) const RULE: &str =
        "set exactly one of secretKeyRef, configMapKeyRef, stackOutput and vault";

    /// What is meant, or `None` unless exactly one field is set.
    pub fn origin(&self) -> Option<Origin<'_>> {
        let mut set = (self.secret_key_ref.iter().map(|key| Origin::Key(ObjectKind::Secret, key)))
            .chain(
                self.config_map_key_ref.iter().map(|key| Origin::Key(ObjectKind::ConfigMap, key)),
            )
            .chain(self.stack_output.iter().map(Origin::Output))
            .chain(self.vault.iter().map(Origin::Vault));
        set.next().filter(|_| set.next().is_none())
    }
}

impl VarsFrom {
    /// The object that is meant, or `None` unless exactly one field is set.
    pub fn target(&self) -> Option<(ObjectKind, &ObjectRef)> {
        match (&self.secret_ref, &self.config_map_ref) {
            (Some(secret), None) => Some((ObjectKind::Secret, secret)),
            (None, Some(config_map)) => Some((ObjectKind::ConfigMap, config_map)),
            _ => None,
        }
    }
}
