//! Flux: tofu-controller's `Terraform`, the source kinds, and events for the notification-controller.

mod events;
mod inputs;
mod sources;
mod spec;
mod status;
mod templates;
mod translate;

pub use events::event;
use furrow_api::PlanId;
use serde_json::{Value, json};
pub use sources::{own_source, source_crds};
pub(crate) use status::{project, was_applied};
pub(crate) use translate::{breaks_glass, translate};

use crate::{System, schema};

/// The annotation with which Flux's tools ask for a reconciliation.
pub(crate) const RECONCILE: &str = "reconcile.fluxcd.io/requestedAt";
/// The default service account of runners.
pub(crate) const ACCOUNT: &str = "tf-runner";

pub(crate) fn crd() -> Value {
    let mut status = schema::of::<status::Status>();
    // Without this default, a tool that waits for the object would consider it ready while it has no status.
    status["default"] = json!({"observedGeneration": -1});
    schema::crd(
        &System::Flux.resource(),
        &["v1alpha1", "v1alpha2"],
        schema::of::<spec::Spec>(),
        status,
    )
}

/// A plan's id as `approvePlan` takes it: `plan-REF-ID`, or `plan-ID` for a revision with no name.
pub fn plan_id(revision: &str, id: &PlanId) -> String {
    match revision.rsplit_once('@').or(revision.rsplit_once('/')) {
        Some((name, _)) => format!("plan-{name}-{id}"),
        None => format!("plan-{id}"),
    }
}

/// Extracts Furrow's plan id from a value of `approvePlan`. A plan name made by tofu-controller contains none.
fn approved(text: &str) -> Option<&str> {
    let id = text.trim().rsplit('-').next()?;
    (id.len() == 16 && id.chars().all(|c| matches!(c, '0'..='9' | 'a'..='f'))).then_some(id)
}
