//! Reading the values that a spec names: in Secrets, ConfigMaps, other Stacks and Vault.

pub(crate) mod cluster;
pub(crate) mod decryption;
pub(crate) mod grants;
pub(crate) mod profile;
pub(crate) mod vault;

use std::collections::BTreeMap;

use furrow_api::{
    KeyRef, NameRef, ObjectKind, OutputRef, Reason, Subject, Substitution, ValueFrom, Var,
    VarsFrom, VaultRef,
};
use furrow_core::forecast::Expected;
use furrow_core::secrecy::{Origin, SecretInputs, Variant, of_variants};
use furrow_core::{Json, Leased, Masker, Outputs, Problem, Secrets, Use, substitute};

use crate::{Data, Parts};

/// The data of ConfigMaps, or `None` for one that does not exist.
pub(crate) type ConfigMaps = BTreeMap<(ObjectKind, NameRef), Option<Data>>;

/// A value. If it is secret, it has the name of where it is from, such as `Secret db`.
pub(crate) enum Value {
    /// From an object, or from the spec. Its type is whatever its user declares.
    Bytes(Vec<u8>, Option<String>),
    /// From a Stack or from Vault.
    Typed(Json, Option<String>),
}

/// Reads each object once, so that its keys agree with each other.
pub(crate) struct Lookup<'a> {
    pub parts: &'a Parts,
    pub stack: &'a Subject,
    /// Whether a value that can't be had is left out, as for a destroy.
    pub lenient: bool,
    /// What to tell a person who has put a dynamic secret where it would be kept.
    pub advice_on_dynamic_secrets: &'static str,
    /// The secret values that have been used.
    pub secrets: Secrets,
    /// The variables and the files that they are in.
    pub secret_inputs: SecretInputs,
    /// The dynamic secrets that have been named.
    pub leased: Vec<Leased>,
    /// Whether what is looked up now is something that a rollback brings back.
    pub is_for_plain_inputs: bool,
    /// The ConfigMaps of those inputs. One that is here already is not read.
    pub config_maps: ConfigMaps,
    /// In a forecast, the outputs that will change.
    pub expected: Expected,
    /// Whether what is looked up now may be such an output. Elsewhere it could send a credential to another place.
    pub takes_expected: bool,
    /// Whether a stand-in has been taken for one that is not known yet.
    pub has_stand_ins: bool,
    vault: &'a mut vault::Known,
    objects: BTreeMap<(ObjectKind, NameRef), Option<Data>>,
    outputs: BTreeMap<NameRef, Outputs>,
}

impl Value {
    pub fn is_secret(&self) -> bool {
        matches!(self, Self::Bytes(_, Some(_)) | Self::Typed(_, Some(_)))
    }

    /// If the value is secret, returns a label for it: `user`, which says what the value is for, and then its source.
    pub fn secret_input(&self, user: &str) -> Option<String> {
        let (Self::Bytes(_, source) | Self::Typed(_, source)) = self;
        source.as_ref().map(|source| format!("{user} ({source})"))
    }

    fn of_object(bytes: &[u8], kind: ObjectKind, name: &NameRef) -> Self {
        Self::Bytes(bytes.into(), (kind == ObjectKind::Secret).then(|| format!("Secret {name}")))
    }

    pub fn into_bytes(self) -> Vec<u8> {
        match self {
            Self::Bytes(bytes, _) => bytes,
            Self::Typed(value, _) => value.to_text().into(),
        }
    }

    /// A string as it is, and any other type as JSON.
    pub fn into_text(self, user: &str) -> Result<String, Problem> {
        furrow_core::decode(&self.into_bytes()).map_err(|_| {
            let message = format!("The value for {user} is not UTF-8 text. Store it in base64, and decode it in the module");
            Problem::new(Reason::InvalidInput, message)
        })
    }
}

impl<'a> Lookup<'a> {
    pub fn new(parts: &'a Parts, stack: &'a Subject, vault: &'a mut vault::Known) -> Self {
        let (secrets, secret_inputs, leased, objects, outputs) = Default::default();
        Self {
            parts,
            stack,
            lenient: false,
            expected: Expected::default(),
            takes_expected: false,
            has_stand_ins: false,
            is_for_plain_inputs: false,
            config_maps: ConfigMaps::new(),
            advice_on_dynamic_secrets: "Use a KV secret",
            secrets,
            secret_inputs,
            leased,
            vault,
            objects,
            outputs,
        }
    }

    /// Turns an error into `Ok(None)` if the lookup is lenient, and otherwise returns `result` unchanged.
    pub fn excuse<T>(&self, result: Result<Option<T>, Problem>) -> Result<Option<T>, Problem> {
        result.or_else(|problem| if self.lenient { Ok(None) } else { Err(problem) })
    }

    /// The value that `user` needs. `None` if it is optional and missing, or is a dynamic secret,
    /// which is noted for `target` and refused if there is none.
    pub async fn value(
        &mut self,
        from: &ValueFrom,
        user: &str,
        target: Option<Use>,
    ) -> Result<Option<Value>, Problem> {
        let found = match from.origin() {
            Some(furrow_api::Origin::Key(kind, key)) => self.key(kind, key, user).await,
            Some(furrow_api::Origin::Output(output)) => Box::pin(self.output(output, user)).await,
            Some(furrow_api::Origin::Vault(secret)) => self.vault(secret, user, target).await,
            None => Ok(None),
        };
        self.excuse(found)
    }

    /// The keys of those objects whose `overrides` is as given. Later ones win.
    pub async fn all(
        &mut self,
        sources: &[VarsFrom],
        overrides: bool,
        user: &str,
    ) -> Result<BTreeMap<String, Value>, Problem> {
        let mut values = BTreeMap::new();
        for source in sources.iter().filter(|source| source.overrides == overrides) {
            let Some((kind, wanted)) = source.target() else { continue };
            let data = self
                .object(kind, wanted.object(), wanted.optional, user)
                .await
                .map(Option::<&Data>::cloned);
            let Some(data) = self.excuse(data)? else { continue };
            let all = data.keys().filter(|_| source.keys.is_empty()).map(|key| (key, key));
            let chosen =
                source.keys.iter().map(|one| (&one.key, one.name.as_ref().unwrap_or(&one.key)));
            for (key, name) in all.chain(chosen) {
                match data.get(key) {
                    Some(bytes) => drop(values.insert(
                        format!("{}{name}", source.prefix),
                        Value::of_object(bytes, kind, &wanted.object()),
                    )),
                    None if wanted.optional || self.lenient => {}
                    None => return Err(Problem::missing_key(kind, &wanted.object(), key, user)),
                }
            }
        }
        Ok(values)
    }

    /// The variable's own value, with what it takes in from Secrets.
    pub async fn substituted(&mut self, var: &Var, value: Json) -> Result<Option<Value>, Problem> {
        let (user, mut named) = (format!("variable {:?}", var.name), BTreeMap::new());
        for Substitution { name, secret_ref } in &var.substitute {
            let data = self
                .object(ObjectKind::Secret, secret_ref.object(), secret_ref.optional, &user)
                .await
                .map(Option::<&Data>::cloned);
            let data = self.excuse(data)?.unwrap_or_default();
            let entry = |(key, bytes): (&String, &Vec<u8>)| {
                let text = str::from_utf8(bytes).ok()?;
                // Up to version 0.14, tofu-controller stored an output's type under the key `NAME.type`.
                let is_typed = [Outputs::TYPE, ".type"]
                    .iter()
                    .any(|end| data.contains_key(&format!("{key}{end}")));
                let typed = if is_typed { Json::parse(text).ok() } else { None };
                Some((key.clone(), typed.unwrap_or_else(|| Json::String(text.into()))))
            };
            named.insert(name.as_str(), Json::Object(data.iter().filter_map(entry).collect()));
        }
        let find = |name: &str| {
            named.get(name).ok_or(format!("names {name:?}, which is not in its substitute"))
        };
        let filled = substitute(&value, &find).map_err(|why| {
            Problem::new(Reason::InputNotFound, format!("The value of {user} {why}"))
        });
        let Some(filled) = self.excuse(filled.map(Some))? else { return Ok(None) };
        // What the spec says itself is no secret, and a diff needs it.
        let texts = Vec::from_iter(filled.leaves().into_iter().filter_map(Json::as_str));
        for leaf in named.values().flat_map(Json::leaves) {
            let mut own = Secrets::default();
            own.add_value(leaf);
            let masker = Masker::new(&own);
            if texts.iter().any(|text| masker.finds(text)) {
                self.secrets.extend(&own);
            }
        }
        let names =
            Vec::from_iter(var.substitute.iter().map(|one| one.secret_ref.object().to_string()));
        let origin = Origin::new(format!("{user} (Secret {})", names.join(", ")));
        let written = Variant { value: &(&value).into(), input: None };
        let taint = of_variants(&(&filled).into(), &[written], &origin);
        self.secret_inputs.variables.insert(var.name.clone(), taint.for_storage());
        Ok(Some(Value::Typed(filled, None)))
    }

    async fn object(
        &mut self,
        kind: ObjectKind,
        name: NameRef,
        optional: bool,
        user: &str,
    ) -> Result<Option<&Data>, Problem> {
        let key = (kind, name);
        let is_plain = self.is_for_plain_inputs && kind == ObjectKind::ConfigMap;
        let objects = if is_plain { &mut self.config_maps } else { &mut self.objects };
        if !objects.contains_key(&key) {
            objects.insert(key.clone(), self.parts.values.read(self.stack, kind, &key.1).await?);
        }
        match objects.get(&key).and_then(Option::as_ref) {
            None if !optional => Err(Problem::missing(kind, &key.1, user)),
            found => Ok(found),
        }
    }

    /// The value of an object's key. `None` if it is optional and missing.
    pub async fn key(
        &mut self,
        kind: ObjectKind,
        wanted: &KeyRef,
        user: &str,
    ) -> Result<Option<Value>, Problem> {
        let (name, key) = (wanted.object(), &wanted.key);
        match self
            .object(kind, name.clone(), wanted.optional, user)
            .await?
            .and_then(|data| named(data, key))
        {
            Some(bytes) => Ok(Some(Value::of_object(bytes, kind, &name))),
            None if wanted.optional => Ok(None),
            None => Err(Problem::missing_key(kind, &name, key, user)),
        }
    }

    /// If the value is an output that is not wholly known yet: what is known of it, and the marks of the rest.
    pub async fn partly_known(&self, from: &ValueFrom) -> Result<Option<(Value, Json)>, Problem> {
        let Some(wanted) = &from.stack_output else { return Ok(None) };
        let (name, key) = (wanted.object(), wanted.object().key(&self.stack.key().namespace));
        let Some(planned) = self.expected.unknown(&key, &wanted.output) else { return Ok(None) };
        // This fails unless the Stack may read it.
        self.parts.values.stack(self.stack, &key).await?;
        let source = planned.output.is_secret().then(|| format!("an output of the Stack {name}"));
        Ok(Some((Value::Typed(planned.output.value.clone(), source), planned.unknown.clone())))
    }

    /// From the store, since a status has lost the sensitive outputs and the digits of long numbers.
    async fn output(&mut self, wanted: &OutputRef, user: &str) -> Result<Option<Value>, Problem> {
        let (name, key) = (wanted.object(), wanted.object().key(&self.stack.key().namespace));
        if !self.outputs.contains_key(&name) {
            let stored = match self.parts.values.stack(self.stack, &key).await? {
                Some(other) => Some(stored_outputs(self.parts, &other).await?),
                None => None,
            };
            let outputs = self.expected.outputs(&key, stored);
            self.outputs.insert(
                name.clone(),
                outputs.ok_or_else(|| Problem::missing("Stack", &name, user))?,
            );
        }
        if self.expected.changes(&key, &wanted.output) && !self.takes_expected {
            let message = format!(
                "The output {:?} of the Stack {name} changes, and {user} gets no value that has not been applied",
                wanted.output
            );
            return Err(Problem::new(Reason::AwaitingDependency, message));
        }
        self.has_stand_ins |= self.expected.unknown(&key, &wanted.output).is_some();
        let Some(outputs) = self.outputs.get(&name) else { return Ok(None) };
        match outputs.0.get(&wanted.output) {
            Some(output) => Ok(Some(Value::Typed(
                output.value.clone(),
                output.is_secret().then(|| format!("an output of the Stack {name}")),
            ))),
            None if wanted.optional => Ok(None),
            None => Err(Problem::new(
                Reason::InputNotFound,
                format!(
                    "The Stack {name} has no output {:?}, which {user} needs. It has: {}",
                    wanted.output,
                    outputs.names()
                ),
            )),
        }
    }

    async fn vault(
        &mut self,
        wanted: &VaultRef,
        user: &str,
        target: Option<Use>,
    ) -> Result<Option<Value>, Problem> {
        let path = &wanted.path;
        let refuse = |message| Err(Problem::new(Reason::InvalidSpec, message));
        match (self.vault.read(self.parts, self.stack, path).await?, target) {
            (Some(_), _) if !wanted.parameters.is_empty() => {
                refuse(format!("{path} is in a KV engine, which takes no parameters"))
            }
            (Some(secret), _) => {
                Ok(Some(Value::Typed(furrow_vault::value(secret, wanted)?, Some("Vault".into()))))
            }
            (None, Some(target)) => {
                self.leased.push(Leased { secret: wanted.clone(), target });
                Ok(None)
            }
            (None, None) => refuse(format!(
                "{path} in Vault is a dynamic secret, and {user} would keep it after it is revoked. {}",
                self.advice_on_dynamic_secrets
            )),
        }
    }
}

pub(crate) async fn stored_outputs(parts: &Parts, stack: &Subject) -> Result<Outputs, Problem> {
    // A Stack that names another's state does not have that one's outputs to grant.
    Ok(match parts.own_state_store(stack).await? {
        Some(state_store) => state_store.outputs().await?.unwrap_or_default(),
        None => Outputs::default(),
    })
}

/// The value of `key`, or of the only key that `*END` stands for.
fn named<'a>(data: &'a Data, key: &str) -> Option<&'a Vec<u8>> {
    let Some(end) = key.strip_prefix('*') else { return data.get(key) };
    let mut found = data.iter().filter(|(name, _)| name.ends_with(end));
    found.next().filter(|_| found.next().is_none()).map(|(_, value)| value)
}

/// Whether an output that the Stack needs does not exist yet.
pub(crate) async fn lacks_output(parts: &Parts, stack: &Subject) -> bool {
    let mut vault = vault::Known::default();
    let mut lookup = Lookup::new(parts, stack, &mut vault);
    for wanted in stack.spec.values().filter_map(|from| from.stack_output.as_ref()) {
        if lookup
            .output(wanted, "")
            .await
            .is_err_and(|problem| problem.reason == Reason::InputNotFound)
        {
            return true;
        }
    }
    false
}
