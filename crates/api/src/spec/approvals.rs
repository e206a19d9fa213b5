//! Approvals by more than one person.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Who must approve a plan on its Run. No approval mode, approvePlan or merge stands in for them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Approvals {
    /// How many different people.
    #[serde(default = "one")]
    #[schemars(range(min = 1, max = 16))]
    pub count: i32,
    /// Only members of one of these groups count. The default is anyone who may approve.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16), inner(length(min = 1, max = 253)))]
    pub groups: Vec<String>,
    /// The authors of the change's commits don't count. A commit whose author is not known holds the Run.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub not_author: bool,
}

fn one() -> i32 {
    1
}

/// One person, and every name that they have.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Person {
    /// What messages and signedBy call them.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
    /// Their Kubernetes users, that of the shared dashboard among them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub users: Vec<String>,
    /// Their names at GitHub, GitLab or Gitea.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub forge_users: Vec<String>,
    /// Groups that they are in, beside those that Kubernetes knows of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub groups: Vec<String>,
    /// The public keys with which they sign commits: each an SSH key's line, or an armored OpenPGP key.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 16))]
    pub keys: Vec<String>,
}

/// One person's approval of a Run, where several may be needed.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approver {
    /// The Kubernetes user. The admission policy refuses any other name.
    #[schemars(length(min = 1, max = 1024))]
    pub by: String,
    /// Groups that the user is in. The admission policy refuses any other.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 512))]
    pub groups: Vec<String>,
    /// Why, for the audit trail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1, max = 256))]
    pub reason: Option<String>,
}

/// A commit of the branch that a plan brings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedCommit {
    /// Its hash.
    #[schemars(length(max = 64))]
    pub id: String,
    /// The people who have signed it, and for a merge its commits.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 100), inner(length(max = 253)))]
    pub signers: Vec<String>,
    /// Whether none of them has signed it, or one of a merge's commits.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unsigned: bool,
}

impl PlannedCommit {
    /// A revision for which no signature vouches.
    pub fn unknown(id: &str) -> Self {
        Self { id: format!("{id:.64}"), signers: Vec::new(), unsigned: true }
    }
}

/// How far a waiting Run has come with the approvals that are demanded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ApprovalTally {
    /// Who has approved.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub given: Vec<String>,
    /// Who is still needed, in words. It is empty once nobody is.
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
