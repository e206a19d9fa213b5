//! The `Run` kind. Nothing in it is particular to one engine, so it also suits Helm.

#![allow(clippy::duplicated_attributes, reason = "printer columns of one type are not duplicates")]

use std::fmt;

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{ApplyProgress, Change, Dependency, Operation, PlanId, Ruling, StackKey, Summary};

/// A plan, and the one decision on it.
#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "furrow.dev",
    version = "v1",
    kind = "Run",
    namespaced,
    category = "furrow",
    status = "RunStatus",
    doc = "One plan with changes, its approval and its result. Only the controller makes Runs.",
    selectable = ".spec.subject.name",
    selectable = ".status.phase",
    printcolumn(name = "Subject", type_ = "string", json_path = ".spec.subject.name"),
    printcolumn(name = "Plan", type_ = "string", json_path = ".spec.plan.id"),
    printcolumn(name = "Phase", type_ = "string", json_path = ".status.phase"),
    printcolumn(name = "Status", type_ = "string", json_path = ".status.message"),
    printcolumn(name = "Revision", type_ = "string", json_path = ".spec.plan.revision"),
    printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "self.subject == oldSelf.subject && self.number == oldSelf.number && self.plan == oldSelf.plan",
        "message": "a Run can't be changed, but for its decision",
    },
    {
        "rule": "!has(oldSelf.decision) || (has(self.decision) && self.decision == oldSelf.decision)",
        "message": "a decision can't be changed or taken back",
    },
    {
        "rule": "!has(oldSelf.override) || (has(self.override) && self.override == oldSelf.override)",
        "message": "an override can't be changed or taken back",
    },
    {
        "rule": "!has(self.decision) || self.decision.plan == self.plan.id",
        "message": "the decision names another plan than this Run's",
    },
]))]
pub struct RunSpec {
    /// The Stack or Release that was planned.
    pub subject: SubjectRef,
    /// The Run's sequence number in its Stack or Release, from 1.
    pub number: i64,
    /// The plan.
    pub plan: Plan,
    /// The approval or rejection. It can be set once, while the Run waits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub decision: Option<Decision>,
    /// The approvals so far, if a Policy requires several. Users add their own while the Run waits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub approvals: Vec<crate::Approver>,
    /// Lets the apply ignore apply windows and freezes. It can be set once, while the Run waits.
    #[serde(default, rename = "override", skip_serializing_if = "Option::is_none")]
    pub emergency: Option<Override>,
}

/// Permission to apply a plan outside its windows or during a freeze.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Override {
    /// The Kubernetes user who overrides. The admission policy enforces this.
    #[schemars(length(min = 1, max = 1024))]
    pub by: String,
    /// The reason for the override.
    #[schemars(length(min = 1, max = 256))]
    pub reason: String,
}

/// The object, in the Run's namespace, that a Run belongs to.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SubjectRef {
    /// Its kind.
    pub kind: String,
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
}

/// What a plan would do, and what it was made from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The id that an approval names.
    #[schemars(length(max = 64))]
    pub id: PlanId,
    /// Apply, Destroy, Move, Migrate or Shell.
    pub action: Action,
    /// The options of a one-off operation, such as --target.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<Operation>,
    /// A description of the rollback or migration, if it is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub purpose: Option<String>,
    /// The revision of the source.
    pub revision: String,
    /// Whether the changes repair drift, with unchanged inputs.
    pub drift: bool,
    /// Whether the plan is only reported, and can't be approved.
    pub report_only: bool,
    /// Whether it deletes or creates a resource whose code seems to have moved between Stacks.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub looks_moved: bool,
    /// How many changes there are of each kind.
    pub summary: Summary,
    /// The first 200 changes. `furrow diff` shows their fields.
    #[schemars(length(max = 200))]
    pub changes: Vec<Change>,
    /// The diff's SHA-256, used to reject an edited diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(max = 64))]
    pub diff_digest: Option<String>,
    /// Each rule's result.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 256))]
    pub verdicts: Vec<Ruling>,
    /// The relevant commits since the last apply, if a Policy checks authors.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 101))]
    pub commits: Vec<crate::PlannedCommit>,
    /// The digest of the policy rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<String>,
    /// The digest of the code, variables and environment.
    pub inputs: String,
    /// The digest of the inputs that a rollback restores: all except secrets and outputs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plain_inputs: Option<String>,
    /// The digest of the state at plan time.
    pub state: String,
    /// The number of earlier applies.
    pub applies_before: i64,
}

impl Plan {
    /// The most changes that a Run lists.
    pub const MAX_CHANGES: usize = 200;

    /// What it is called at the start of a sentence.
    pub fn title(&self) -> &'static str {
        match self.action {
            Action::Destroy => "Destroy plan",
            Action::Apply if self.drift => "Drift plan",
            Action::Apply if self.purpose.is_some() => "Rollback plan",
            Action::Apply => "Plan",
            Action::Shell => "Shell",
            Action::Move => "Move plan",
            Action::Migrate => "Migration plan",
        }
    }
}

/// What a plan is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Action {
    /// Making the resources match the source.
    #[default]
    Apply,
    /// Removing all of them.
    Destroy,
    /// No plan: a person works in the folder, under the same lock.
    Shell,
    /// Taking resources out of other Stacks' states, and into this one's.
    Move,
    /// Bringing the whole state from its earlier backend, workspace or name.
    Migrate,
}

impl Action {
    /// Whether it carries resources between states, and changes none of them.
    pub fn is_transfer(self) -> bool {
        matches!(self, Self::Move | Self::Migrate)
    }
}

/// A person's decision on a plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Decision {
    /// The plan's id.
    #[schemars(length(max = 64))]
    pub plan: PlanId,
    /// Approve or Reject.
    pub verdict: Verdict,
    /// The Kubernetes user who decides. The admission policy enforces this.
    #[schemars(length(min = 1, max = 1024))]
    pub by: String,
    /// Why, for the audit trail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub reason: Option<String>,
    /// Dependencies that the approved plan does not wait for.
    #[serde(rename = "aheadOf", default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 500))]
    pub ahead_of: Vec<Dependency>,
}

/// Yes or no.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Verdict {
    /// Apply the plan.
    Approve,
    /// Don't.
    Reject,
}

/// The Run's status.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RunStatus {
    /// The Run's phase.
    pub phase: Phase,
    /// The reason for the final phase.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// A readable explanation.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The approval that the apply used. Set when the apply starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// The runner that runs the apply.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub runner: Option<RunnerRef>,
    /// Which changes were made, if the apply did not succeed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<ApplyProgress>,
    /// When the apply started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Timestamp>,
    /// When the Run ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finished_at: Option<Timestamp>,
}

/// How far a Run has come.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum Phase {
    /// It waits for approval, or for its turn.
    #[default]
    Waiting,
    /// It is claimed, and is never started again.
    Applying,
    /// The apply succeeded.
    Applied,
    /// The apply failed.
    Failed,
    /// A person stopped it.
    Cancelled,
    /// A person rejected it.
    Rejected,
    /// What it was made from changed before it was applied.
    Superseded,
    /// It only shows changes.
    Reported,
}

impl Phase {
    /// Whether nothing more will happen to the Run.
    pub fn is_finished(self) -> bool {
        !matches!(self, Self::Waiting | Self::Applying)
    }
}

/// Who approved a plan, and how.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    /// How the plan was approved. Policy means automatically, by spec.approval.
    pub via: ApprovalRoute,
    /// The Kubernetes user, the commit author or field manager that set approvePlan, the Git host
    /// user who merged or commented, or the approval mode.
    pub by: String,
    /// The commit that set approvePlan, was created by the merge, or was commented on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
}

impl fmt::Display for Approval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let by = &self.by;
        match (self.via, &self.commit) {
            (ApprovalRoute::Policy, _) => write!(f, "approved by the {by} policy"),
            (ApprovalRoute::Merge, commit) => {
                write!(
                    f,
                    "approved by {by} with the merge {:.8}",
                    commit.as_deref().unwrap_or_default()
                )
            }
            (ApprovalRoute::Comment, _) => {
                write!(f, "approved by {by} in a pull request, before its merge")
            }
            (_, Some(commit)) => write!(f, "approved by {by} in commit {commit:.8}"),
            (ApprovalRoute::Spec, None) => write!(f, "approved in the spec by {by}"),
            (ApprovalRoute::Run, None) => write!(f, "approved by {by}"),
        }
    }
}

/// How a plan was approved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum ApprovalRoute {
    /// By a decision on the Run.
    Run,
    /// By the subject's approvePlan.
    Spec,
    /// By the merge of a pull request that showed it.
    Merge,
    /// By a comment on a pull request that names it.
    Comment,
    /// By the subject's approval mode.
    Policy,
}

/// A runner, and how to reach it again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunnerRef {
    /// The runner's or pod's name.
    pub name: String,
    /// Its address.
    pub address: String,
    /// The id of the runner's disk, used to confirm that it has stopped.
    pub home: String,
    /// The runner's instance id, which changes on restart.
    #[serde(default)]
    pub instance: String,
    /// The runner's cluster, if it is remote.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<RunnerCluster>,
}

/// Another cluster that has a runner.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct RunnerCluster {
    /// That cluster's RunnerProfile, as NAMESPACE/NAME.
    pub profile: String,
    /// The digest of the cluster's address, to detect a change.
    pub digest: String,
}

impl Run {
    /// How far the Run has come, even if its status has not been written yet.
    pub fn phase(&self) -> Phase {
        match &self.status {
            Some(status) => status.phase,
            None if self.spec.plan.report_only => Phase::Reported,
            None => Phase::Waiting,
        }
    }

    /// The approval that the Run spent, if its apply ever started.
    pub fn approval(&self) -> Option<&Approval> {
        self.status.as_ref()?.approval.as_ref()
    }

    /// Everyone who has approved it, by its decision or beside that.
    pub fn approvers(&self) -> Vec<crate::Approver> {
        let decision = self
            .spec
            .decision
            .iter()
            .filter(|one| one.verdict == Verdict::Approve && one.plan == self.spec.plan.id);
        let first = decision.map(|one| crate::Approver {
            by: one.by.clone(),
            groups: Vec::new(),
            reason: one.reason.clone(),
        });
        first.chain(self.spec.approvals.iter().cloned()).collect()
    }

    /// Whether anyone has approved or rejected it.
    pub fn is_decided(&self) -> bool {
        self.spec.decision.is_some() || !self.spec.approvals.is_empty()
    }

    /// The dependencies that its approval goes ahead of.
    pub fn ahead_of(&self) -> &[Dependency] {
        self.spec.decision.as_ref().map_or(&[], |decision| &decision.ahead_of)
    }

    /// Returns a suffix for a sentence about the Run's approval. It names the dependencies that the approval goes
    /// ahead of and any override, and is empty if there are none.
    pub fn override_words(&self) -> String {
        let mut words = String::new();
        if !self.ahead_of().is_empty() {
            words += &format!(", ahead of {}", Dependency::listed(self.ahead_of()));
        }
        if let Some(Override { by, reason }) = &self.spec.emergency {
            words += &format!(", with an override by {by}: {reason:?}");
        }
        words
    }

    /// The status message.
    pub fn message(&self) -> &str {
        self.status.as_ref().map_or("", |status| &status.message)
    }
}

impl RunnerRef {
    /// A runner that is this pod of this Job, and has not said who it is.
    pub fn of_pod(job: &StackKey, pod: String) -> Self {
        Self { name: pod, address: format!("job://{job}"), ..Self::default() }
    }

    /// Its Job, if it is a pod.
    pub fn job(&self) -> Option<StackKey> {
        StackKey::parse(self.address.strip_prefix("job://")?)
    }
}
