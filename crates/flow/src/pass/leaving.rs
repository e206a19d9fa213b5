//! Letting a deleted Stack go.

use furrow_api::{Reason, names};
use furrow_core::ownership::{self, UnmanagedState};
use furrow_core::{Standing, leaves_at_once};
use furrow_store::Shelf;
use jiff::Timestamp;
use kube::ResourceExt;

use super::{Pass, RETRY};
use crate::job::folder_name;
use crate::{DeletedWith, Error, outputs};

impl Pass<'_> {
    pub(super) async fn leave(&mut self, mut shelf: Shelf) -> Result<Option<Timestamp>, Error> {
        let emptied = self.record.destroyed || !leaves_at_once(&self.stack, &self.record);
        if self.stack.destroys() && emptied {
            shelf.set(|head| (head.outputs, head.applied, head.known) = (None, None, None)).await?;
            if let Err(problem) = outputs::publish(
                (&self.flow.parts, &self.stack, &mut self.memory.cache.vault),
                &mut shelf,
                None,
            )
            .await
            {
                self.stand(&Standing::blocked(&problem), true);
                return self.write_status().await.map(|()| self.now.checked_add(RETRY).ok());
            }
        }
        if self.stack.destroys() && !self.stack.spec.targets.is_empty() {
            let news = "Only spec.targets were to be destroyed. Any other resources stay, and so does the state";
            self.news.push((Reason::StateChanged, news.into()));
        }
        self.let_go(shelf).await
    }

    /// What the Stack goes with, if it was not deleted for its own sake. An apply is first seen to its end.
    pub(super) async fn deleted_with(&self) -> Result<Option<DeletedWith>, Error> {
        if !self.stack.is_deleting() || self.claimed().is_some() {
            return Ok(None);
        }
        self.flow.parts.ledger.deleted_with(&self.stack).await
    }

    /// Lets the Stack go although its shelf can't be had. Only its record tells what it leaves.
    pub(super) async fn let_go_unseen(&self) -> Result<Option<Timestamp>, Error> {
        let ledger = &self.flow.parts.ledger;
        let has_resources = self.record.known.as_ref().is_some_and(|known| known.resources > 0);
        if (has_resources && !self.record.destroyed) || self.leaves_release().await? {
            ledger.keep_orphan(&UnmanagedState::of(&self.stack), Some(&self.stack)).await?;
        }
        ledger.let_go(&self.stack).await.map(|()| None)
    }

    /// Whether it is a Release that goes with its namespace, and whose Helm release is elsewhere and stays.
    async fn leaves_release(&self) -> Result<bool, Error> {
        let Some(key) = self.stack.helm_key() else { return Ok(false) };
        let is_beside =
            self.stack.spec.cluster.is_none() && Some(key.namespace) == self.stack.namespace();
        Ok(!is_beside
            && !ownership::is_new(&self.record)
            && self.deleted_with().await? == Some(DeletedWith::Namespace))
    }

    /// Whether the Stack has destroyed all its resources, nothing is in doubt, and no plain engine has
    /// the state in use.
    async fn has_left_nothing(&self, shelf: &mut Shelf, has_copy: bool) -> Result<bool, Error> {
        if !self.record.destroyed || !self.stack.spec.targets.is_empty() {
            return Ok(false);
        }
        if has_copy {
            if shelf.holder().await?.is_some() {
                return Ok(false);
            }
            match shelf.reconcile().await {
                Err(Error::State(_) | Error::Locked(_)) => return Ok(false),
                synced => synced?,
            }
        }
        Ok(shelf.head().summary().is_none() && shelf.head().rescued.is_none())
    }

    pub(super) async fn let_go(&mut self, mut shelf: Shelf) -> Result<Option<Timestamp>, Error> {
        let parts = &self.flow.parts;
        if let Some(run) = self.active() {
            shelf.unlock(&run.name_any()).await?;
        }
        // The copy of the state and its lock go with the namespace.
        let goes_alone = self.deleted_with().await?.is_none();
        let has_copy =
            goes_alone && self.stack.spec.release.is_none() && shelf.head().backend.is_none();
        // A crash may have left a lock in the name of a Run that is gone. Nobody would take it over.
        if has_copy {
            shelf.free_stale_lock(None).await?;
        }
        let own = UnmanagedState::of(&self.stack);
        if let Some(backend) = self.stack.annotations().get(names::DISCARD_STATE) {
            shelf.erase(!backend.is_empty()).await?;
            parts.ledger.forget_orphan(&own).await?;
        } else if self.has_left_nothing(&mut shelf, has_copy).await? {
            // Once the state and the Runs are gone, only the status tells that it was destroyed.
            if goes_alone && self.before.as_ref().is_none_or(|status| !status.record.destroyed) {
                self.write_status().await?;
                self.memory.ending = None;
                return Ok(Some(self.now));
            }
            // Earlier versions of the state have the secrets of resources that are gone.
            shelf.erase(false).await?;
        } else {
            let left =
                if self.leaves_release().await? { Some(own) } else { shelf.head().summary() };
            if let Some(left) = left {
                parts.ledger.keep_orphan(&left, Some(&self.stack)).await?;
            }
            shelf.vacate().await?;
        }
        parts.pool.launcher.forget(&folder_name(&self.stack)).await;
        self.announce().await;
        self.give_replies().await?;
        parts.ledger.let_go(&self.stack).await?;
        self.stack.supports().into_iter().for_each(|above| self.flow.wake(above));
        self.memory.ending = None;
        Ok(None)
    }
}
