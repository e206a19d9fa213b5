//! Questions about the commits of a repository that a Stack has checked out.

use std::collections::BTreeSet;
use std::sync::Arc;

use furrow_api::{Person, PlannedCommit, StackKey};
use furrow_core::Problem;

use crate::sources::changed;
use crate::{Checkout, Commit, Snapshot, Sources};

impl Sources {
    /// The recent commit in `stack`'s checkout that added `text`.
    pub async fn commit_adding(
        &self,
        stack: &StackKey,
        checkout: &Checkout,
        text: &str,
    ) -> Option<Commit> {
        self.repository(stack)
            .await?
            .remote
            .git
            .commit_adding(checkout.commit.as_ref()?, text)
            .await
    }

    /// The name of the one of these people who has signed a commit of `stack`'s repository.
    pub async fn signer(
        &self,
        stack: &StackKey,
        commit: &str,
        people: &[Person],
    ) -> Result<Option<String>, Problem> {
        self.repository(stack).await.ok_or_else(changed)?.remote.git.signer(commit, people).await
    }

    /// The commits there after `since` up to `tip` that change any of the paths, with their signers.
    pub async fn commits(
        &self,
        stack: &StackKey,
        since: Option<&str>,
        tip: &str,
        paths: &BTreeSet<String>,
        people: &[Person],
    ) -> Result<Vec<PlannedCommit>, Problem> {
        let poller = self.repository(stack).await.ok_or_else(changed)?;
        // After a push by force the copy may lack it, and nothing then tells what is new.
        if let Some(since) = since
            && poller.remote.git.ask(&["cat-file", "-e", since]).await.is_err()
        {
            return Ok(vec![PlannedCommit::unknown(since)]);
        }
        poller.remote.git.commits(since, tip, paths, people).await
    }

    /// The files of a commit of `stack`'s repository, even if no branch has it any more. `None` if
    /// neither the copy nor the remote has it.
    pub async fn snapshot_of(&self, stack: &StackKey, commit: &str) -> Option<Arc<Snapshot>> {
        let repository = &self.repository(stack).await?.remote;
        if let Ok(snapshot) = repository.snapshot(commit).await {
            return Some(snapshot);
        }
        repository.git.fetch_commit(commit).await.ok()?;
        repository.snapshot(commit).await.ok()
    }

    /// Whether a revision of `stack`'s repository is known to have this commit in its history.
    pub async fn contains(&self, stack: &StackKey, revision: &str, commit: &str) -> bool {
        let found = self.repository(stack).await.zip(revision.rsplit_once("sha1:"));
        let Some((poller, (_, tip))) = found else { return false };
        poller.remote.git.contains(tip, commit).await
    }
}
