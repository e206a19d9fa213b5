//! The messages of `proto/runner.proto`.

use furrow_api::Reason;
use furrow_core::Problem;
use furrow_core::secrecy::Briefing;

#[allow(missing_docs, clippy::all, clippy::unwrap_used, reason = "generated code")]
mod generated {
    tonic::include_proto!("furrow.runner.v1");
}

pub use generated::*;

/// The size of a blob's chunks.
pub(crate) const CHUNK: usize = 1024 * 1024;
/// The largest message. An order has its variables in it.
pub(crate) const MAX_MESSAGE: usize = 64 * 1024 * 1024;

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        Self { reason: problem.reason.to_string(), message: problem.message }
    }
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        Self::new(Reason::named(&failure.reason).unwrap_or(Reason::RunnerFailed), failure.message)
    }
}

impl From<&Grant> for furrow_core::credentials::access::Grant {
    fn from(grant: &Grant) -> Self {
        Self { prefix: grant.prefix.clone(), keys: grant.keys.clone().into_iter().collect() }
    }
}

/// A fault of the runner or of the way to it, not of the module.
pub(crate) fn fault(error: impl std::fmt::Display) -> Problem {
    Problem::new(Reason::RunnerFailed, format!("The runner failed: {error}"))
}

/// What an order's `extras` asks of a plan.
#[derive(Default, serde::Serialize, serde::Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Extras {
    /// The services that must accept it.
    pub plan_webhooks: Vec<furrow_api::PlanWebhook>,
    /// Whether to hand over the engine's JSON.
    pub plan_json: bool,
    /// What to check if it has no changes.
    pub health_checks: Vec<furrow_api::HealthCheck>,
    /// Whether to list the resources.
    pub inventory: bool,
    /// The rules that judge it.
    pub rule_set: furrow_core::reconcile::policy::RuleSet,
    /// What tells whether its changes never settle, if they may be such.
    pub precedent: Option<furrow_core::terraform::convergence::Precedent>,
    /// Set if it matters whether its changes are only drift, and the record may not tell.
    pub baseline: Option<Baseline>,
    /// The keys of the fields of a Release's objects that are no longer repaired.
    pub given_up: std::collections::BTreeSet<String>,
}

/// What a Stack's record tells of the inputs that its resources last matched.
#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub enum Baseline {
    /// Nothing, as on a machine that has never seen the Stack.
    Missing,
    /// They were others, and the state then had this serial. With another, someone else has applied since.
    At(i64),
}

impl Order {
    /// What it says of its secrets. Nothing may run if that can't be read.
    pub(crate) fn read_briefing(&self) -> Result<Briefing, Problem> {
        let briefing = self.briefing.as_deref().map(serde_json::from_str).transpose();
        let briefing = briefing.map_err(|_| fault("its order can't be read"))?;
        Ok(Briefing {
            secrets: self.secrets.iter().cloned().collect(),
            ..briefing.unwrap_or_default()
        })
    }

    pub(crate) fn read_extras(&self) -> Result<Extras, Problem> {
        let extras = self.extras.as_deref().map(serde_json::from_str).transpose();
        Ok(extras.map_err(fault)?.unwrap_or_default())
    }
}
