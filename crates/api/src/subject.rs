//! What Runs are made for: a Stack or a Release.
//!
//! There is one flow for both kinds, and it works on a [`Subject`]. What the kinds' specs have in
//! common is read through [`SubjectSpec`]. What only one of them has is left to that kind's driver.

mod metadata;
pub(crate) mod names;
mod spec;
mod status;
mod suspension;
mod uses;

use std::borrow::Cow;

use k8s_openapi::api::core::v1::ObjectReference;
use kube::Resource;
use kube::api::{ApiResource, ObjectMeta};
use kube::core::DynamicResourceScope;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

pub use self::spec::{Editable, SubjectSpec};
pub use self::suspension::Suspension;
use crate::manifests::UNOBSERVED;
use crate::{Release, ReleaseStatus, Stack, StackKey, StackStatus, SubjectKind};

/// A Stack or a Release. It is serialized as the API server has it.
#[derive(Clone, Debug)]
pub struct Subject {
    /// Its metadata.
    pub metadata: ObjectMeta,
    /// Its spec, which tells its kind.
    pub spec: SubjectSpec,
    /// Its status. A Release's has only some of these fields.
    pub status: Option<StackStatus>,
}

impl Subject {
    /// A subject with only a name and a spec.
    pub fn new(name: &str, spec: SubjectSpec) -> Self {
        let metadata = ObjectMeta { name: Some(name.into()), ..ObjectMeta::default() };
        Self { metadata, spec, status: None }
    }

    /// Reads a Stack or a Release. A manifest with no kind is a Stack's.
    pub fn from_manifest(mut manifest: Value) -> serde_json::Result<Self> {
        let mut subject = if manifest["kind"] == "Release" {
            let status: Option<StackStatus> = serde_json::from_value(manifest["status"].take())?;
            let Release { metadata, spec, .. } = serde_json::from_value(manifest)?;
            Self { metadata, spec: spec.into(), status }
        } else {
            serde_json::from_value::<Stack>(manifest)?.into()
        };
        // The CRD's default for the status stands for none.
        if let Some(status) = &mut subject.status
            && status.observed_generation.take_if(|seen| *seen == UNOBSERVED).is_some()
            && *status == StackStatus::default()
        {
            subject.status = None;
        }
        Ok(subject)
    }

    /// The Stack or the Release, as the API server has it.
    pub fn manifest(&self) -> Value {
        let Self { metadata, spec, status } = self.clone();
        match spec {
            SubjectSpec::Stack(spec) => json!(Stack { metadata, spec: *spec, status }),
            SubjectSpec::Release(spec) => {
                let status = ReleaseStatus::deserialize(json!(status)).ok();
                json!(Release { metadata, spec: *spec, status })
            }
        }
    }

    /// Who has approved its waiting Run and who is still needed, if a Policy demands approvals.
    pub fn approvals(&self) -> Option<&crate::ApprovalTally> {
        self.status.as_ref()?.record.approvals.as_ref()
    }

    /// What it will have to change once the plans that wait in its dependencies are applied.
    pub fn forecast(&self) -> Option<&crate::ForecastStatus> {
        self.status.as_ref()?.record.forecast.as_ref()
    }

    /// Which of the two it is.
    pub fn subject_kind(&self) -> SubjectKind {
        self.spec.kind()
    }

    /// A reference to it.
    pub fn reference(&self) -> ObjectReference {
        self.object_ref(&self.subject_kind())
    }

    /// The namespace and the name that Helm knows a Release by.
    pub fn helm_key(&self) -> Option<StackKey> {
        match &self.spec {
            SubjectSpec::Stack(_) => None,
            SubjectSpec::Release(spec) => Some(spec.helm_key(StackKey::of(self))),
        }
    }
}

impl SubjectKind {
    /// Where the API server has it.
    pub fn resource(self) -> ApiResource {
        match self {
            Self::Stack => ApiResource::erase::<Stack>(&()),
            Self::Release => ApiResource::erase::<Release>(&()),
        }
    }
}

impl From<Stack> for Subject {
    fn from(Stack { metadata, spec, status }: Stack) -> Self {
        Self { metadata, spec: spec.into(), status }
    }
}

impl Serialize for Subject {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.manifest().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Subject {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_manifest(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl Resource for Subject {
    type DynamicType = SubjectKind;
    type Scope = DynamicResourceScope;

    fn kind(kind: &SubjectKind) -> Cow<'_, str> {
        kind.resource().kind.into()
    }

    fn group(kind: &SubjectKind) -> Cow<'_, str> {
        kind.resource().group.into()
    }

    fn version(kind: &SubjectKind) -> Cow<'_, str> {
        kind.resource().version.into()
    }

    fn plural(kind: &SubjectKind) -> Cow<'_, str> {
        kind.resource().plural.into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
