//! What Runs are made for: a Stack or a Release.
//!
//! There is one flow, and it works on [`Stack`]s. A Release is read into one whose `spec.release`
//! is set, and is written back as a Release. In a [`StackKey`] its name is `release/NAME`, as people
//! write it, so the two kinds never share a key.

use std::fmt;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::ResourceExt;
use kube::api::ApiResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::stack::{default_max_plan_age, default_workspace};
use crate::{
    Engine, NameRef, Release, ReleaseSpec, ReleaseStatus, Span, Stack, StackKey, StackSpec,
    StackStatus, Timeouts, names,
};

const RELEASE: &str = "release/";

/// The kinds that Runs are made for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum SubjectKind {
    /// A Stack.
    #[default]
    Stack,
    /// A Release.
    Release,
}

impl SubjectKind {
    /// Both.
    pub const ALL: [Self; 2] = [Self::Stack, Self::Release];

    /// Where the API server has it.
    pub fn resource(self) -> ApiResource {
        match self {
            Self::Stack => ApiResource::erase::<Stack>(&()),
            Self::Release => ApiResource::erase::<Release>(&()),
        }
    }

    /// The key of the object of this kind that has `own` as its namespace and name.
    pub fn key(self, own: StackKey) -> StackKey {
        match self {
            Self::Stack => own,
            Self::Release => StackKey { name: format!("{RELEASE}{}", own.name), ..own },
        }
    }
}

impl fmt::Display for SubjectKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl StackKey {
    /// The kind that it is the key of.
    pub fn kind(&self) -> SubjectKind {
        if self.name.starts_with(RELEASE) { SubjectKind::Release } else { SubjectKind::Stack }
    }

    /// That object's own name.
    pub fn bare(&self) -> &str {
        self.name.strip_prefix(RELEASE).unwrap_or(&self.name)
    }
}

/// A Stack or a Release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dependency {
    /// Its kind.
    #[serde(default)]
    pub kind: SubjectKind,
    /// Its name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub name: String,
    /// Its namespace, if that is another, which must grant the reference.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = names::NAMESPACE_NAME))]
    pub namespace: Option<String>,
}

impl Dependency {
    /// A reference to `key` from the namespace `own`.
    pub fn to(key: &StackKey, own: &str) -> Self {
        Self {
            kind: key.kind(),
            name: key.bare().into(),
            namespace: NameRef::to(key, own).namespace,
        }
    }

    /// The first few in words, such as `the Stack "network"`.
    pub fn listed(all: &[Self]) -> String {
        let named = |one: &Self| format!("the {} {}", one.kind, one.object());
        let first = Vec::from_iter(all.iter().take(3).map(named)).join(", ");
        if all.len() > 3 { format!("{first} and {} more", all.len() - 3) } else { first }
    }

    /// The same, without its kind.
    pub fn object(&self) -> NameRef {
        NameRef { name: self.name.clone(), namespace: self.namespace.clone() }
    }

    /// What it refers to from the namespace `own`.
    pub fn key(&self, own: &str) -> StackKey {
        self.kind.key(self.object().key(own))
    }
}

impl From<ReleaseSpec> for StackSpec {
    fn from(release: ReleaseSpec) -> Self {
        let own = release.clone();
        // Helm allows its timeout anew for each hook, the wait, each test and a rollback.
        let apply = Span::seconds(own.timeout.duration().as_secs().saturating_mul(6))
            .max(Timeouts::default().apply);
        Self {
            source: own.source,
            path: own.path,
            include: Vec::new(),
            source_root: None,
            credentials: own.credentials,
            engine: Engine::default(),
            runner_profile: own.runner_profile,
            approval: own.approval,
            approve_plan: own.approve_plan,
            policy: own.policy,
            pull_requests: own.pull_requests,
            max_plan_age: default_max_plan_age(),
            drift: own.drift,
            drift_interval: own.drift_interval,
            on_delete: own.on_delete,
            destroy: false,
            targets: Vec::new(),
            depends_on: own.depends_on,
            rotation: None,
            cluster: own.cluster,
            vault: own.vault,
            vars: Vec::new(),
            vars_from: Vec::new(),
            var_files: own.values_files,
            generated_var_file: None,
            decryption: own.decryption,
            files: Vec::new(),
            hooks: None,
            plan_webhooks: Vec::new(),
            plan_secret: None,
            health_checks: Vec::new(),
            inventory: false,
            env: Vec::new(),
            env_from: Vec::new(),
            workspace: default_workspace(),
            state: None,
            backend: None,
            parallelism: None,
            suspend: own.suspend,
            timeouts: Timeouts { apply, ..Timeouts::default() },
            retry: own.retry,
            history_limit: own.history_limit,
            outputs: None,
            release: Some(release.into()),
        }
    }
}

impl Stack {
    /// Reads a Stack or a Release.
    pub fn from_manifest(mut manifest: Value) -> serde_json::Result<Self> {
        if manifest["kind"] != "Release" {
            return serde_json::from_value(manifest);
        }
        // A Release's status has some of the fields of a Stack's.
        let status: Option<StackStatus> = serde_json::from_value(manifest["status"].take())?;
        let Release { metadata, spec, .. } = serde_json::from_value(manifest)?;
        Ok(Self { metadata, spec: spec.into(), status })
    }

    /// The Stack or the Release, as the API server has it.
    pub fn manifest(&self) -> Value {
        let Some(spec) = self.spec.release.clone() else { return json!(self) };
        let status = ReleaseStatus::deserialize(json!(self.status)).ok();
        json!(Release { metadata: self.metadata.clone(), spec: *spec, status })
    }

    /// Which of the two it is.
    pub fn subject_kind(&self) -> SubjectKind {
        if self.spec.release.is_some() { SubjectKind::Release } else { SubjectKind::Stack }
    }

    /// A reference to it.
    pub fn reference(&self) -> ObjectReference {
        let own = kube::Resource::object_ref(self, &());
        ObjectReference { kind: Some(self.subject_kind().to_string()), ..own }
    }

    /// The namespace and the name that Helm knows a Release by.
    pub fn helm_key(&self) -> Option<StackKey> {
        let spec = self.spec.release.as_ref()?;
        Some(StackKey {
            namespace: spec.target_namespace.clone().or(self.namespace()).unwrap_or_default(),
            name: spec.release_name.clone().unwrap_or_else(|| self.name_any()),
        })
    }
}
