//! A Stack's status, in tofu-controller's words.

use furrow_api::{Action, Cause, Finding, FluxSource, Phase, Reason, Run};
use furrow_core::Problem;
use furrow_core::reconcile::ownership::{self, Caution};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};
use kube::ResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::translate::breaks_glass;
use super::{RECONCILE, plan_id};
use crate::fields::is_blank;
use crate::view::{NativeStatus, time};
use crate::{Front, View};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Status {
    observed_generation: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "String::is_empty")]
    last_handled_reconcile_at: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    last_applied_revision: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    last_attempted_revision: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    last_planned_revision: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_planned_generation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_plan_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_successful_reconcile_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_drift_detected_at: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_applied_by_drift_detection_at: Option<Time>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    available_outputs: Vec<String>,
    plan: Plan,
    lock: Lock,
    #[serde(skip_serializing_if = "Option::is_none")]
    inventory: Option<Inventory>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reconciliation_failures: Option<i64>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Plan {
    #[serde(skip_serializing_if = "String::is_empty")]
    pending: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    last_applied: String,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_destroy_plan: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_drift_detection_plan: bool,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Lock {
    #[serde(skip_serializing_if = "String::is_empty")]
    pending: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    last_applied: String,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Inventory {
    entries: Vec<Entry>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    /// The name.
    n: String,
    /// The type.
    t: String,
    id: String,
}

const PROGRESSING: &str = "Progressing";
const WITH_CHANGES: &str = "TerraformPlannedWithChanges";
const NO_CHANGES: &str = "TerraformPlannedNoChanges";

type Said = (Option<bool>, String, String);

fn said(value: Option<bool>, reason: &str, message: impl Into<String>) -> Said {
    (value, reason.into(), message.into())
}

pub(crate) fn was_applied(status: &Value) -> bool {
    let named = [&status["lastAppliedRevision"], &status["plan"]["lastApplied"]];
    // A failed apply leaves only an Apply condition, so the conditions count too.
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    named.iter().any(|text| !is_blank(text))
        || conditions.any(|condition| condition["type"] == "Apply")
}

/// Returns tofu-controller's name for a reason, or Furrow's own name if it has no equivalent.
pub(super) fn reason(own: Reason) -> String {
    let name = match own {
        Reason::Planning | Reason::Applying | Reason::Recovering => PROGRESSING,
        Reason::AwaitingApproval | Reason::AwaitingWindow | Reason::PlanOnly => WITH_CHANGES,
        Reason::Applied => "TerraformAppliedSucceed",
        Reason::AwaitingDependency | Reason::DependencyCycle => "DependencyNotReady",
        Reason::AwaitingDependants => "DeletionBlockedByDependantsReason",
        Reason::SourceUnavailable
        | Reason::SourceRefused
        | Reason::RevisionNotFound
        | Reason::PathNotFound => "ArtifactFailed",
        Reason::ReferenceRefused => "AccessDenied",
        Reason::InputNotFound | Reason::InvalidInput => "VarsGenerationFailed",
        Reason::ProgramNotFound => "TFExecNewFailed",
        Reason::InitFailed => "TFExecInitFailed",
        Reason::HookFailed => "TemplateGenerationFailed",
        Reason::PlanFailed => "TFExecPlanFailed",
        Reason::PlanRefused => "PostPlanningWebhookFailed",
        Reason::ApplyFailed | Reason::StateLocked => "TFExecApplyFailed",
        Reason::OutputsFailed => "OutputsWritingFailed",
        Reason::Unhealthy => "HealthChecksFailed",
        other => return other.to_string(),
    };
    name.into()
}

/// The words that ask for an approval.
pub(super) fn asking(id: &str) -> String {
    format!("Plan generated: set approvePlan: \"{id}\" to approve this plan.")
}

fn id_of(run: &Run) -> String {
    plan_id(&run.spec.plan.revision, &run.spec.plan.id)
}

pub(crate) fn project(front: &Front, view: &View) -> Status {
    let mut status = Status::deserialize(front.status())
        .unwrap_or(Status { observed_generation: -1, ..Status::default() });
    if view.is_observed() {
        status.observed_generation = front.object.metadata.generation.unwrap_or_default();
        status.last_handled_reconcile_at =
            front.object.annotations().get(RECONCILE).cloned().unwrap_or_default();
    }
    status.follow(view);
    let (native, before) = (view.native(), std::mem::take(&mut status.conditions));
    let ready = ready(front, view, &native, &status);
    // Flux's tools leave the conditions of a suspended object as they were.
    if native.reason == Reason::Suspended
        && !breaks_glass(front)
        && !front.is_deleting()
        && !before.is_empty()
    {
        return Status { conditions: before, ..status };
    }
    let is_stalled = native.stalled || caution(view) == Some(Caution::TakeoverEmpty);
    let is_spent = view
        .status()
        .and_then(|own| own.record.failure.as_ref())
        .is_some_and(|failure| failure.retry_at.is_none());
    let why =
        if is_spent && !native.reason.needs_a_person() { "RetryLimitReached" } else { &ready.1 };
    let stalled = is_stalled.then(|| said(Some(true), why, &ready.2));
    let reconciling =
        (ready.1 == PROGRESSING).then(|| said(Some(true), PROGRESSING, "Fulfilling prerequisites"));
    let locked = view.lock.map(|id| {
        said(Some(true), "LockHeld", format!("Terraform Locked with Lock Identifier: {id}"))
    });
    let all = [
        ("Ready", Some(ready)),
        ("Reconciling", reconciling),
        ("Stalled", stalled),
        ("Plan", plan(view, &native, &status)),
        ("Apply", apply(view)),
        ("Output", output(view, &native, &status)),
        ("HealthCheck", health(view)),
        ("StateLocked", locked),
    ];
    for (kind, (value, reason, message)) in
        all.into_iter().filter_map(|(kind, said)| Some((kind, said?)))
    {
        status.conditions.push(view.condition(
            &before,
            (kind, value),
            (&reason, &message),
            status.observed_generation,
        ));
    }
    status
}

impl Status {
    /// All but the conditions. What the Stack has not done yet stays as the old controller left it.
    fn follow(&mut self, view: &View) {
        let Some(own) = view.status() else { return };
        let (record, revision) = (&own.record, own.revision.clone().unwrap_or_default());
        let last = view.runs.iter().rfind(|run| run.spec.plan.action != Action::Shell);
        let planned = [
            Reason::NoDrift,
            Reason::DriftIgnored,
            Reason::DriftDetected,
            Reason::PlanOnly,
            Reason::Unhealthy,
            Reason::AwaitingApproval,
            Reason::AwaitingWindow,
            Reason::PolicyDenied,
        ];
        let is_planned = own
            .condition("Ready")
            .is_some_and(|ready| planned.iter().any(|reason| reason.is(&ready.reason)));
        if is_planned && let Some(check) = record.check.as_ref() {
            // A commit that does not touch the module needs no plan of its own.
            self.last_planned_revision.clone_from(&revision);
            (self.last_planned_generation, self.last_plan_at) =
                (Some(self.observed_generation), Some(time(check.at)));
            if check.finding == Finding::Clean {
                self.last_successful_reconcile_at = Some(time(check.at));
            }
        }
        self.last_attempted_revision = revision;
        let is_reported =
            record.check.as_ref().is_some_and(|check| check.finding == Finding::Reported);
        let pending = last.filter(|run| !run.phase().is_finished() || is_reported);
        self.plan.pending = pending.map(id_of).unwrap_or_default();
        if let Some(run) = last {
            (self.plan.is_destroy_plan, self.plan.is_drift_detection_plan) =
                (run.spec.plan.action == Action::Destroy, run.spec.plan.drift);
        }
        for run in view.runs.iter().filter(|run| run.spec.plan.action != Action::Shell) {
            let (plan, ended) =
                (&run.spec.plan, run.status.as_ref().and_then(|status| status.finished_at));
            if plan.drift {
                self.last_drift_detected_at.clone_from(&run.metadata.creation_timestamp);
            }
            if run.phase() == Phase::Applied {
                (self.last_applied_revision, self.plan.last_applied) =
                    (plan.revision.clone(), id_of(run));
                self.last_applied_by_drift_detection_at = ended
                    .filter(|_| plan.drift)
                    .map(time)
                    .or(self.last_applied_by_drift_detection_at.take());
            }
        }
        self.available_outputs = own.outputs.keys().chain(&own.withheld_outputs).cloned().collect();
        self.available_outputs.sort();
        let entries = own.inventory.iter().map(|one| Entry {
            n: one.name.clone(),
            t: one.kind.clone(),
            id: one.id.clone(),
        });
        self.inventory = view
            .stack
            .and_then(|stack| stack.spec.as_stack())
            .is_some_and(|spec| spec.inventory)
            .then(|| Inventory { entries: entries.collect() });
        self.reconciliation_failures = Some(record.failures.into()).filter(|count| *count > 0);
        let before =
            std::mem::replace(&mut self.lock.pending, view.lock.unwrap_or_default().into());
        if !before.is_empty() && view.lock.is_none() {
            self.lock.last_applied = before;
        }
    }
}

fn caution(view: &View) -> Option<Caution> {
    let run = view.runs.last().filter(|run| run.phase() == Phase::Waiting)?;
    ownership::caution(view.stack?, &view.status()?.record, &run.spec.plan)
}

fn ready(front: &Front, view: &View, native: &NativeStatus, status: &Status) -> Said {
    let (revision, message) = (&status.last_attempted_revision, native.message.as_str());
    let as_it_is = || (native.ready, reason(native.reason), message.to_owned());
    let working = |words: &str| {
        said(None, PROGRESSING, if front.is_deleting() { "Deletion in progress" } else { words })
    };
    let failed = |step: &str| {
        said(Some(false), &reason(native.reason), format!("error running {step}: {message}"))
    };
    match native.reason {
        _ if view.hold.is_some() => as_it_is(),
        Reason::Suspended if breaks_glass(front) => {
            said(None, PROGRESSING, "Breaking the glass ...")
        }
        Reason::NoDrift | Reason::DriftIgnored | Reason::Unhealthy
            if *front.field("destroy") == true =>
        {
            said(Some(true), NO_CHANGES, format!("No objects need to be destroyed: {revision}"))
        }
        Reason::NoDrift | Reason::Unhealthy => {
            said(Some(true), "NoDrift", format!("No drift: {revision}"))
        }
        Reason::Planning if view.status().is_none() => working("Reconciliation in progress"),
        Reason::Planning => working("Terraform Planning"),
        Reason::Applying => working("Applying"),
        Reason::AwaitingApproval => {
            let why =
                caution(view).map(|caution| format!(" It waits because {}.", caution.words()));
            said(None, WITH_CHANGES, asking(&status.plan.pending) + &why.unwrap_or_default())
        }
        Reason::PlanOnly if front.is_deleting() => as_it_is(),
        Reason::PlanOnly | Reason::DriftDetected if *front.field("planOnly") == true => {
            said(None, WITH_CHANGES, "Plan generated: This object is in the plan only mode.")
        }
        Reason::PlanOnly => said(Some(false), "DriftDetected", message),
        Reason::AwaitingDependency
            if let Some(Cause { object: Some(awaited), .. }) = &native.cause =>
        {
            let name = awaited.key(&front.key().namespace);
            said(
                Some(false),
                &reason(native.reason),
                format!("dependency '{name}' is not ready. {message}"),
            )
        }
        Reason::AwaitingDependants => said(
            Some(false),
            &reason(native.reason),
            format!("Deletion in progress, but blocked. {message}"),
        ),
        Reason::InputNotFound
            if let Some(Cause {
                kind: Some(kind),
                object: Some(object),
                field: Some(field),
                ..
            }) = &native.cause
                && field == FluxSource::FIELD =>
        {
            said(
                Some(false),
                "ArtifactFailed",
                Problem::missing(kind, object, "spec.sourceRef").message,
            )
        }
        Reason::InitFailed => failed("Init"),
        Reason::PlanFailed => failed("Plan"),
        Reason::ApplyFailed => failed("Apply"),
        _ => as_it_is(),
    }
}

fn plan(view: &View, native: &NativeStatus, status: &Status) -> Option<Said> {
    if native.reason == Reason::PlanRefused {
        return Some(said(Some(false), &reason(native.reason), &native.message));
    }
    if !status.plan.pending.is_empty() {
        return Some(said(Some(true), WITH_CHANGES, "Plan generated"));
    }
    view.status()?.record.check.as_ref().map(|_| said(Some(false), NO_CHANGES, "Plan no changes"))
}

fn apply(view: &View) -> Option<Said> {
    let run = view
        .runs
        .iter()
        .rfind(|run| run.approval().is_some() && run.spec.plan.action != Action::Shell)?;
    Some(match (run.phase(), run.spec.plan.action) {
        (Phase::Applying, _) => said(None, PROGRESSING, "Apply started"),
        (Phase::Applied, Action::Destroy) => {
            said(Some(true), &reason(Reason::Applied), "Destroy applied successfully")
        }
        (Phase::Applied, _) => said(Some(true), &reason(Reason::Applied), "Applied successfully"),
        _ => said(Some(false), "TerraformAppliedFail", run.message()),
    })
}

fn output(view: &View, native: &NativeStatus, status: &Status) -> Option<Said> {
    let is_written =
        view.stack?.spec.as_stack()?.outputs.is_some() && native.reason != Reason::OutputsFailed;
    (!status.available_outputs.is_empty()).then(|| match is_written {
        true => said(Some(true), "TerraformOutputsWritten", "Outputs written"),
        false => said(Some(true), "TerraformOutputsAvailable", "Outputs available"),
    })
}

fn health(view: &View) -> Option<Said> {
    let check =
        view.status()?.record.check.as_ref().filter(|check| check.finding == Finding::Clean)?;
    let passed = || said(Some(true), "HealthChecksSucceed", "Health checks succeeded");
    (!view.stack?.spec.as_stack()?.health_checks.is_empty()).then(|| {
        check
            .unhealthy
            .as_ref()
            .map_or_else(passed, |why| said(Some(false), &reason(Reason::Unhealthy), why))
    })
}
