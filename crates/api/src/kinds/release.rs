//! The `Release` kind.

#![allow(clippy::duplicated_attributes, reason = "printer columns of one type are not duplicates")]

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::stack::{default_drift_interval, default_history_limit};
use crate::values::names;
use crate::{
    ApprovalMode, ClusterRef, Credential, Decryption, Dependency, DriftMode, HelmStatus, HostKey,
    NameRef, OnDelete, PlanId, PullRequests, Record, Retry, Source, Span, ValueFrom, Vault,
};

/// Which chart, with which values, and when to apply it.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "furrow.dev",
    version = "v1",
    kind = "Release",
    namespaced,
    category = "furrow",
    status = "ReleaseStatus",
    doc = "One Helm release.",
    printcolumn(
        name = "Ready",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].status"
    ),
    printcolumn(
        name = "Status",
        type_ = "string",
        json_path = ".status.conditions[?(@.type==\"Ready\")].message"
    ),
    printcolumn(name = "Revision", type_ = "string", json_path = ".status.revision"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "(has(self.releaseName) ? has(oldSelf.releaseName) && self.releaseName == oldSelf.releaseName : !has(oldSelf.releaseName)) && \
             (has(self.targetNamespace) ? has(oldSelf.targetNamespace) && self.targetNamespace == oldSelf.targetNamespace : !has(oldSelf.targetNamespace))",
    "message": "releaseName and targetNamespace can't be changed, since that is another release. Make another Release",
}]))]
pub struct ReleaseSpec {
    /// Where the chart comes from.
    pub source: Source,
    /// The chart's folder in the source. The default is the source's root.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 1024), extend("x-kubernetes-validations" = [{
        "rule": "!self.matches('(^/|(^|/)[.][.](/|$))')",
        "message": "must be a relative path without ..",
    }]))]
    pub path: String,
    /// Credentials for chart dependencies and submodules, matched by URL prefix.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub credentials: Vec<Credential>,
    /// The Helm release name. Defaults to the Release's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 53), regex(pattern = names::OBJECT_NAME))]
    pub release_name: Option<String>,
    /// The namespace of the release and of Helm's records. The default is the Release's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 63), regex(pattern = names::NAMESPACE_NAME))]
    pub target_namespace: Option<String>,
    /// Create the target namespace if it is missing.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub create_namespace: bool,
    /// The cluster to deploy to. Defaults to the runner's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<ClusterRef>,
    /// The RunnerProfile for Helm. Defaults to the one named default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner_profile: Option<NameRef>,
    /// Values files in the source, relative to the chart. Later ones win.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64), inner(length(min = 1, max = 1024)))]
    pub values_files: Vec<String>,
    /// Keys for SOPS-encrypted valuesFiles.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decryption: Option<Decryption>,
    /// YAML or JSON values documents. They override valuesFiles and earlier entries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub values_from: Vec<ValueFrom>,
    /// Inline values. They override valuesFrom.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::values::schema::any_object")]
    pub values: Option<Value>,
    /// Single values, like --set. They override all others.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024))]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["path"]))]
    pub set: Vec<Setting>,
    /// Paths of values to remove, including chart defaults. Use this instead of null, which kubectl
    /// apply drops.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 1024), inner(length(min = 1, max = 1024)))]
    pub unset: Vec<String>,
    /// The Vault server for valueFrom.vault.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vault: Option<Vault>,
    /// Which plans are applied automatically. Manual: none. AutoUnlessDeleting: those that don't
    /// delete or forget an object. Auto: all. Never: none, and none can be approved.
    #[serde(default)]
    pub approval: ApprovalMode,
    /// Approves the plan with this id, from status.pendingPlan. An old id has no effect.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(regex(pattern = "^([0-9a-f]{16})?$"))]
    pub approve_plan: Option<PlanId>,
    /// Plan rules and apply windows, in addition to those of Policy objects.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<crate::Guards>,
    /// Plan pull requests that target the source's branch, and comment on them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_requests: Option<PullRequests>,
    /// How to handle drift. Repair: plan a fix, subject to approval. Report: only show the plan.
    /// Ignore: don't check.
    #[serde(default)]
    pub drift: DriftMode,
    /// The time between drift checks, plus up to 10% jitter.
    #[serde(default = "default_drift_interval")]
    pub drift_interval: Span,
    /// Fields of existing objects that Furrow leaves unchanged.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub ignore: Vec<Ignored>,
    /// What deleting the Release does. Keep leaves it installed. Destroy uninstalls it, subject to approval.
    #[serde(default)]
    pub on_delete: OnDelete,
    /// Stacks and Releases to apply before this one, and destroy after it. Reading an output also adds a dependency.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub depends_on: Vec<Dependency>,
    /// How to handle the chart's crds folder. Create: install missing CRDs. Update: also update
    /// existing ones. Skip: do nothing.
    #[serde(default)]
    pub crds: CrdPolicy,
    /// Adopt existing objects that don't belong to this release.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub take_ownership: bool,
    /// Run the chart's hooks.
    #[serde(default = "yes")]
    pub hooks: bool,
    /// Wait until the workloads are ready and the Jobs are complete.
    #[serde(default = "yes")]
    pub wait: bool,
    /// The timeout for the wait, and for each hook and test.
    #[serde(default = "default_timeout")]
    pub timeout: Span,
    /// Fail early once a pod has been unable to start for this long. Pods waiting for a node get
    /// the full timeout.
    #[serde(default = "default_fail_after")]
    pub fail_after: Span,
    /// Run the chart's tests after each install and upgrade. If one fails, so does the release.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub test: bool,
    /// Roll back a failed upgrade to the last successful revision.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rollback: bool,
    /// Pause plans and applies. A running apply finishes.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub suspend: bool,
    /// How failed plans and applies are retried.
    #[serde(default)]
    pub retry: Retry,
    /// How many finished Runs and Helm revisions to keep.
    #[serde(default = "default_history_limit")]
    #[schemars(range(min = 1, max = 100))]
    pub history_limit: i32,
}

impl ReleaseSpec {
    /// The namespace and the name that Helm knows the Release with the key `own` by.
    pub fn helm_key(&self, own: crate::StackKey) -> crate::StackKey {
        crate::StackKey {
            namespace: self.target_namespace.clone().unwrap_or(own.namespace),
            name: self.release_name.clone().unwrap_or(own.name),
        }
    }
}

fn yes() -> bool {
    true
}

fn default_timeout() -> Span {
    Span::seconds(300)
}

fn default_fail_after() -> Span {
    Span::seconds(120)
}

/// One value. Set exactly one of value and valueFrom.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("oneOf" = [{"required": ["value"]}, {"required": ["valueFrom"]}]))]
pub struct Setting {
    /// The value's path, such as postgres.host, hosts[0] or annotations["example.com/a"].
    #[schemars(length(min = 1, max = 1024))]
    pub path: String,
    /// A string, number, boolean, list or map.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "crate::values::schema::any_value")]
    pub value: Option<Value>,
    /// A referenced value. Secret and ConfigMap values are strings. Outputs keep their type.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value_from: Option<ValueFrom>,
}

/// Fields that another controller manages.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Ignored {
    /// The objects' kind. The default is any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// Their name. The default is any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// Field paths, such as spec.replicas. [*] matches every list item.
    #[schemars(length(min = 1, max = 64), inner(length(min = 1, max = 1024)))]
    pub fields: Vec<String>,
}

/// What is done with a chart's `crds` folder. None of them is ever deleted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum CrdPolicy {
    /// Those that are missing are made.
    #[default]
    Create,
    /// All are kept as the chart has them.
    Update,
    /// Nothing.
    Skip,
}

/// The Release's status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReleaseStatus {
    /// The generation that the conditions describe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// Ready, Reconciling and Stalled.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The newest source revision seen, which the conditions describe.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The last planned revision. Later ones changed no file that is used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planned_revision: Option<String>,
    /// The id of the plan that waits for approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pending_plan: Option<PlanId>,
    /// The name of the newest Run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_run: Option<String>,
    /// The latest Helm revision, as of the last plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub helm: Option<HelmStatus>,
    /// SSH host keys trusted on first use, because no known_hosts was given.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub host_keys: Vec<HostKey>,
    /// Problems that don't block plans or applies.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The value of the furrow.dev/sync annotation that was last acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_sync: Option<String>,
    /// The value of the furrow.dev/cancel annotation that was last acted on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_handled_cancel: Option<String>,
    /// The controller's internal bookkeeping.
    #[serde(default)]
    pub record: Record,
}
