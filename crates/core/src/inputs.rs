//! What a plan is made from: pinned inputs, which are in its id, and credentials, which are not.

use std::collections::BTreeMap;

use furrow_api::{Action, Hooks, Operation, PlanId, SubjectSpec, VaultRef};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::credentials::access::Grant;
use crate::secrecy::{Origin, SecretInputs};
use crate::terragrunt::UnitInputs;
use crate::values::ReleaseInputs;
use crate::{ClusterAccess, Digest, HashKey, Hasher, Json, Secrets};

/// A Stack's resolved inputs. The type can't be printed.
#[derive(Clone, Serialize, Deserialize)]
pub struct Inputs {
    /// The digest of the module's files.
    pub module: Digest,
    /// The variables.
    pub variables: BTreeMap<String, Variable>,
    /// The environment.
    pub env: BTreeMap<String, EnvValue>,
    /// The files to add, by their path from the module's folder.
    pub files: BTreeMap<String, FileValue>,
    /// The engine's CLI configuration.
    pub cli_config: Option<FileValue>,
    /// The settings of the module's own backend.
    pub backend: BTreeMap<String, Json>,
    /// The type that replaces the backend that the module declares.
    pub backend_type: Option<String>,
    /// The cluster at which providers are aimed.
    pub cluster: Option<ClusterAccess>,
    /// A Release's values.
    pub release: Option<ReleaseInputs>,
    /// The credentials that are made for each order, and so are not among the above yet.
    pub leased: Vec<Leased>,
    /// The one-off operation.
    pub operation: Option<Operation>,
    /// Access to private modules.
    pub grants: Vec<Grant>,
    /// The values among them that are secret.
    pub secrets: Secrets,
    /// The variables and the files that are secret.
    #[serde(default)]
    pub secret_inputs: SecretInputs,
    /// What a unit of Terragrunt's is given.
    #[serde(default)]
    pub unit: UnitInputs,
    /// In a forecast, the parts of variables that are not known yet.
    #[serde(skip)]
    pub unknown: crate::forecast::variables::Marks,
}

/// A dynamic secret in Vault, and what it is for.
#[derive(Clone, Serialize, Deserialize)]
pub struct Leased {
    /// The secret.
    pub secret: VaultRef,
    /// What it is for.
    pub target: Use,
}

/// The inputs that are not saved in a plan, and so may be different at its apply.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Use {
    /// An ephemeral variable.
    Variable(String),
    /// An environment variable.
    Env(String),
    /// A file.
    File(String),
    /// The cluster's token.
    ClusterToken,
}

/// A variable's value.
#[derive(Clone, Serialize, Deserialize)]
pub struct Variable {
    /// The value.
    pub value: Json,
    /// Whether the module declares it ephemeral, which keeps it out of the plan.
    pub ephemeral: bool,
}

/// An environment variable's value.
#[derive(Clone, Serialize, Deserialize)]
pub struct EnvValue {
    /// The value.
    pub value: String,
    /// Whether it may change without voiding an approval.
    pub credential: bool,
}

/// A file's content.
#[derive(Clone, Serialize, Deserialize)]
pub struct FileValue {
    /// The bytes.
    pub content: Vec<u8>,
    /// Whether it may change without voiding an approval.
    pub credential: bool,
}

/// Keyed digests of all that a plan depends on. Equal fingerprints need no new plan.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// Of the pinned inputs, and of what the plan is for.
    pub inputs: String,
    /// Of the credentials.
    pub credentials: String,
    /// Of the state that Furrow holds; [`Fingerprint::NO_STATE`] if it holds none.
    pub state: String,
}

impl Inputs {
    /// The inputs of a module or a chart with this digest that is given nothing.
    pub fn new(module: Digest) -> Self {
        Self {
            module,
            variables: BTreeMap::new(),
            env: BTreeMap::new(),
            files: BTreeMap::new(),
            cli_config: None,
            backend: BTreeMap::new(),
            backend_type: None,
            cluster: None,
            release: None,
            leased: Vec::new(),
            operation: None,
            grants: Vec::new(),
            secrets: Secrets::default(),
            secret_inputs: SecretInputs::default(),
            unit: UnitInputs::default(),
            unknown: BTreeMap::new(),
        }
    }

    /// Whether there is a credential for this, dynamic or not.
    fn has(&self, target: &Use) -> bool {
        let is_static = match target {
            Use::Variable(name) => self.variables.get(name).is_some_and(|one| one.ephemeral),
            Use::Env(name) => self.env.get(name).is_some_and(|one| one.credential),
            Use::File(path) => self.files.get(path).is_some_and(|one| one.credential),
            Use::ClusterToken => self.cluster.is_some(),
        };
        is_static || self.leased.iter().any(|leased| leased.target == *target)
    }

    /// Replaces these inputs' credentials with those in `current`. Credentials that `current` lacks are kept.
    pub fn refresh_credentials(&mut self, current: Self) {
        self.leased.retain(|old| !current.has(&old.target));
        self.variables
            .extend(current.variables.into_iter().filter(|(_, variable)| variable.ephemeral));
        self.env.extend(current.env.into_iter().filter(|(_, env)| env.credential));
        self.files.extend(current.files.into_iter().filter(|(_, file)| file.credential));
        self.cli_config = current.cli_config.or(self.cli_config.take());
        self.grants.retain(|old| current.grants.iter().all(|new| new.prefix != old.prefix));
        self.grants.extend(current.grants);
        self.secrets.extend(&current.secrets);
        for (name, taint) in current.secret_inputs.variables {
            self.secret_inputs.variables.entry(name).or_insert(taint);
        }
        self.secret_inputs.files.extend(current.secret_inputs.files);
        self.leased.extend(current.leased);
        self.unit.age_keys = current.unit.age_keys.or(self.unit.age_keys.take());
        // Another cluster does not have the resources.
        let address = self.cluster.as_ref().map(ClusterAccess::address);
        self.cluster =
            current.cluster.filter(|new| Some(new.address()) == address).or(self.cluster.take());
    }

    /// Puts in a dynamic secret's value.
    pub fn lend(&mut self, target: &Use, value: Json) {
        self.secrets.add_value(&value);
        let (text, credential) = (value.to_text(), true);
        match target.clone() {
            Use::Variable(name) => {
                drop(self.variables.insert(name, Variable { value, ephemeral: true }))
            }
            Use::Env(name) => drop(self.env.insert(name, EnvValue { value: text, credential })),
            Use::File(path) => {
                let origin = Origin::new(format!("file {path:?} (Vault)"));
                self.secret_inputs.files.insert(path.clone(), origin);
                drop(self.files.insert(path, FileValue { content: text.into(), credential }))
            }
            Use::ClusterToken => {
                self.cluster.iter_mut().for_each(|cluster| cluster.token = Some(text.clone()))
            }
        }
    }

    /// A digest of a plan's `content` and of these pinned inputs. Unlike the plan's id, it is the
    /// same in any store, and so must be keyed before anyone sees it.
    pub fn essence(&self, spec: &SubjectSpec, action: Action, content: &Digest) -> Digest {
        let inputs = self.fingerprint(&HashKey::new([0; 32]), spec, action, None).inputs;
        Hasher::default().part(inputs).part(content.as_str()).digest()
    }

    /// The fingerprint of a plan of these inputs against `state`.
    pub fn fingerprint(
        &self,
        key: &HashKey,
        spec: &SubjectSpec,
        action: Action,
        state: Option<&Digest>,
    ) -> Fingerprint {
        let (mut pinned, mut credentials) = (Hasher::default(), Hasher::default());
        let settings = Settings::of(spec);
        pinned.part(self.module.as_str()).part(settings.program).part(spec.workspace());
        pinned.part(if action == Action::Destroy { "destroy" } else { "apply" });
        for (name, variable) in &self.variables {
            let hasher = if variable.ephemeral { &mut credentials } else { &mut pinned };
            hasher.part("var").part(name).part(variable.value.to_string());
        }
        for (name, env) in &self.env {
            let hasher = if env.credential { &mut credentials } else { &mut pinned };
            hasher.part("env").part(name).part(&env.value);
        }
        pinned.part(settings.version);
        let cli_config = self.cli_config.iter().map(|file| ("", file));
        for (path, file) in
            self.files.iter().map(|(path, file)| (path.as_str(), file)).chain(cli_config)
        {
            let hasher = if file.credential { &mut credentials } else { &mut pinned };
            hasher.part("file").part(path).part(&file.content);
        }
        pinned.part(self.backend_type.as_deref().unwrap_or_default());
        for (name, value) in &self.backend {
            pinned.part("backend").part(name).part(value.to_string());
        }
        for (name, script) in settings.hooks.into_iter().flat_map(Hooks::scripts) {
            pinned.part("hook").part(name).part(script);
        }
        pinned.part(settings.terraform.to_string());
        if let Some(operation) = &self.operation {
            pinned.part("operation").part(operation.request(""));
        }
        if let Some(cluster) = &self.cluster {
            pinned.part("cluster").part(cluster.place());
            credentials.part(json!(cluster).to_string());
        }
        if let (Some(release), Some(helm)) = (&self.release, settings.helm) {
            release.hash_into(pinned.part(helm.to_string()));
        }
        for (path, outputs) in &self.unit.dependencies {
            let outputs = outputs.as_ref().map(crate::terragrunt::as_the_engine_prints);
            pinned.part("unit").part(path).part(outputs.unwrap_or_default());
        }
        if let Some(version) = spec.as_stack().and_then(|spec| spec.engine.terragrunt.as_ref()) {
            pinned.part("terragrunt").part(version);
        }
        self.unit.age_keys.iter().for_each(|keys| _ = credentials.part(keys));
        if !self.leased.is_empty() {
            credentials.part(json!(self.leased).to_string());
        }
        self.grants.iter().for_each(|grant| grant.hash_into(&mut credentials));
        Fingerprint {
            inputs: key.seal(&pinned.digest()),
            credentials: key.seal(&credentials.digest()),
            state: Fingerprint::of_state(key, state),
        }
    }
}

/// The fields of a spec that change what a plan does. Stored fingerprints depend on their form.
struct Settings<'a> {
    program: &'a str,
    version: &'a str,
    hooks: Option<&'a Hooks>,
    terraform: serde_json::Value,
    helm: Option<serde_json::Value>,
}

impl<'a> Settings<'a> {
    fn of(spec: &'a SubjectSpec) -> Self {
        match spec {
            SubjectSpec::Stack(spec) => Self {
                program: spec.engine.name.program(),
                version: spec.engine.version.as_deref().unwrap_or_default(),
                hooks: spec.hooks.as_ref(),
                // With the webhooks in it, a plan that one has not seen does not stay approved.
                terraform: json!([
                    [spec.targets, spec.source_root, spec.generated_var_file],
                    spec.plan_webhooks
                ]),
                helm: None,
            },
            // Stored fingerprints of Releases include a Stack's defaults, so these values must not change.
            SubjectSpec::Release(spec) => Self {
                program: "tofu",
                version: "",
                hooks: None,
                terraform: json!([[[], null, null], []]),
                helm: Some(json!([
                    spec.hooks,
                    spec.crds,
                    spec.take_ownership,
                    spec.create_namespace,
                    spec.ignore
                ])),
            },
        }
    }
}

impl Fingerprint {
    /// Stands for the state of a Stack that has none yet, or that has its own backend.
    pub const NO_STATE: &str = "none";

    /// The `state` of a fingerprint.
    pub fn of_state(key: &HashKey, state: Option<&Digest>) -> String {
        state.map_or_else(|| Self::NO_STATE.into(), |digest| key.seal(digest))
    }

    /// The id of the plan with this `content`, made by the Stack `uid` after `applies` applies.
    ///
    /// The count makes an approval good for one apply: the same drift a second time, even on the
    /// same state, has another id.
    pub fn plan_id(&self, key: &HashKey, content: &Digest, uid: &str, applies: i64) -> PlanId {
        let mut hasher = Hasher::default();
        hasher.part(content.as_str()).part(&self.inputs).part(&self.state);
        PlanId::from_hash(key.sign(&hasher.part(uid).part(applies.to_be_bytes()).digest()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(change: impl FnOnce(&mut Inputs, &mut i64, &mut &str)) -> PlanId {
        let spec = SubjectSpec::Stack(serde_json::from_str(r#"{"source": {}}"#).unwrap());
        let mut inputs = Inputs {
            module: Digest::of("module"),
            variables: BTreeMap::new(),
            env: BTreeMap::new(),
            files: BTreeMap::new(),
            cli_config: None,
            backend: BTreeMap::new(),
            backend_type: None,
            operation: None,
            grants: Vec::new(),
            cluster: None,
            release: None,
            leased: Vec::new(),
            secrets: Secrets::default(),
            secret_inputs: SecretInputs::default(),
            unit: UnitInputs::default(),
            unknown: BTreeMap::new(),
        };
        let (mut applies, mut uid) = (0, "uid");
        change(&mut inputs, &mut applies, &mut uid);
        let key = HashKey::new([7; 32]);
        let fingerprint = inputs.fingerprint(&key, &spec, Action::Apply, None);
        fingerprint.plan_id(&key, &Digest::of("changes"), uid, applies)
    }

    fn variable(inputs: &mut Inputs, ephemeral: bool) {
        inputs.variables.insert("v".into(), Variable { value: Json::Null, ephemeral });
    }

    fn env(inputs: &mut Inputs, credential: bool) {
        inputs.env.insert("E".into(), EnvValue { value: "1".into(), credential });
    }

    #[test]
    fn everything_pinned_changes_the_id() {
        let plain = id(|_, _, _| {});
        assert_ne!(plain, id(|inputs, _, _| variable(inputs, false)));
        assert_ne!(plain, id(|inputs, _, _| env(inputs, false)));
        assert_ne!(plain, id(|inputs, _, _| inputs.module = Digest::of("other")));
        assert_ne!(plain, id(|_, applies, _| *applies = 1));
        assert_ne!(plain, id(|_, _, uid| *uid = "other"));
    }

    #[test]
    fn credentials_leave_the_id_alone() {
        let plain = id(|_, _, _| {});
        assert_eq!(plain, id(|inputs, _, _| variable(inputs, true)));
        assert_eq!(plain, id(|inputs, _, _| env(inputs, true)));
    }
}
