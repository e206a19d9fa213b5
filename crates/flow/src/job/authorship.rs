//! What Policies ask of a plan's commits: that they are signed, and who wrote them.

use furrow_api::{Action, Phase, PlannedCommit, Reason};
use furrow_core::Problem;
use furrow_core::reconcile::policy::Governance;

use super::Context;
use crate::resolved::Resolved;

impl Context {
    /// Whether these are files that were applied before. The store's copy of them has no commit.
    fn is_earlier(&self, resolved: &Resolved) -> bool {
        let is_stored = resolved.checkout.commit.is_none()
            && (self.stack.is_deleting() || self.stack.spec.source().git.is_some());
        resolved.rollback.is_some() || is_stored
    }

    /// Reads the Policies and then calls [`Self::check_signature`], for callers that have not read them yet.
    pub(super) async fn refuse_unsigned(&self, resolved: &Resolved) -> Result<(), Problem> {
        self.check_signature(&self.runtime.parts.values.governance(&self.stack).await?, resolved)
            .await
    }

    /// Refuses to run code whose commit lacks a signature that a Policy demands. What was applied before
    /// has been checked then, and a pull request's code is under rules of its own.
    pub(super) async fn check_signature(
        &self,
        governance: &Governance,
        resolved: &Resolved,
    ) -> Result<(), Problem> {
        if governance.signers().is_empty() || self.is_earlier(resolved) || self.is_unmerged {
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
        let parts = &self.runtime.parts;
        if !governance.needs_authors() || self.is_earlier(resolved) || self.is_unmerged {
            return Ok(Vec::new());
        }
        let runs = parts.stack_api.history(&self.stack).await?;
        let last = runs.iter().rfind(|run| {
            run.phase() == Phase::Applied
                && run.spec.plan.action == Action::Apply
                && run.spec.plan.operation.is_none()
        });
        let revision = &resolved.checkout.revision;
        let Some(tip) = &resolved.checkout.commit else {
            // Nobody vouches for a new artifact, or for new inline files.
            let is_new = last.is_none_or(|run| run.spec.plan.revision != *revision);
            return Ok(Vec::from_iter(is_new.then(|| PlannedCommit::unknown(revision))));
        };
        let since = last.and_then(|run| Some(run.spec.plan.revision.rsplit_once("sha1:")?.1));
        // A key that is no user's, such as a forge's, tells nothing of an author.
        let users =
            Vec::from_iter(governance.people().iter().filter(|one| !one.users.is_empty()).cloned());
        parts
            .sources
            .commits(&self.stack.key(), since, tip, &resolved.module.used_paths(), &users)
            .await
    }
}
