//! Finding the Stack's state store, which another name or workspace changes, and judging its state.

use furrow_api::{KnownState, Reason, StackKey, StateAddress, StateName, names};
use furrow_core::reconcile::ownership::UnmanagedState;
use furrow_core::reconcile::{continuity, ownership};
use furrow_core::{Problem, Recovery};
use furrow_store::{Head, StateStore, Version};
use kube::ResourceExt;

use super::{Reconcile, Resolution};
use crate::Error;

impl Reconcile<'_> {
    /// The inner error names the other Stack whose state store it is.
    pub(super) async fn open_state_store(&mut self) -> Result<Result<StateStore, Problem>, Error> {
        let moved = self.record.address.clone().filter(|old| *old != self.stack.state_address());
        if let Some(old) = moved.clone() {
            self.leave_state_store(old).await?;
        }
        let (parts, name, address) =
            (&self.flow.parts, self.stack.key().name, self.stack.state_address());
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
        let is_exact = self.stack.spec.state.as_ref().is_some_and(|state| state.exact_suffix);
        if is_exact
            && state_store.head().versions.is_empty()
            && state_store.head().applying.is_none()
        {
            state_store.set(|head| head.suffix.clone_from(&address.name)).await?;
        }
        // What the Stack knew elsewhere is what it expects here.
        let brought =
            self.record.known.clone().filter(|known| {
                known.resources > 0 && self.record.address.as_ref() != Some(&address)
            });
        if owner != name || brought.is_some() {
            let take = |head: &mut Head| {
                (head.owner == owner).then_some(()).ok_or(Error::Conflict)?;
                (head.owner, head.known) = (name.clone(), brought.clone().or(head.known.take()));
                Ok(())
            };
            state_store.update(take).await?;
        }
        self.record.known = state_store.head().known.clone().or(self.record.known.take());
        let is_elsewhere = self.record.address.as_ref() != Some(&address);
        if owner != name && !is_elsewhere {
            // The store was lost, and with it the key of the digests that tell drift from a change.
            self.record.settled.take_if(|_| self.record.applies > 0);
        }
        let is_found = ownership::is_new(&self.record) || (moved.is_some() && brought.is_none());
        if is_elsewhere && is_found && state_store.head().summary().is_some() {
            self.inherit().await?;
        }
        if is_elsewhere && moved.is_some() {
            self.flow.parts.stack_api.forget_orphan(&UnmanagedState::of(&self.stack)).await?;
        }
        self.record.address = Some(address);
        Ok(Ok(state_store))
    }

    /// Gives up the state store at `old`. While something is unfinished there, the Stack keeps it.
    async fn leave_state_store(&mut self, old: StateAddress) -> Result<(), Error> {
        let key = StackKey { name: old.name.clone(), ..self.stack.key() };
        let state_store = self.flow.parts.store.find(&key, &old.workspace).await?;
        let Some(mut state_store) =
            state_store.filter(|state_store| state_store.head().owner == self.stack.key().name)
        else {
            return Ok(());
        };
        if self.claimed().is_some()
            || state_store.head().applying.is_some()
            || state_store.head().incident.is_some()
        {
            (self.stack.spec.state, self.stack.spec.workspace) =
                (Some(StateName { name: old.name, exact_suffix: false }), old.workspace);
            return Ok(());
        }
        let finalize = |head: &mut Head| {
            (head.owner, head.location) = (String::new(), None);
            head.known.take_if(|_| head.versions.is_empty() && head.backend.is_none());
        };
        state_store.set(finalize).await?;
        match state_store.head().summary() {
            Some(left) => self.flow.parts.stack_api.keep_orphan(&left, None).await,
            None => Ok(()),
        }
    }

    /// Remembers the state as it is now; with `None`, whatever is found next will do.
    pub(super) async fn know(
        &mut self,
        known: Option<KnownState>,
        state_store: &mut StateStore,
    ) -> Result<(), Error> {
        state_store.set(|head| head.known.clone_from(&known)).await?;
        self.record.known = known;
        Ok(())
    }

    /// Whether Furrow holds the state, it has nothing in it, and none is known of elsewhere.
    pub(super) fn state_is_empty(&self, state_store: &StateStore) -> bool {
        let elsewhere = self
            .record
            .known
            .as_ref()
            .is_some_and(|known| known.backend.is_some() && known.resources > 0);
        // Where its state is, and what that has, only a plan shows.
        let is_unseen =
            self.record.known.is_none() && self.stack.annotations().contains_key(names::OWNS_STATE);
        !elsewhere
            && !is_unseen
            && state_store.head().backend.is_none()
            && state_store.head().current().is_none_or(Version::is_empty)
    }

    /// What must be settled before a plan. What only a plan can show is judged after it.
    pub(super) fn recovery(
        &self,
        resolution: &Resolution,
        state_store: &StateStore,
    ) -> Option<Recovery> {
        if let Some(incident) = &self.incident {
            let fingerprint = resolution.as_ref().ok().map(|resolved| &resolved.fingerprint);
            return Some(incident.recovery(&self.stack, fingerprint, self.now));
        }
        let (known, head, engine) =
            (self.record.known.as_ref()?, state_store.head(), self.stack.spec.engine.name);
        let is_held = known.backend.is_none() && head.backend.is_none();
        let breach = match head
            .held(engine)
            .or(head.current().is_none().then(|| KnownState { engine, ..KnownState::default() }))
        {
            Some(found) if is_held => continuity::breach(&self.stack, known, &found, false),
            _ => continuity::other_engine(
                &self.stack,
                known,
                &KnownState { engine, ..known.clone() },
            ),
        };
        // A conflict in the store is the cause of whatever this finds, and says more.
        let conflict =
            resolution.as_ref().err().filter(|problem| problem.reason == Reason::StateConflict);
        breach.map(|breach| Recovery::Hold(conflict.cloned().unwrap_or(breach), None))
    }
}
