//! The spec of tofu-controller's `Terraform`.

use std::collections::BTreeMap;

use furrow_api::FluxKind;
use k8s_openapi::api::core::v1::{EnvFromSource, EnvVar, EnvVarSource};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::schema::Any;

// The defaults are those of tofu-controller's CRD. It relies on them if it is started again.
/// One Terraform or OpenTofu root module. Furrow makes a Stack of it.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["interval", "sourceRef"]))]
pub(super) struct Spec {
    pub source_ref: Option<SourceRef>,
    pub path: String,
    pub interval: String,
    pub retry_interval: String,
    #[schemars(extend("enum" = ["StaticInterval", "ExponentialBackoff"], "default" = "StaticInterval"))]
    pub retry_strategy: String,
    pub max_retry_interval: String,
    pub remediation: Option<Remediation>,
    pub approve_plan: String,
    pub plan_only: bool,
    pub force: bool,
    pub destroy: bool,
    pub destroy_resources_on_deletion: bool,
    pub disable_drift_detection: bool,
    pub suspend: bool,
    #[schemars(extend("default" = "default"))]
    pub workspace: String,
    pub vars: Vec<Variable>,
    pub vars_from: Vec<VarsFrom>,
    pub values: Any,
    pub tf_vars_files: Vec<String>,
    pub read_inputs_from_secrets: Vec<Input>,
    pub write_outputs_to_secret: Option<OutputsSecret>,
    pub file_mappings: Vec<FileMapping>,
    pub backend_config: Option<BackendConfig>,
    pub backend_configs_from: Vec<SettingsFrom>,
    pub cloud: Option<Cloud>,
    pub cli_config_secret_ref: Option<Reference>,
    #[schemars(extend("default" = true))]
    pub upgrade_on_init: Option<bool>,
    pub refresh_before_apply: bool,
    pub targets: Vec<String>,
    pub parallelism: i32,
    pub plan: Option<Plan>,
    pub tfstate: Option<State>,
    #[schemars(extend("enum" = ["none", "json", "human"], "default" = "none"))]
    pub store_readable_plan: String,
    pub enable_inventory: bool,
    pub health_checks: Vec<HealthCheck>,
    pub webhooks: Vec<Webhook>,
    pub depends_on: Vec<Reference>,
    #[schemars(extend("default" = "tf-runner"))]
    pub service_account_name: String,
    #[schemars(extend("default" = true))]
    pub always_cleanup_runner_pod: Option<bool>,
    #[schemars(extend("default" = 30))]
    pub runner_termination_grace_period_seconds: Option<i64>,
    pub runner_pod_template: PodTemplate,
    pub break_the_glass: bool,
    pub branch_planner: Any,
    pub enterprise: Any,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct SourceRef {
    #[expect(dead_code, reason = "whichever version is served is read")]
    pub api_version: Option<String>,
    #[schemars(with = "String", extend("enum" = ["GitRepository", "Bucket", "OCIRepository"]))]
    pub kind: FluxKind,
    pub name: String,
    #[serde(default)]
    pub namespace: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name"]))]
pub(super) struct Reference {
    pub name: String,
    pub namespace: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Remediation {
    pub retries: i64,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name"]))]
pub(super) struct Variable {
    pub name: String,
    pub value: Any,
    pub value_from: Option<EnvVarSource>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["kind", "name"]))]
pub(super) struct VarsFrom {
    #[schemars(extend("enum" = ["Secret", "ConfigMap"]))]
    pub kind: String,
    pub name: String,
    pub vars_keys: Vec<String>,
    pub optional: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["kind", "name"]))]
pub(super) struct SettingsFrom {
    #[schemars(extend("enum" = ["Secret", "ConfigMap"]))]
    pub kind: String,
    pub name: String,
    pub keys: Vec<String>,
    pub optional: bool,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name", "as"]))]
pub(super) struct Input {
    pub name: String,
    #[serde(rename = "as")]
    pub alias: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name"]))]
pub(super) struct OutputsSecret {
    pub name: String,
    pub outputs: Vec<String>,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["secretRef", "location", "path"]))]
pub(super) struct FileMapping {
    pub secret_ref: Key,
    #[schemars(extend("enum" = ["home", "workspace"]))]
    pub location: String,
    pub path: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name", "key"]))]
pub(super) struct Key {
    pub name: String,
    pub key: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct BackendConfig {
    pub disable: bool,
    pub secret_suffix: String,
    pub in_cluster_config: bool,
    pub config_path: String,
    pub custom_configuration: String,
    pub labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["organization", "workspaces"]))]
pub(super) struct Cloud {
    pub organization: String,
    pub workspaces: Workspaces,
    pub hostname: String,
    pub token: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Workspaces {
    pub name: String,
    pub tags: Vec<String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Plan {
    pub lock: Option<bool>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct State {
    #[schemars(extend("enum" = ["yes", "no", "auto"], "default" = "no"))]
    pub force_unlock: String,
    pub lock_identifier: String,
    #[schemars(extend("default" = "0s"))]
    pub lock_timeout: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["name", "type"]))]
pub(super) struct HealthCheck {
    pub name: String,
    #[serde(rename = "type")]
    #[schemars(extend("enum" = ["tcp", "http"]))]
    pub kind: String,
    pub url: String,
    pub address: String,
    #[schemars(extend("default" = "20s"))]
    pub timeout: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["url"]))]
pub(super) struct Webhook {
    #[schemars(extend("enum" = ["post-planning"], "default" = "post-planning"))]
    pub stage: String,
    #[schemars(extend("default" = true))]
    pub enabled: Option<bool>,
    pub url: String,
    #[schemars(extend("default" = "SpecAndPlan"))]
    pub payload_type: String,
    pub test_expression: String,
    pub error_message_template: String,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodTemplate {
    pub metadata: PodMetadata,
    pub spec: Pod,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PodMetadata {
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Pod {
    pub image: String,
    pub env: Vec<EnvVar>,
    pub env_from: Vec<EnvFromSource>,
    pub node_selector: BTreeMap<String, String>,
    pub affinity: Any,
    pub tolerations: Vec<Any>,
    pub volumes: Vec<Any>,
    pub volume_mounts: Vec<Any>,
    pub init_containers: Vec<Any>,
    pub host_aliases: Vec<Any>,
    pub priority_class_name: String,
    pub security_context: Any,
    pub resources: Any,
}
