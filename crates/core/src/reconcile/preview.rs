//! A *preview* is one Stack's plan for one commit of a pull request. It is never applied. It has the
//! id that the Stack's own plan will have after the merge, if nothing else has changed by then.

use std::collections::BTreeMap;

use furrow_api::{Approval, ApprovalRoute, PlanId, Summary};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Checks;
use crate::diff::Diff;

/// What became of one Stack or Release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Outcome {
    /// Its plan or its apply failed, or was refused.
    Failed,
    /// It has changes that were not applied.
    Planned,
    /// Its changes were applied.
    Applied,
    /// Its plan or its apply is under way.
    #[default]
    Pending,
    /// It was not planned, and says why.
    Waiting,
    /// It has no changes.
    Unchanged,
    /// It is a unit that Terragrunt's files exclude, and was not planned.
    Excluded,
}

/// What is kept of a preview. Its diff and its log are beside the Stack, for people to read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Preview {
    /// The pull request's head; empty until its first plan has ended.
    pub commit: String,
    /// The id of the last comment that had asked for a plan by then.
    pub asked: u64,
    /// The generation of the Stack's spec.
    pub generation: i64,
    /// How it went.
    pub outcome: Outcome,
    /// Why it failed or waits.
    pub message: Option<String>,
    /// The checks.
    pub checks: Checks,
    /// The plan's id and counts, if it has changes.
    pub plan: Option<(PlanId, Summary)>,
    /// The digest of its diff.
    pub diff_digest: Option<String>,
    /// The engine's first warnings.
    pub warnings: Vec<String>,
    /// The outputs that it changes.
    pub outputs: Vec<String>,
    /// Since when, by the forge's clock, the comment has had its whole diff.
    pub shown: Option<Timestamp>,
    /// The pull request's merge.
    pub merge: Option<Merge>,
}

/// The merge of a pull request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Merge {
    /// The head that was merged.
    pub head: String,
    /// The commit that the branch got.
    pub commit: String,
    /// The forge's user who merged.
    pub by: String,
    /// The forge's user who opened the pull request.
    #[serde(default)]
    pub author: String,
    /// When, by the forge's clock.
    pub at: Timestamp,
}

/// A Stack's previews, by the number of their pull request.
pub type Previews = BTreeMap<u64, Preview>;

impl Preview {
    /// Whether this is its diff, as that was made. One of format 1 has no digest.
    pub fn is_of(&self, diff: &Diff) -> bool {
        self.plan == Some((diff.plan.clone(), diff.summary))
            && self.diff_digest.as_ref().is_none_or(|digest| *digest == diff.digest())
    }

    /// The approval that the merge gives to `plan`, or why it gives none.
    pub fn approval(&self, plan: &PlanId) -> Result<Approval, &'static str> {
        let merge = self.merge.as_ref().ok_or("the pull request is not merged")?;
        if merge.head != self.commit || self.outcome != Outcome::Planned {
            return Err("the merged commit had no plan that passed");
        }
        if self.shown.is_none_or(|shown| shown > merge.at) {
            return Err("the comment did not have the whole plan before the merge");
        }
        if self.plan.as_ref().is_none_or(|(id, _)| id != plan) {
            return Err("the changes, the inputs or the state are not those that were shown");
        }
        let (by, commit) = (merge.by.clone(), Some(merge.commit.clone()));
        Ok(Approval { via: ApprovalRoute::Merge, by, commit })
    }
}

/// The approval that any of the merges gives to `plan`.
pub fn approval(previews: &Previews, plan: &PlanId) -> Option<Approval> {
    previews.values().find_map(|preview| preview.approval(plan).ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_merge_approves_only_the_plan_that_was_shown_for_its_head_before_it() {
        let (id, at) = (PlanId::from_hash([1; 8]), |second| Timestamp::constant(second, 0));
        let merge = Merge {
            head: "head".into(),
            commit: "tip".into(),
            by: "tester".into(),
            author: String::new(),
            at: at(5),
        };
        let good = Preview {
            commit: "head".into(),
            outcome: Outcome::Planned,
            plan: Some((id.clone(), Summary::default())),
            shown: Some(at(5)),
            merge: Some(merge),
            ..Preview::default()
        };
        assert_eq!(
            good.approval(&id).unwrap().to_string(),
            "approved by tester with the merge tip"
        );
        assert!(good.approval(&PlanId::from_hash([2; 8])).is_err());
        for bad in [
            Preview { merge: None, ..good.clone() },
            Preview { commit: "earlier".into(), ..good.clone() },
            Preview { outcome: Outcome::Failed, ..good.clone() },
            Preview { shown: None, ..good.clone() },
            Preview { shown: Some(at(6)), ..good.clone() },
        ] {
            assert!(bad.approval(&id).is_err(), "{bad:?}");
        }
    }
}
