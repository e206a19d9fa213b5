//! What a state store keeps of a pull request that is applied before its merge.

use furrow_core::reconcile::policy::MergeAuthors;
use furrow_core::reconcile::pull_lock::{PullLock, Standing};
use serde::{Deserialize, Serialize};

use crate::{Error, StateStore, Tree};

/// A pull request's lock, and what it takes to follow its commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredPullLock {
    /// The lock.
    pub lock: PullLock,
    /// The commit's files.
    pub files: Tree,
    /// The pull request's author, for each of its commits.
    pub authors: MergeAuthors,
    /// The lock under which the resources were last applied, until an apply begins under this one.
    pub earlier: Option<Box<StoredPullLock>>,
}

impl StoredPullLock {
    /// What a new lock in its place keeps as `earlier`.
    pub fn into_earlier(self) -> Option<Box<Self>> {
        if self.earlier.is_some() || !self.lock.has_applied {
            self.earlier
        } else {
            Some(self.into())
        }
    }

    /// Returns this with `lock` as its lock. If the lock is withdrawn before its apply has begun, returns the
    /// earlier lock instead, under which the resources were last applied.
    pub fn with(self, lock: PullLock) -> Self {
        match self.earlier {
            Some(mut earlier) if lock.standing == Standing::Withdrawn => {
                earlier.lock.standing = if earlier.lock.pull == lock.pull {
                    Standing::Withdrawn
                } else {
                    Standing::Closed
                };
                *earlier
            }
            _ => Self { lock, ..self },
        }
    }
}

impl StateStore {
    /// The lock, if there is one.
    pub fn pull_lock(&self) -> Option<&PullLock> {
        self.head().pull_lock.as_ref().map(|stored| &stored.lock)
    }

    /// Replaces the lock. It fails with [`Error::Conflict`] if that has changed since the head was read.
    pub async fn replace_pull_lock(&mut self, new: Option<StoredPullLock>) -> Result<(), Error> {
        let read = self.head().pull_lock.clone();
        if read == new {
            return Ok(());
        }
        self.update(|head| {
            if head.pull_lock != read {
                return Err(Error::Conflict);
            }
            head.pull_lock.clone_from(&new);
            Ok(())
        })
        .await
    }

    /// Notes that an apply of unmerged code begins. It fails with [`Error::Conflict`] if the lock is gone.
    pub async fn note_unmerged_apply(&mut self) -> Result<(), Error> {
        self.update(|head| {
            let stored = head.pull_lock.as_mut().ok_or(Error::Conflict)?;
            (stored.lock.has_applied, stored.earlier) = (true, None);
            Ok(())
        })
        .await
    }
}
