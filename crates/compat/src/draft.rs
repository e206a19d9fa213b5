//! A Stack in the making, and what both translations do to one.

use std::collections::BTreeMap;

use furrow_api::{EngineName, RunnerProfile, Subject, is_reserved_env, names};
use k8s_openapi::api::core::v1::{EnvFromSource, EnvVar, EnvVarSource};
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::fields::{push, put, trimmed};
use crate::{Front, PROFILE};

/// What a translation must know of the cluster.
#[derive(Clone, Default)]
pub struct Surroundings {
    /// Whether runners are pods.
    pub pods: bool,
    /// The engine that has had the state, if that is known.
    pub engine: Option<EngineName>,
    /// The service account that [`Front::usual_account`] has found.
    pub account: Option<String>,
}

/// The result of translating a `Terraform` object: a Stack and the objects that it needs.
pub struct Translation {
    /// Its Stack.
    pub stack: Subject,
    /// That Stack's profile, which others with the same pods share.
    pub profile: Option<RunnerProfile>,
    /// The manifest of a service account that its pods need.
    pub account: Option<Value>,
    /// The manifest of the PersistentVolumeClaim that holds the state.
    pub claim: Option<Value>,
    /// The labels that the Secret with its state must have.
    pub state_labels: BTreeMap<String, String>,
    /// The name and the labels of a ConfigMap for its newest plan as text.
    pub readable_plan: Option<(String, BTreeMap<String, String>)>,
    /// How each field that is set works differently, a sentence each.
    pub differences: Vec<String>,
}

pub(crate) struct Draft<'a> {
    pub front: &'a Front,
    pub around: &'a Surroundings,
    pub spec: Value,
    /// The RunnerProfile's spec. Its pod template is built from `pod_metadata`, `pod` and `container`.
    pub profile: Value,
    pub pod_metadata: Value,
    pub pod: Value,
    pub container: Value,
    pub account: Option<Value>,
    pub claim: Option<Value>,
    pub state_labels: BTreeMap<String, String>,
    pub readable_plan: Option<(String, BTreeMap<String, String>)>,
    differences: Vec<String>,
}

/// A name as a label's value can hold it.
pub(crate) fn label(name: &str) -> String {
    match name.len() {
        ..=63 => name.into(),
        _ => format!("{name:.46}-{}", names::short_hash(&[name], 16)),
    }
}

fn is_variable(name: &str) -> bool {
    name.contains(|c: char| c.is_ascii_uppercase() || c == '_')
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

impl<'a> Draft<'a> {
    pub fn new(front: &'a Front, around: &'a Surroundings) -> Self {
        Self {
            front,
            around,
            spec: json!({"onDelete": if front.destroys() { "Destroy" } else { "Keep" }}),
            profile: json!({}),
            pod_metadata: json!({}),
            pod: json!({}),
            container: json!({"name": names::RUNNER_CONTAINER}),
            account: None,
            claim: None,
            state_labels: BTreeMap::new(),
            readable_plan: None,
            differences: Vec::new(),
        }
    }

    /// Notes a difference, if it applies.
    pub fn differs(&mut self, applies: bool, how: &str) {
        if applies && !self.differences.iter().any(|known| known == how) {
            self.differences.push(how.into());
        }
    }

    /// Notes that a field that is set does nothing for want of pods.
    pub fn needs_pods(&mut self, is_set: bool, field: &str) {
        self.differs(
            is_set && !self.around.pods,
            &format!("{field} has no effect, since this controller's runners are processes"),
        );
    }

    /// A reference to a key, as a Stack writes it, if a Stack can.
    pub fn value_from(from: &EnvVarSource) -> Option<Value> {
        let of = |kind: &str, key: Value| json!({kind: trimmed(key)});
        (from.secret_key_ref.as_ref().map(|key| of("secretKeyRef", json!(key))))
            .or(from.config_map_key_ref.as_ref().map(|key| of("configMapKeyRef", json!(key))))
    }

    /// Gives the engine a container's environment. In the Stack, and not in the pod, it is masked
    /// and watched.
    pub fn environment(
        &mut self,
        field: &str,
        env: &[EnvVar],
        whole: &[EnvFromSource],
    ) -> Result<(), String> {
        whole.iter().for_each(|from| push(&mut self.spec["envFrom"], json!(from)));
        for EnvVar { name, value, value_from } in env {
            if name == "TF_WORKSPACE"
                && let Some(workspace) = value.as_deref()
            {
                self.spec["workspace"] = self.expand(field, workspace)?.into();
                continue;
            } else if is_reserved_env(name) {
                return Err(format!(
                    "{field}: {name} would change what the engine is told, behind the plan that is shown"
                ));
            }
            let own_field = value_from.as_ref().and_then(|from| from.field_ref.as_ref());
            let entry = match value_from.as_ref().map(Self::value_from) {
                None => {
                    json!({"name": name, "value": self.expand(field, value.as_deref().unwrap_or_default())?})
                }
                Some(Some(from)) => json!({"name": name, "valueFrom": from}),
                Some(None)
                    if own_field.is_some_and(|own| own.field_path == "metadata.namespace") =>
                {
                    json!({"name": name, "value": self.front.key().namespace})
                }
                Some(None) if name.starts_with("TF_VAR_") => {
                    return Err(format!(
                        "{field}: {name} comes from the pod, and so could not be pinned in a plan. Give it a value"
                    ));
                }
                Some(None) => {
                    self.needs_pods(true, &format!("{name} in {field}"));
                    put(
                        &mut self.container["env"],
                        "name",
                        json!({"name": name, "valueFrom": value_from}),
                    );
                    continue;
                }
            };
            put(&mut self.spec["env"], "name", entry);
        }
        Ok(())
    }

    /// Puts in earlier variables as Kubernetes does: `$(NAME)` is one's value, and `$$` is `$`.
    fn expand(&self, field: &str, mut text: &str) -> Result<String, String> {
        let (mut expanded, lists) = (String::new(), [&self.spec["env"], &self.container["env"]]);
        while let Some((before, after)) = text.split_once('$') {
            let reference = after.strip_prefix('(').and_then(|rest| rest.split_once(')'));
            let earlier = reference.and_then(|(name, rest)| {
                let mut known = lists.iter().filter_map(|list| list.as_array()).flatten();
                Some((name, known.find(|known| known["name"] == name)?["value"].as_str(), rest))
            });
            let (value, rest) = match earlier {
                Some((_, Some(value), rest)) => (value, rest),
                Some((name, None, _)) => {
                    return Err(format!(
                        "{field}: $({name}) refers to a valueFrom variable, which Furrow does not expand. Store the whole value in a Secret"
                    ));
                }
                None if reference.is_some_and(|(name, _)| is_variable(name))
                    && self.spec["envFrom"].is_array() =>
                {
                    let name = reference.unwrap_or_default().0;
                    return Err(format!(
                        "{field}: $({name}) may refer to a key in envFrom, which Furrow does not expand. Write $$({name}) for the text itself"
                    ));
                }
                None => ("$", after.strip_prefix('$').unwrap_or(after)),
            };
            expanded.extend([before, value]);
            text = rest;
            if expanded.len() > 1 << 17 {
                return Err(format!("{field}: a value comes to over 128 KiB, the limit"));
            }
        }
        Ok(expanded + text)
    }

    /// Gives the pods a home at `path`, unless a volume is there already.
    pub fn home(&mut self, path: &str, volume: Value) {
        let mut mounts = self.container["volumeMounts"].as_array().into_iter().flatten();
        if !mounts.any(|mount| mount["mountPath"] == path) {
            push(
                &mut self.container["volumeMounts"],
                json!({"name": volume["name"], "mountPath": path}),
            );
            put(&mut self.pod["volumes"], "name", volume);
        }
        put(&mut self.container["env"], "name", json!({"name": "HOME", "value": path}));
    }

    fn runner_profile(&mut self) -> Result<RunnerProfile, String> {
        self.pod["containers"] = json!([trimmed(self.container.take())]);
        self.profile["podTemplate"] = trimmed(
            json!({"metadata": trimmed(self.pod_metadata.take()), "spec": trimmed(self.pod.take())}),
        );
        let (system, spec) = (self.front.system, trimmed(self.profile.take()));
        let name = format!("{system}-{}", names::short_hash(&[&spec.to_string()], 12));
        let metadata = json!({"name": name, "namespace": self.front.key().namespace, "labels": {names::FRONT: system.to_string()}});
        serde_json::from_value(json!({"metadata": metadata, "spec": spec}))
            .map_err(|error| format!("Its runner's pod can't be made: {error}"))
    }

    pub fn finish(mut self) -> Result<Translation, String> {
        let (front, key) = (self.front, self.front.key());
        let profile = self.around.pods.then(|| self.runner_profile()).transpose()?;
        let mut labels = json!({names::FRONT: front.system.to_string()});
        if let Some(name) = profile.as_ref().map(ResourceExt::name_any) {
            (self.spec["runnerProfile"], labels[PROFILE]) = (json!({"name": name}), name.into());
        }
        let (field, keeps) = front.keeping();
        let mut annotations = json!({
            names::FRONT_UID: front.owner().uid,
            names::FRONT_KEEP: format!("set {field} to {keeps}"),
            names::TAKEN_OVER: "",
        });
        if front.was_applied() {
            (annotations[names::TAKEN_OVER], annotations[names::OWNS_STATE]) =
                (names::WAS_APPLIED.into(), "".into());
        }
        let metadata = json!({"name": key.name, "namespace": key.namespace, "labels": labels, "annotations": annotations});
        let unfit = |why: String| format!("Its Stack would not be valid: {why}");
        let stack: Subject =
            serde_json::from_value(json!({"metadata": metadata, "spec": trimmed(self.spec)}))
                .map_err(|error| unfit(error.to_string()))?;
        stack.violations().first().map_or(Ok(()), |violation| Err(unfit(violation.to_string())))?;
        let Self { account, claim, state_labels, readable_plan, differences, .. } = self;
        let [account, claim] = [account, claim].map(|one| one.filter(|_| profile.is_some()));
        Ok(Translation { stack, profile, account, claim, state_labels, readable_plan, differences })
    }
}
