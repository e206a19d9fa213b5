//! The `RunnerProfile` kind.

#![allow(clippy::duplicated_attributes, reason = "printer columns of one type are not duplicates")]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::names;
use crate::{ClusterRef, Span};

/// Settings for the runners that plan and apply.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "furrow.dev",
    version = "v1",
    kind = "RunnerProfile",
    namespaced,
    category = "furrow",
    doc = "The pods that run plans and applies, and their service account. They run in the profile's namespace, or in another cluster.",
    printcolumn(name = "Account", type_ = "string", json_path = ".spec.serviceAccountName"),
    printcolumn(name = "Isolation", type_ = "string", json_path = ".spec.isolation"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct RunnerProfileSpec {
    /// Another cluster to run the pods in. Its references resolve in the profile's namespace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterRef>,
    /// The pods' namespace in that cluster. Defaults to the profile's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = names::NAMESPACE_NAME))]
    pub namespace: Option<String>,
    /// The pods' service account. Without one they get no token, and so have no Kubernetes rights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub service_account_name: Option<String>,
    /// What may share a runner. Repository: one namespace's Stacks with the same repository and branch.
    /// Stack: one Stack. Run: one plan or apply.
    #[serde(default)]
    pub isolation: Isolation,
    /// How long an idle runner is kept. Defaults to the controller's setting.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<Span>,
    /// A custom runner image. It need not contain Furrow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub image: Option<String>,
    /// The runner's requests and limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// A volume that caches providers and engines across pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_cache: Option<Claim>,
    /// Run providers behind a proxy that caches schemas and records changes for crash recovery. Defaults to true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_proxy: Option<bool>,
    /// The disk limit for a runner's working folders, and the same again for a pod's own provider cache.
    /// Above it, the least recently used are removed. Defaults to 2048.
    #[serde(default, rename = "diskBudgetMiB", skip_serializing_if = "Option::is_none")]
    pub disk_budget_mib: Option<u32>,
    /// A volume for the state of modules without a remote backend. By default Furrow stores it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_volume: Option<Claim>,
    /// Also print each plan's and apply's log, with secrets masked, in the pod's log.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub print_logs: bool,
    /// A strategic merge patch for the pod, applied last. The container is named runner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::values::schema::any_object")]
    pub pod_template: Option<serde_json::Value>,
}

/// What one runner may serve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Isolation {
    /// The Stacks of one namespace with the same repository and branch.
    #[default]
    Repository,
    /// One Stack.
    Stack,
    /// One plan or one apply.
    Run,
}

/// A container's requests and limits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    /// Resource requests.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, IntOrString>,
    /// Resource limits.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, IntOrString>,
}

/// A PersistentVolumeClaim in the profile's namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    /// The PersistentVolumeClaim's name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub claim_name: String,
}

impl RunnerProfileSpec {
    /// The bytes that a runner's working folders may take.
    pub fn disk_budget(&self) -> u64 {
        u64::from(self.disk_budget_mib.unwrap_or(2048)) << 20
    }

    /// The first field that is set, and that only a pod can honour.
    pub fn pod_field(&self) -> Option<&'static str> {
        let fields = [
            ("cluster", self.cluster.is_some()),
            ("serviceAccountName", self.service_account_name.is_some()),
            ("image", self.image.is_some()),
            ("resources", self.resources.is_some()),
            ("providerCache", self.provider_cache.is_some()),
            ("stateVolume", self.state_volume.is_some()),
            ("printLogs", self.print_logs),
            ("podTemplate", self.pod_template.is_some()),
        ];
        fields.into_iter().find_map(|(name, set)| set.then_some(name))
    }
}
