//! Events as Flux's notification-controller takes them.

use furrow_api::{Reason, Subject, names};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{plan_id, status};
use crate::System;

/// Builds the event for something that happened to a Stack or a Release, if it has a Flux source. For a Stack that
/// was generated from a `Terraform` object, the event is about that object, in tofu-controller's wording.
pub fn event(stack: &Subject, reason: Reason, message: &str, now: Timestamp) -> Option<Value> {
    stack.spec.source().flux.as_ref()?;
    let (own, front) = (stack.status.as_ref(), System::reference(stack));
    let revision = own.and_then(|own| own.revision.as_deref());
    let pending = own.and_then(|own| own.pending_plan.as_ref());
    let (name, message) = match (reason, revision.zip(pending)) {
        _ if front.is_none() => (reason.to_string(), message.into()),
        (Reason::AwaitingApproval, Some((revision, id))) => (
            "TerraformPlanSucceed".into(),
            format!("Planned.\n{}", status::asking(&plan_id(revision, id))),
        ),
        (Reason::Applied, _) if stack.is_deleting() || stack.spec.destroy() => {
            ("TerraformDestroySucceed".into(), message.into())
        }
        _ => (status::reason(reason), message.to_owned()),
    };
    let controller = if front.is_some() { "tf-controller" } else { names::MANAGER };
    let about = front.clone().unwrap_or_else(|| stack.reference());
    // The receiver drops a key that does not start with the object's group.
    let group = about.api_version.as_deref()?.split('/').next()?;
    let mut metadata = serde_json::Map::from_iter(
        revision.map(|revision| (format!("{group}/revision"), revision.into())),
    );
    // The receiver drops an event that is like one of the last five minutes, such as a second recovery.
    metadata.insert(format!("{group}/token"), now.to_string().into());
    // Without this key, Flux sets no commit status. A normal event turns that green, unless its reason is `Progressing`.
    let is_outcome = !reason.is_normal()
        || matches!(
            reason,
            Reason::Applied | Reason::NoDrift | Reason::DriftIgnored | Reason::PlanOnly
        );
    let is_pending = matches!(
        reason,
        Reason::AwaitingApproval | Reason::AwaitingWindow | Reason::AwaitingMove | Reason::Applying
    );
    let name = if is_pending && front.is_none() { "Progressing".into() } else { name };
    let sets_status = is_outcome || name == "Progressing";
    if sets_status
        && let Some((_, commit)) = revision.and_then(|revision| revision.split_once("sha1:"))
    {
        metadata.insert("event.toolkit.fluxcd.io/commit".into(), commit.into());
    }
    Some(json!({
        "involvedObject": about,
        "severity": if reason.is_normal() { "info" } else { "error" },
        "timestamp": now,
        "message": message,
        "reason": name,
        "metadata": metadata,
        "reportingController": controller,
    }))
}
