//! What the controller remembers of a Stack, so that a restart loses no due time and no count.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Dependency, KnownState, Operation, Reason, StateAddress};

/// The controller's internal bookkeeping.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// The number of the newest Run.
    #[serde(default)]
    pub runs: i64,
    /// The last finished Run that was processed.
    #[serde(default)]
    pub accounted: i64,
    /// The number of applies started.
    #[serde(default)]
    pub applies: i64,
    /// The number of consecutive failures.
    #[serde(default)]
    pub failures: i32,
    /// Whether the last apply failed, with no clean plan since.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unfinished: bool,
    /// The digest of the inputs that the resources last matched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub settled: Option<String>,
    /// The revision that the resources last matched.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub matched: Option<String>,
    /// The generation that is up to date, with its dependencies.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub caught_up: Option<i64>,
    /// The digest of the inputs waiting to be applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wants: Option<String>,
    /// When those inputs began to wait.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub wanted_at: Option<Timestamp>,
    /// The time of the StackSet's last status request that was answered.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub roll_call: Option<Timestamp>,
    /// Dependencies that block the apply but not the plan.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub awaits: Vec<Dependency>,
    /// Whether to plan again once the dependencies are ready.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub provisional: bool,
    /// Whether the state has pre-existing resources, not yet adopted.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inherited: bool,
    /// The digest of inputs that --target applied only in part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub left_out: Option<String>,
    /// Dependencies that the existing resources may still use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub uses: Vec<Dependency>,
    /// The Terragrunt units that the Stack depends on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub units: Vec<UnitDependency>,
    /// Whether a scheduled rotation is in progress.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub rotating: bool,
    /// When the current rotation interval began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rotated: Option<Timestamp>,
    /// When an unsuccessful rotation may be retried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rotation_deferred: Option<Timestamp>,
    /// Applies since the last clean plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub streak: Option<Streak>,
    /// The last plan, unless an apply or a failure came after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<Check>,
    /// The current one-off operation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
    /// The current failure.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// Why Ready is false, in structured form.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cause: Option<Cause>,
    /// The last notification sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notice: Option<Notice>,
    /// The number of notifications sent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub notices: Option<i64>,
    /// The last audit entry written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub audited: Option<Audited>,
    /// The waiting Run's given and missing approvals.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approvals: Option<crate::ApprovalTally>,
    /// The apply window or freeze that blocks the Run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub closed_window: Option<String>,
    /// The active rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rollback: Option<RolledBack>,
    /// The pull request being applied before its merge.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub locked_by: Option<LockedBy>,
    /// The changes expected after the dependencies are applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub forecast: Option<ForecastStatus>,
    /// The state's last known name and workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub address: Option<StateAddress>,
    /// The state as it was last seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub known: Option<KnownState>,
    /// Whether to retry a failed destroy with the current source.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub destroy_from_source: bool,
    /// Whether the resources have been destroyed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub destroyed: bool,
}

/// The cause of a problem, without the advice that its message adds.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Cause {
    /// What is wrong.
    pub summary: String,
    /// The kind of the object involved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    /// The object involved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<crate::NameRef>,
    /// The spec field that refers to the object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
}

/// A Terragrunt unit that another depends on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct UnitDependency {
    /// Its path in the source.
    pub path: String,
    /// The Stack on that path, in the same namespace, if there is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stack: Option<String>,
}

impl UnitDependency {
    /// The key of that Stack.
    pub fn key(&self, reader: &crate::Subject) -> Option<crate::StackKey> {
        Some(crate::StackKey { name: self.stack.clone()?, ..reader.key() })
    }
}

/// A reason and message that replace the usual ones in the Ready condition.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Remark {
    /// The reason.
    pub reason: String,
    /// The message.
    pub message: String,
}

/// An entry of the audit trail.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Audited {
    /// Its number.
    pub number: i64,
    /// Its time.
    pub at: Timestamp,
}

/// What a Stack or a Release has been rolled back to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolledBack {
    /// The number of the Run that applied it.
    pub run: i64,
    /// That Run's revision.
    pub revision: String,
    /// That Run's plainInputs digest.
    pub plain_inputs: String,
    /// Who asked for the rollback.
    pub by: String,
}

/// A pull request that is applied before its merge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LockedBy {
    /// Its number.
    pub pull: u64,
    /// The commit being applied.
    pub commit: String,
}

impl LockedBy {
    /// The revision that Runs of that commit have.
    pub fn revision(&self) -> String {
        format!("pull/{}@sha1:{}", self.pull, self.commit)
    }
}

/// A plan with the outputs that dependencies will have. It is never applied.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ForecastStatus {
    /// The digest of the forecast's inputs.
    pub basis: String,
    /// The dependencies whose pending plans it assumes.
    pub after: Vec<Dependency>,
    /// The number of changes of each kind.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub summary: Option<crate::Summary>,
    /// Why the forecast failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<String>,
}

impl ForecastStatus {
    /// Its counts, or why there are none.
    pub fn words(&self) -> String {
        match (&self.failure, self.summary) {
            (Some(why), _) => format!("can't be forecast: {why}"),
            (None, Some(summary)) if summary != crate::Summary::default() => summary.to_string(),
            _ => "no changes".into(),
        }
    }
}

/// A notification that has been sent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    /// What it was about.
    pub topic: Topic,
    /// The Run that waited.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// Whether a recovery notification is due once Ready.
    pub troubled: bool,
}

/// What a notification is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    /// A plan waits for a person.
    Waiting,
    /// There are changes that are only reported.
    Drifted,
    /// Something has failed, and is tried again.
    Failed,
    /// It has stopped until a person acts.
    Held,
    /// It is ready again after one of the last three.
    Recovered,
    /// A plan has been applied.
    Applied,
    /// The audit trail has a new entry.
    Audit,
}

/// Applies of one set of inputs that no clean plan has followed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Streak {
    /// The digest of the inputs.
    pub inputs: String,
    /// How many applies.
    pub applies: i32,
}

/// A plan that ran to its end, and what it was made from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    /// When it ended.
    pub at: Timestamp,
    /// The spec's generation.
    pub generation: i64,
    /// The digest of the inputs.
    pub inputs: String,
    /// The digest of the credentials.
    pub credentials: String,
    /// The digest of the state.
    pub state: String,
    /// The plan's result.
    pub finding: Finding,
    /// The digest of the policy rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<String>,
    /// Why a health check failed after it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unhealthy: Option<String>,
    /// A Terragrunt note, such as that mock outputs were used.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remark: Option<Remark>,
    /// Whether it had only changes that recur in every plan.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsettled: bool,
    /// The engine's first warnings.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

/// What a plan found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Finding {
    /// No changes.
    Clean,
    /// Changes, in a Run that can be approved.
    Offered,
    /// Changes, in a Run that only reports them.
    Reported,
    /// Drift, which the spec says to ignore.
    Ignored,
}

/// A failure, and what triggers a retry. A sync always does.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    /// The reason, as in the Ready condition.
    pub reason: String,
    /// What happened.
    pub message: String,
    /// When it happened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at: Option<Timestamp>,
    /// The next retry. Unset if the Stack is Stalled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Timestamp>,
    /// The spec's generation.
    pub generation: i64,
    /// The digest of the inputs.
    pub inputs: String,
    /// The digest of the credentials, if changing them triggers a retry.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub credentials: Option<String>,
}

impl Failure {
    /// Whether a person has rejected or cancelled the work.
    pub fn is_by_a_person(&self) -> bool {
        Reason::Rejected.is(&self.reason) || Reason::Cancelled.is(&self.reason)
    }
}
