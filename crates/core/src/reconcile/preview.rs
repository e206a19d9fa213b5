//! A *preview* is one Stack's plan for one commit of a pull request. It is never applied. It has the
//! id that the Stack's own plan will have after the merge, if nothing else has changed by then.

use std::collections::BTreeMap;

use furrow_api::{Approval, ApprovalRoute, PlanId, Subject, Summary};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::pull_lock::Answer;
use crate::diff::Diff;
use crate::forecast::PlannedOutputs;
use crate::{Checks, Digest};

/// What became of one Stack or Release.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Outcome {
    /// Its plan or its apply failed, or was refused.
    Failed,
    /// It has changes that were not applied.
    Planned,
    /// It was planned with the outputs that its dependencies will have, which can't be applied.
    Forecast,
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
    /// What else a reader should know.
    pub notes: Vec<String>,
    /// The outputs that it changes.
    pub planned_outputs: PlannedOutputs,
    /// The digest of the changed outputs that it reads, if there are any.
    pub expected: Option<Digest>,
    /// What it was made on.
    pub basis: Option<Basis>,
    /// Why it must be made again, if it must.
    pub outdated: Option<String>,
    /// Why it was made again, if it was.
    pub made_again: Option<String>,
    /// Whether the pull request changes a file that the Stack uses.
    pub changes_files: bool,
    /// Whether it changes the manifest of the Stack, or of an object that it reads.
    pub changes_manifest: bool,
    /// Whether the Stack's spec will change for that.
    pub changes_spec: bool,
    /// What it does to objects that have no preview of their own, such as a StackSet's new Stacks.
    pub others: Vec<Other>,
    /// Whether only those are affected, and not the Stack itself.
    pub is_only_for_others: bool,
    /// The answer to the last comment that asked for an apply.
    pub answer: Option<Answer>,
    /// Since when, by the forge's clock, the comment has had its whole diff.
    pub shown: Option<Timestamp>,
    /// The pull request's merge.
    pub merge: Option<Merge>,
}

/// What a preview was made on, beside its commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Basis {
    /// The revision that the Stack had.
    pub revision: Option<String>,
    /// A digest of the files that it would use after the merge.
    pub files: Digest,
    /// How many applies it had started.
    pub applies: i64,
    /// The plan that it had waiting.
    pub pending: Option<PlanId>,
}

/// What a pull request does to an object that does not report on it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Other {
    /// Its kind and its name.
    pub name: String,
    /// How its plan went.
    pub outcome: Outcome,
    /// What a reader should know.
    pub notes: Vec<String>,
    /// The counts of its changes, if it has any.
    pub summary: Option<Summary>,
    /// Its masked diff, as text.
    pub diff: String,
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
    /// Whether this is the preview's diff, unaltered. A preview from an earlier version of Furrow has no digest.
    pub fn is_of(&self, diff: &Diff) -> bool {
        self.plan == Some((diff.plan.clone(), diff.summary))
            && self.diff_digest.as_ref().is_none_or(|digest| *digest == diff.digest())
    }

    /// Takes the place of an earlier preview of the same commit.
    pub fn follow(&mut self, earlier: &Self) {
        self.made_again.clone_from(&earlier.outdated);
        if (&self.plan, &self.diff_digest) == (&earlier.plan, &earlier.diff_digest) {
            self.shown = earlier.shown;
        }
    }

    /// What has changed in the Stack since this was made, other than its branch.
    pub fn change_in(&self, stack: &Subject) -> Option<&'static str> {
        let (basis, status) = self.basis.as_ref().zip(stack.status.as_ref())?;
        let follows_it =
            status.record.locked_by.as_ref().is_some_and(|lock| lock.commit == self.commit);
        let is_new_plan = |id: &PlanId| {
            basis.pending.as_ref() != Some(id)
                && self.plan.as_ref().is_none_or(|(own, _)| own != id)
        };
        if status.record.applies > basis.applies {
            Some("an apply has changed the state")
        } else if stack.generation() > self.generation {
            Some("the spec has changed")
        } else if follows_it && status.pending_plan.as_ref().is_some_and(is_new_plan) {
            Some("an input or a resource has changed")
        } else {
            None
        }
    }

    /// The approval that the merge gives to `plan`, or why it gives none.
    pub fn approval(&self, plan: &PlanId) -> Result<Approval, &'static str> {
        let merge = self.merge.as_ref().ok_or("the pull request is not merged")?;
        if self.outcome == Outcome::Forecast {
            return Err("the comment had only a forecast of it");
        }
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
            Preview { outcome: Outcome::Forecast, ..good.clone() },
            Preview { shown: None, ..good.clone() },
            Preview { shown: Some(at(6)), ..good.clone() },
        ] {
            assert!(bad.approval(&id).is_err(), "{bad:?}");
        }
    }
}
