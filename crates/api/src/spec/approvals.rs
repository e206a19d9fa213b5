//! Approvals by more than one person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who must approve a Run. An approval mode, approvePlan or a merge can't replace them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approvals {
    /// How many different people must approve.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 16))]
    pub count: i32,
    /// Only members of one of these groups count. The default is anyone who may approve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 253)))]
    pub groups: Vec<String>,
    /// Don't count the commits' authors. A commit with an unknown author blocks the Run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_author: bool,
}

fn one() -> i32 {
    1
}

/// One person and their identities.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Person {
    /// The name used in messages and signedBy.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Their Kubernetes user names, including those from the dashboard's login.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub users: Vec<String>,
    /// Their names at GitHub, GitLab or Gitea.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub forge_users: Vec<String>,
    /// Their groups, in addition to their Kubernetes groups.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub groups: Vec<String>,
    /// Their commit signing keys: SSH public keys or armored OpenPGP keys.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub keys: Vec<String>,
}

/// One person's approval of a Run, where several may be needed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approver {
    /// The Kubernetes user who approves. The admission policy enforces this.
    #[schemars(length(min = 1, max = 1024))]
    pub by: String,
    /// The user's groups. The admission policy checks them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 512))]
    pub groups: Vec<String>,
    /// Why, for the audit trail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub reason: Option<String>,
}

/// A commit included in a plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedCommit {
    /// Its hash.
    #[schemars(length(max = 64))]
    pub id: String,
    /// Who signed the commit or, for a merge, the merged commits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(max = 253)))]
    pub signers: Vec<String>,
    /// Whether it, or a commit that it merges, lacks a known person's signature.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsigned: bool,
}

impl PlannedCommit {
    /// A revision for which no signature vouches.
    pub fn unknown(id: &str) -> Self {
        Self { id: format!("{id:.64}"), signers: Vec::new(), unsigned: true }
    }
}

/// The approvals that a waiting Run has and needs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalTally {
    /// Who has approved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub given: Vec<String>,
    /// Who must still approve. Empty if nobody.
    pub missing: String,
}

impl ApprovalTally {
    /// Whether nobody is needed any more.
    pub fn is_met(&self) -> bool {
        self.missing.is_empty()
    }
}

impl std::fmt::Display for ApprovalTally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (self.given.join(", "), self.is_met()) {
            (given, true) => write!(f, "it is approved by {given}"),
            (given, false) if given.is_empty() => write!(f, "it needs {}", self.missing),
            (given, false) => write!(f, "it needs {}, after {given}", self.missing),
        }
    }
}
