//! Finding the Stack's state store, which another name or workspace changes.

use furrow_api::{KnownState, Reason, StackKey, StateAddress, StateName};
use furrow_core::Problem;
use furrow_core::audit::{Entry, Event};
use furrow_core::reconcile::account::{self, Opened};
use furrow_core::reconcile::ownership::UnmanagedState;
use furrow_store::StateStore;

use super::Reconcile;
use crate::Error;

impl Reconcile<'_> {
    /// The inner error names the other Stack whose state store it is.
    pub(super) async fn open_state_store(&mut self) -> Result<Result<StateStore, Problem>, Error> {
        let moved = self.record.address.clone().filter(|old| *old != self.stack.state_address());
        let came_from = match moved.clone() {
            Some(old) => self.leave_state_store(old).await?,
            None => None,
        };
        let (parts, name, address) =
            (self.runtime.parts.clone(), self.stack.key().name, self.stack.state_address());
        let mut state_store = parts.store.open(&self.stack.state_key(), &address.workspace).await?;
        let owner = state_store.head().owner.clone();
        if owner != name && !owner.is_empty() {
            let other = parts
                .stack_api
                .stack(&StackKey { name: owner.clone(), ..self.stack.key() })
                .await?;
            let used = other.map(|other| {
                [Some(other.state_address()), other.status.and_then(|status| status.record.address)]
            });
            if used.is_some_and(|used| used.contains(&Some(address.clone()))) {
                let message = format!(
                    "The state {:?} is that of the Stack {owner}. Delete that one with onDelete: Keep, or change spec.state.name",
                    address.name
                );
                return Ok(Err(Problem::new(Reason::StateConflict, message)));
            }
        }
        state_store.recall().await?;
        if self.stack.spec.state().is_some_and(|state| state.exact_suffix) {
            state_store.choose_suffix(&address.name).await?;
        }
        // The state may have been listed by a reconcile whose status was never written, so the record
        // can't tell. This comes before the takeover, so that a crash between the two repeats it.
        if owner != name && state_store.head().summary().is_some() {
            self.unlist_state().await?;
        }
        let expected = Opened::expected(&self.record, &address);
        if expected.is_some() && came_from.is_some() {
            state_store
                .set_came_from(came_from.as_ref().filter(|earlier| **earlier != address))
                .await?;
        }
        if owner != name && address.name != name && state_store.head().summary().is_some() {
            let (id, message) = (
                format!("{}/renamed", self.stack.metadata.uid.as_deref().unwrap_or_default()),
                format!("It has the state of {}", address.name),
            );
            let entry = self.runtime.entry(&self.stack, &id, Event::Renamed, "", &message);
            self.audit(Entry { renamed_from: Some(address.name.clone()), ..entry }).await?;
        }
        if owner != name || expected.is_some() {
            state_store.take_over(&name, expected).await?;
        }
        let has_moved = moved.is_some() && self.record.address.as_ref() != Some(&address);
        let opened = Opened {
            address,
            known: state_store.head().known.clone(),
            was_own: owner == name,
            has_resources: state_store.head().summary().is_some(),
        };
        if account::opened_state(&mut self.record, opened) {
            self.inherit().await?;
        }
        if has_moved {
            self.unlist_state().await?;
        }
        Ok(Ok(state_store))
    }

    /// Notes that the state has resources which the Stack did not make. It is no longer without a Stack.
    pub(super) async fn inherit(&mut self) -> Result<(), Error> {
        if account::inherited(&mut self.record) {
            self.unlist_state().await?;
        }
        Ok(())
    }

    /// Takes the state off the list of those with no Stack. A Stack that is being deleted leaves it
    /// there, since another controller may just have listed it.
    async fn unlist_state(&self) -> Result<(), Error> {
        if self.stack.is_deleting() {
            return Ok(());
        }
        self.runtime.parts.stack_api.forget_orphan(&UnmanagedState::of(&self.stack)).await
    }

    /// Gives up the state store at `old`, and returns where the resources were last. During an apply or an
    /// incident, the Stack goes on using it.
    async fn leave_state_store(
        &mut self,
        old: StateAddress,
    ) -> Result<Option<StateAddress>, Error> {
        let key = StackKey { name: old.name.clone(), ..self.stack.key() };
        let Some(mut state_store) = self.runtime.parts.store.find(&key, &old.workspace).await?
        else {
            return Ok(None);
        };
        let came_from = Some(state_store.head().came_from.clone().unwrap_or(old.clone()));
        if state_store.head().owner != self.stack.key().name {
            return Ok(came_from);
        }
        if self.claimed().is_some()
            || state_store.head().is_busy()
            || state_store.head().incident.is_some()
        {
            if let Some(spec) = self.stack.spec.as_stack_mut() {
                spec.state = Some(StateName { name: old.name, exact_suffix: false });
                spec.workspace = old.workspace;
            }
            return Ok(None);
        }
        state_store.give_up().await?;
        if let Some(left) = state_store.head().summary() {
            self.runtime.parts.stack_api.keep_orphan(&left, None).await?;
        }
        Ok(came_from)
    }

    /// Remembers the state as it is now; with `None`, whatever is found next will do.
    pub(super) async fn know(
        &mut self,
        known: Option<KnownState>,
        state_store: &mut StateStore,
    ) -> Result<(), Error> {
        state_store.set_known(known.as_ref()).await?;
        account::saw_state(&mut self.record, known);
        Ok(())
    }
}
