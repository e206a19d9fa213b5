//! A reconcile's part in moves and migrations: offering a migration, and holding while resources are
//! taken out of the state.

use furrow_api::{Action, Phase, Reason, Run, StackKey, names};
use furrow_core::reconcile::migration::{self, Declined, Migration, Need};
use furrow_core::{Problem, Step};
use furrow_store::{Error, StateStore};
use kube::ResourceExt;

use super::{Reconcile, Resolution};

impl Reconcile<'_> {
    /// Why the Stack holds, if another's Run is taking resources out of its state. A mark that such a Run
    /// has left behind is taken off.
    pub(super) async fn giving(
        &self,
        state_store: &mut StateStore,
    ) -> Result<Option<Problem>, Error> {
        let Some(giving) = state_store.head().giving.clone() else { return Ok(None) };
        let key = StackKey { name: giving.receiver.name, ..self.stack.key() };
        let receiver = self.runtime.parts.store.find(&key, &giving.receiver.workspace).await?;
        if receiver.is_none_or(|found| {
            found
                .head()
                .applying
                .as_ref()
                .is_none_or(|applying| applying.run.name_any() != giving.run)
        }) {
            return state_store.end_giving(&giving.run).await.map(|()| None);
        }
        let message = format!(
            "The Stack {} is moving resources out of this one, which resumes when the move is complete. See its Run {}",
            giving.stack, giving.run
        );
        Ok(Some(Problem::new(Reason::AwaitingMove, message)))
    }

    /// Arranges for a migration to be planned instead of this step, if the state may be somewhere else.
    /// Returns whether it did so.
    pub(super) async fn offer_migration(
        &self,
        step: &Step,
        resolution: &Resolution,
        state_store: &mut StateStore,
    ) -> Result<bool, Error> {
        let (Some(need), Ok(resolved)) = (migration::need(step), resolution) else {
            return Ok(false);
        };
        let (head, occasion) = (state_store.head(), resolved.occasion(state_store));
        let sync = self.stack.annotations().get(names::SYNC);
        let is_declined = head.migration.as_ref().is_some_and(|earlier| {
            earlier.occasion == occasion
                && earlier.declined.as_ref().is_some_and(|declined| declined.sync.as_ref() == sync)
        });
        let is_open = matches!(resolved.action, Action::Apply | Action::Move)
            && head.incident.is_none()
            && self.stack.subject_kind().has_state();
        if !self.runtime.parts.offers_migrations || !is_open || is_declined {
            return Ok(false);
        }
        let (from, cause) = match need {
            Need::Conflict(cause) => {
                let Some(known) = head.known.as_ref().filter(|known| known.resources > 0) else {
                    return Ok(false);
                };
                let has_other_settings = head.backend.is_some()
                    && head
                        .applied
                        .as_ref()
                        .is_some_and(|last| last.digests.0 != resolved.plain.inputs);
                if head.came_from.is_none() && known.backend == head.backend && !has_other_settings
                {
                    return Ok(false);
                }
                (head.came_from.clone().unwrap_or(head.address()), cause.to_owned())
            }
            Need::Renamed(from) => {
                let key = StackKey { name: from.name.clone(), ..self.stack.key() };
                let earlier = self.runtime.parts.store.find(&key, &from.workspace).await?;
                if earlier.is_none_or(|found| {
                    !found.head().owner.is_empty()
                        || found.head().is_busy()
                        || found.head().incident.is_some()
                }) {
                    return Ok(false);
                }
                let cause = format!(
                    "The Stack looks like a renamed {}, so this plan takes over that state. To create separate resources instead, reject it",
                    from.name
                );
                (from, cause)
            }
        };
        state_store
            .set_migration(Some(Migration { from, occasion, cause, declined: None }))
            .await
            .map(|()| true)
    }

    /// Stops offering a migration once its Run has been rejected or cancelled.
    pub(super) async fn note_declined(
        &self,
        run: &Run,
        state_store: &mut StateStore,
    ) -> Result<(), Error> {
        let is_declined = run.spec.plan.action == Action::Migrate
            && matches!(run.phase(), Phase::Rejected | Phase::Cancelled);
        let Some(offered) = state_store.head().migration.clone().filter(|_| is_declined) else {
            return Ok(());
        };
        let declined = Some(Declined {
            sync: self.stack.annotations().get(names::SYNC).cloned(),
            failure: None,
        });
        state_store.set_migration(Some(Migration { declined, ..offered })).await
    }
}
