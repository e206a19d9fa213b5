//! The `RunnerProfile` kind.

#![allow(clippy::duplicated_attributes, reason = "printer columns of one type are not duplicates")]

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::values::names;
use crate::{ClusterRef, Span};

/// Where plans and applies run, and as whom.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "furrow.dev",
    version = "v1",
    kind = "RunnerProfile",
    namespaced,
    category = "furrow",
    doc = "Where plans and applies run, and as whom. Its pods run in its own namespace, or in another cluster.",
    printcolumn(name = "Account", type_ = "string", json_path = ".spec.serviceAccountName"),
    printcolumn(name = "Isolation", type_ = "string", json_path = ".spec.isolation"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
pub struct RunnerProfileSpec {
    /// The cluster in which the pods run, if that is another. What it names is beside the profile.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterRef>,
    /// Their namespace in that cluster. The default has the name of the profile's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = names::NAMESPACE_NAME))]
    pub namespace: Option<String>,
    /// The pods' service account. Without one they get no token, and so have no Kubernetes rights.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub service_account_name: Option<String>,
    /// What one runner may serve. Repository: the Stacks of one namespace on one repository.
    /// Stack: one Stack. Run: one plan or one apply.
    #[serde(default)]
    pub isolation: Isolation,
    /// How long a runner waits for more work before it goes. The default is the controller's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub idle_timeout: Option<Span>,
    /// An image of your own, which need not have Furrow in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 1024))]
    pub image: Option<String>,
    /// The runner's requests and limits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// A claim on which providers and engines outlast the pods.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_cache: Option<Claim>,
    /// Whether a proxy stands between the engine and its providers, to serve their schemas from a cache
    /// and to keep a journal of each apply. The default is true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider_proxy: Option<bool>,
    /// A claim that has the state of each module without a remote backend. Furrow then holds none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state_volume: Option<Claim>,
    /// Print the masked log of each plan and apply in the pod's own log too.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub print_logs: bool,
    /// A pod template, as a strategic merge patch over all the above. The container is named runner.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::values::schema::any_object")]
    pub pod_template: Option<serde_json::Value>,
}

/// What one runner may serve.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Isolation {
    /// The Stacks of one namespace on one repository.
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
    /// What it is promised.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, IntOrString>,
    /// The most that it may use.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, IntOrString>,
}

/// A PersistentVolumeClaim in the profile's namespace.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Claim {
    /// Its name.
    #[schemars(length(max = 253), regex(pattern = names::OBJECT_NAME))]
    pub claim_name: String,
}

impl RunnerProfileSpec {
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
