//! What Policies ask of a plan's commits: that they are signed, and who wrote them.

use furrow_api::{Action, Phase, PlannedCommit, Reason};
use furrow_core::Problem;
use furrow_core::reconcile::policy::Governance;

use super::Context;
use crate::resolved::Resolved;

impl Context {
    /// Refuses to run code whose commit lacks a signature that a Policy demands. What was applied before
    /// has been checked then, and a pull request's code is under rules of its own.
    pub(super) async fn check_signature(
        &self,
        governance: &Governance,
        resolved: &Resolved,
    ) -> Result<(), Problem> {
        let is_earlier = resolved.rollback.is_some()
            || (self.stack.is_deleting() && resolved.checkout.commit.is_none());
        if governance.signers().is_empty() || is_earlier || self.is_unmerged {
            return Ok(());
        }
        let refuse = |why: String| Err(Problem::new(Reason::CommitNotSigned, why));
        let Some(commit) = &resolved.checkout.commit else {
            return refuse("A Policy demands signed commits, and the source is not Git".into());
        };
        let signer = self
            .runtime
            .parts
            .sources
            .signer(&self.stack.key(), commit, governance.people())
            .await?;
        match governance
            .signers()
            .iter()
            .find(|names| !names.iter().any(|name| Some(name) == signer.as_ref()))
        {
            Some(names) => refuse(format!(
                "Commit {commit:.8} is not signed by a key of {}, as a Policy demands",
                names.join(" or ")
            )),
            None => Ok(()),
        }
    }

    /// The commits since the last apply that change the plan's files, if a Policy asks for their authors.
    pub(super) async fn commits_of(
        &self,
        governance: &Governance,
        resolved: &Resolved,
    ) -> Result<Vec<PlannedCommit>, Problem> {
        let (parts, is_new) = (
            &self.runtime.parts,
            resolved.action != Action::Destroy && resolved.rollback.is_none(),
        );
        if !governance.needs_authors() || !is_new || self.is_unmerged {
            return Ok(Vec::new());
        }
        let Some(tip) = &resolved.checkout.commit else {
            // Nobody vouches for an artifact, or for inline files.
            return Ok(vec![PlannedCommit {
                id: format!("{:.64}", resolved.checkout.revision),
                signers: Vec::new(),
            }]);
        };
        let runs = parts.stack_api.history(&self.stack).await?;
        let last = runs
            .iter()
            .rfind(|run| run.phase() == Phase::Applied && run.spec.plan.action == Action::Apply);
        let since = last.and_then(|run| Some(run.spec.plan.revision.rsplit_once("sha1:")?.1));
        parts
            .sources
            .commits(
                &self.stack.key(),
                since,
                tip,
                &resolved.module.used_paths(),
                governance.people(),
            )
            .await
    }
}
