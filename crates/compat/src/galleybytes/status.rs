//! A Stack's status, as the operator's phases and stages, with Furrow's conditions beside them.

use std::collections::BTreeMap;

use furrow_api::Reason;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::ResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::spec::Spec;
use super::{RERUN, prefix};
use crate::view::{NativeStatus, time};
use crate::{Front, View};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    pod_name_prefix: String,
    phase: String,
    last_completed_generation: i64,
    stage: Stage,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    outputs: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_event_reason: Option<String>,
    // These are only the operator's, which needs them in the CRD if it is started again.
    #[serde(skip_serializing_if = "Option::is_none")]
    retry_timestamp: Option<Time>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    plugins_started: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    observed_generation: Option<i64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Option::is_none")]
    revision: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pending_plan: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Stage {
    generation: i64,
    state: String,
    pod_type: String,
    interruptible: bool,
    reason: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    start_time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stop_time: Option<Time>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pod_name: String,
    #[serde(rename = "podUID", skip_serializing_if = "String::is_empty")]
    pod_uid: String,
}

/// The operator keeps no record of applies, so one is assumed unless its first run never came so far.
pub(crate) fn was_applied(status: &Value) -> bool {
    let (task, generation) = (
        status["stage"]["podType"].as_str().unwrap_or_default(),
        status["stage"]["generation"].as_i64(),
    );
    let is_theirs = status["observedGeneration"].is_null();
    // Adding its finalizer, the operator writes defaults into the spec, so a new object has the generation 2.
    let is_first_run = status["stage"]["reason"] == "TF_RESOURCE_CREATED" || generation <= Some(1);
    status["phase"] == "completed"
        || status["lastCompletedGeneration"].as_i64() > Some(0)
        || task.starts_with("apply")
        || task.starts_with("postapply")
        || (is_theirs && (task.ends_with("-delete") || !is_first_run))
}

/// The task that it is at, and how that stands.
fn stage(native: &NativeStatus) -> (&'static str, &'static str) {
    match native.reason {
        _ if native.ready == Some(true) => ("", "complete"),
        Reason::Planning | Reason::AwaitingApproval | Reason::AwaitingWindow => {
            ("plan", "in-progress")
        }
        Reason::Applying | Reason::Recovering => ("apply", "in-progress"),
        Reason::RunnerPending | Reason::Suspended | Reason::AwaitingDependants => {
            ("setup", "initializing")
        }
        Reason::InitFailed | Reason::ProgramNotFound => ("init", "failed"),
        Reason::PlanFailed
        | Reason::HookFailed
        | Reason::PolicyDenied
        | Reason::Rejected
        | Reason::Cancelled
        | Reason::TimedOut => ("plan", "failed"),
        Reason::ApplyFailed
        | Reason::RunnerLost
        | Reason::ResourcesInDoubt
        | Reason::StateNotStored
        | Reason::OutputsFailed
        | Reason::NotConverging => ("apply", "failed"),
        _ => ("setup", "failed"),
    }
}

pub(crate) fn project(front: &Front, view: &View) -> Status {
    let mut status = Status::deserialize(front.status()).unwrap_or_default();
    let (native, generation) =
        (view.native(), front.object.metadata.generation.unwrap_or_default());
    // What the operator's own stage tells of an apply must outlast that stage.
    if status.observed_generation.is_none() && was_applied(front.status()) {
        status.last_completed_generation = status.stage.generation.max(1);
    }
    status.pod_name_prefix = prefix(front);
    status.observed_generation = Some(if view.is_observed() {
        generation
    } else {
        status.observed_generation.unwrap_or_default()
    });
    let observed = status.observed_generation.unwrap_or_default();
    let is_done = native.ready == Some(true) && observed == generation && !front.is_deleting();
    let (task, state) = if native.ready == Some(true) && !is_done {
        ("plan", "in-progress")
    } else {
        stage(&native)
    };
    status.phase = match (front.is_deleting(), view.status()) {
        _ if is_done => "completed",
        (false, None) if view.hold.is_none() => "initializing",
        (false, _) => "running",
        (true, _) => "deleting",
    }
    .into();
    if is_done {
        status.last_completed_generation = generation;
        status.retry_event_reason = front.object.labels().get(RERUN).cloned();
    }
    let (task, before) = (
        format!("{task}{}", if front.is_deleting() { "-delete" } else { "" }),
        std::mem::take(&mut status.stage),
    );
    let (is_same, now) =
        ((&before.pod_type, before.generation) == (&task, generation), time(view.now));
    let reason = match task.as_str() {
        _ if front.is_deleting() => "TF_RESOURCE_DELETED",
        "" => "COMPLETED_APPLY",
        "apply" => "COMPLETED_PLAN",
        _ if generation > 1 => "GENERATION_CHANGE",
        _ => "TF_RESOURCE_CREATED",
    };
    status.stage = Stage {
        generation,
        state: state.into(),
        interruptible: !task.starts_with("apply"),
        pod_type: task,
        reason: reason.into(),
        message: native.message.clone(),
        start_time: before.start_time.filter(|_| is_same).or(Some(now.clone())),
        stop_time: matches!(state, "complete" | "failed")
            .then(|| before.stop_time.filter(|_| is_same).unwrap_or(now)),
        ..Stage::default()
    };
    let (reason, before) = (native.reason.to_string(), std::mem::take(&mut status.conditions));
    let is_working = native.ready != Some(true) && !native.stalled;
    for (kind, value) in [
        ("Ready", native.ready),
        ("Reconciling", Some(is_working)),
        ("Stalled", Some(native.stalled)),
    ] {
        let message =
            if kind == "Ready" || value == Some(true) { native.message.as_str() } else { "" };
        status.conditions.push(view.condition(
            &before,
            (kind, value),
            (&reason, message),
            observed,
        ));
    }
    if let Some(own) = view.status() {
        (status.revision, status.pending_plan) =
            (own.revision.clone(), own.pending_plan.as_ref().map(ToString::to_string));
        // Keep the outputs that the operator wrote until Furrow's first plan, since there are no others yet.
        if own.record.known.is_some() {
            status.outputs = outputs(&front.spec().unwrap_or_default(), &own.outputs);
        }
    }
    status
}

fn outputs(spec: &Spec, shown: &BTreeMap<String, Value>) -> BTreeMap<String, String> {
    let is_wanted = |name: &String| {
        (spec.outputs_to_include.is_empty() || spec.outputs_to_include.contains(name))
            && !spec.outputs_to_omit.contains(name)
    };
    let wanted = shown.iter().filter(|(name, _)| spec.write_outputs_to_status && is_wanted(name));
    wanted
        .map(|(name, value)| {
            (name.clone(), value.as_str().map_or_else(|| format!("{value:#}"), Into::into))
        })
        .collect()
}
