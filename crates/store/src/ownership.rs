//! Which Stack a state store belongs to, where its state is, and what was last seen of that.

use furrow_api::KnownState;

use crate::{Error, StateStore};

impl StateStore {
    /// Makes it the state store of the Stack with this name, unless another has taken it since the
    /// head was read. `expected` is what that Stack knew of its state elsewhere.
    pub async fn take_over(
        &mut self,
        name: &str,
        expected: Option<KnownState>,
    ) -> Result<(), Error> {
        let owner = self.head().owner.clone();
        self.update(|head| {
            if head.owner != owner {
                return Err(Error::Conflict);
            }
            head.owner = name.into();
            head.known = expected.clone().or(head.known.take());
            Ok(())
        })
        .await
    }

    /// Leaves it with no Stack and no claim, since its Stack now names another state.
    pub async fn give_up(&mut self) -> Result<(), Error> {
        self.set(|head| {
            head.owner.clear();
            head.location = None;
            if head.versions.is_empty() && head.backend.is_none() {
                head.known = None;
            }
        })
        .await
    }

    /// Gives the copy exactly this suffix, as long as there is no state to copy.
    pub async fn choose_suffix(&mut self, suffix: &str) -> Result<(), Error> {
        if !self.head().versions.is_empty() || self.head().applying.is_some() {
            return Ok(());
        }
        self.set(|head| head.suffix = suffix.into()).await
    }

    /// Notes the type of the module's own backend, or that Furrow holds the state.
    pub async fn set_backend(&mut self, backend: Option<&String>) -> Result<(), Error> {
        self.set(|head| head.backend = backend.cloned()).await
    }

    /// Gives up the claim on a state in a backend that the module no longer has.
    pub async fn release_claim(&mut self) -> Result<(), Error> {
        self.set(|head| head.location = None).await
    }

    /// Notes the state as it is now.
    pub async fn set_known(&mut self, known: Option<&KnownState>) -> Result<(), Error> {
        self.set(|head| head.known = known.cloned()).await
    }

    /// Forgets which state it had and where, so that whatever is found next will do.
    pub async fn accept_any_state(&mut self) -> Result<(), Error> {
        self.set(|head| {
            head.known = None;
            head.location = None;
        })
        .await
    }

    /// Notes why the state may lack resources, or that it no longer may.
    pub async fn set_incomplete(
        &mut self,
        why: Option<furrow_core::reconcile::ownership::Incomplete>,
    ) -> Result<(), Error> {
        self.set(|head| head.incomplete = why).await
    }

    /// Drops what only matters while the resources exist.
    pub async fn forget_resources(&mut self) -> Result<(), Error> {
        self.set(|head| {
            head.outputs = None;
            head.applied = None;
            head.known = None;
            head.catalog = None;
        })
        .await
    }
}
