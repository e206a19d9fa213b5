//! Finalizing a deleted Stack: tidying its state store, and removing its finalizer.

use furrow_api::{Reason, names};
use furrow_core::audit::Event;
use furrow_core::reconcile::ownership::UnmanagedState;
use furrow_core::{Readiness, leaves_at_once};
use furrow_store::StateStore;
use jiff::Timestamp;
use kube::ResourceExt;

use super::{RETRY, Reconcile};
use crate::job::folder_name;
use crate::{DeletedWith, Error, driver, outputs};

impl Reconcile<'_> {
    pub(super) async fn finalize(
        &mut self,
        mut state_store: StateStore,
    ) -> Result<Option<Timestamp>, Error> {
        let emptied = self.record.destroyed || !leaves_at_once(&self.stack, &self.record);
        if self.stack.destroys() && emptied {
            state_store.forget_resources().await?;
            if let Err(problem) = outputs::publish(
                &self.runtime.parts,
                &self.stack,
                &mut self.memory.cache.vault,
                &mut state_store,
                None,
            )
            .await
            {
                self.set_conditions(&Readiness::blocked(&problem), true);
                return self.write_status().await.map(|()| self.now.checked_add(RETRY).ok());
            }
        }
        if self.stack.destroys() && !self.stack.spec.targets().is_empty() {
            let news = "Only spec.targets were to be destroyed. Any other resources stay, and so does the state";
            self.news.push((Reason::StateChanged, news.into()));
        }
        self.let_go(state_store, None).await
    }

    pub(super) fn is_newly_deleted(&self) -> bool {
        let deleted = self.stack.metadata.deletion_timestamp.as_ref();
        deleted.is_some_and(|at| self.now < at.0 + RETRY)
    }

    /// The namespace or CRD whose deletion is deleting the Stack, if any. `None` until a claimed apply has ended.
    pub(super) async fn deleted_with(&self) -> Result<Option<DeletedWith>, Error> {
        if !self.stack.is_deleting() || self.claimed().is_some() {
            return Ok(None);
        }
        self.runtime.parts.stack_api.deleted_with(&self.stack).await
    }

    /// Removes the finalizer although the state store can't be read. The record may lack the last apply,
    /// so the state is listed even if it was last seen empty.
    pub(super) async fn let_go_unseen(&self, with: Option<DeletedWith>) -> Result<(), Error> {
        let stack_api = &self.runtime.parts.stack_api;
        let may_have_resources = self.record.known.is_some() && !self.record.destroyed;
        if may_have_resources || self.leaves_unlisted_resources(with) {
            let mut left = UnmanagedState::of(&self.stack);
            left.resources = left.resources.filter(|count| *count > 0);
            stack_api.keep_orphan(&left, Some(&self.stack)).await?;
        }
        stack_api.remove_finalizer(&self.stack).await
    }

    /// Whether it goes with its namespace, and has resources elsewhere that no state lists.
    fn leaves_unlisted_resources(&self, with: Option<DeletedWith>) -> bool {
        with == Some(DeletedWith::Namespace)
            && driver::of(&self.stack).leaves_unlisted_resources(&self.record)
    }

    /// Whether the Stack has destroyed all its resources, nothing is in doubt, and no plain engine has
    /// the state in use. If so, the state's lock is held, so that no plain engine starts before the
    /// state is erased.
    async fn has_left_nothing(
        &self,
        state_store: &mut StateStore,
        has_copy: bool,
    ) -> Result<bool, Error> {
        if !self.record.destroyed || !self.stack.spec.targets().is_empty() {
            return Ok(false);
        }
        let is_empty = |state_store: &StateStore| {
            state_store.head().summary().is_none() && state_store.head().rescued.is_none()
        };
        if !has_copy || !is_empty(state_store) {
            return Ok(is_empty(state_store));
        }
        let synced = match state_store.lock(StateStore::ERASING).await {
            Ok(()) => state_store.sync_copy().await,
            refused => refused,
        };
        match synced {
            Ok(()) if is_empty(state_store) => Ok(true),
            Ok(()) | Err(Error::State(_) | Error::Locked(_)) => {
                state_store.unlock(StateStore::ERASING).await.map(|()| false)
            }
            Err(error) => Err(error),
        }
    }

    /// Finalizes the Stack. `with` is the namespace or CRD whose deletion is deleting it, if any.
    pub(super) async fn let_go(
        &mut self,
        mut state_store: StateStore,
        with: Option<DeletedWith>,
    ) -> Result<Option<Timestamp>, Error> {
        let parts = self.runtime.parts.clone();
        if let Some(run) = self.active() {
            state_store.unlock(&run.name_any()).await?;
        }
        // The copy of the state and its lock go with the namespace.
        let goes_alone = with.is_none();
        let has_copy = goes_alone && state_store.head().backend.is_none();
        // A crash may have left a lock in the name of a Run that is gone. Nobody would take it over.
        if has_copy {
            state_store.free_stale_lock(None).await?;
        }
        let own = UnmanagedState::of(&self.stack);
        // If writes to the state need several approvals, one person's annotation is not enough to erase it.
        if let Some(backend) = self.stack.annotations().get(names::DISCARD_STATE).cloned()
            && !self.needs_consent().await?
        {
            let id = format!("{}/discarded", self.stack.uid().unwrap_or_default());
            let entry = self.runtime.entry(
                &self.stack,
                &id,
                Event::StateWritten,
                "",
                "The state was discarded, and its resources stay",
            );
            self.audit(entry).await?;
            state_store.erase(!backend.is_empty()).await?;
            parts.stack_api.forget_orphan(&own).await?;
        } else if self.has_left_nothing(&mut state_store, has_copy).await? {
            // Once the state and the Runs are gone, only the status tells that it was destroyed.
            if goes_alone && self.before.as_ref().is_none_or(|status| !status.record.destroyed) {
                self.write_status().await?;
                self.memory.job_result = None;
                return Ok(Some(self.now));
            }
            // Earlier versions of the state have the secrets of resources that are gone.
            state_store.erase(false).await?;
            parts.stack_api.forget_orphan(&own).await?;
        } else {
            let left = if self.leaves_unlisted_resources(with) {
                Some(own)
            } else {
                state_store.head().summary()
            };
            if let Some(left) = left {
                parts.stack_api.keep_orphan(&left, Some(&self.stack)).await?;
            }
            state_store.vacate().await?;
        }
        parts.pool.launcher.forget(&folder_name(&self.stack)).await;
        self.announce().await;
        self.give_replies().await?;
        parts.stack_api.remove_finalizer(&self.stack).await?;
        self.stack.supports().into_iter().for_each(|above| self.runtime.wake(above));
        self.memory.job_result = None;
        Ok(None)
    }
}
