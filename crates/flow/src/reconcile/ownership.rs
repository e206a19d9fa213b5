//! Finding out whether a plan would delete what another Stack made, or make it a second time.

use furrow_api::{Phase, Plan, Stack, names};
use furrow_core::reconcile::dependencies::place;
use furrow_core::reconcile::ownership::{self, Caution, UnmanagedState};
use furrow_store::Error;
use kube::ResourceExt;

use super::Reconcile;

impl Reconcile<'_> {
    /// Notes that the state has resources which the Stack did not make. It is no longer without a Stack.
    pub(super) async fn inherit(&mut self) -> Result<(), Error> {
        if !std::mem::replace(&mut self.record.inherited, true) {
            self.flow.parts.stack_api.forget_orphan(&UnmanagedState::of(&self.stack)).await?;
        }
        Ok(())
    }

    /// Why the waiting Run needs a person, whatever the approval mode.
    pub(super) async fn find_caution(&self) -> Result<Option<Caution>, Error> {
        let Some(run) = self.active().filter(|run| run.phase() == Phase::Waiting) else {
            return Ok(None);
        };
        let plan = &run.spec.plan;
        match ownership::caution(&self.stack, &self.record, plan) {
            None if ownership::starts_from_nothing(&self.stack, &self.record, plan) => {
                Ok(self.earlier_name(plan).await?.map(Caution::Renamed))
            }
            caution => Ok(caution),
        }
    }

    /// The state of a Stack that has gone or is going, and that this one looks like.
    async fn earlier_name(&self, plan: &Plan) -> Result<Option<UnmanagedState>, Error> {
        let (parts, own) = (&self.flow.parts, UnmanagedState::of(&self.stack));
        for (other, stack) in parts.stack_api.predecessors(&self.stack).await? {
            if other.is(&own) || stack.is_some_and(|stack| origin(&stack) != origin(&self.stack)) {
                continue;
            }
            let (state, unrecorded, other) =
                match parts.store.find(&other.key, &other.workspace).await? {
                    Some(state_store) => {
                        let listed = state_store.head().summary();
                        if listed.is_none() && state_store.head().applying.is_none() {
                            continue;
                        }
                        let unrecorded = readable(state_store.unrecorded().await)?;
                        (readable(state_store.state().await)?, unrecorded, listed.unwrap_or(other))
                    }
                    // The store was lost, and only the copy in the namespace is left.
                    None => (None, Vec::new(), other),
                };
            if ownership::makes_again(plan, &other, state.as_ref(), &unrecorded) {
                return Ok(Some(other));
            }
        }
        Ok(None)
    }
}

/// What a Stack keeps when it is renamed. The requests of all applications share one source.
fn origin(stack: &Stack) -> impl PartialEq {
    let source = stack.source_address().map(|address| place(&address));
    (source, [names::APP, names::ENV].map(|label| stack.labels().get(label).cloned()))
}

/// Another Stack's damaged state must not stop this one.
fn readable<T: Default>(state: Result<T, Error>) -> Result<T, Error> {
    match state {
        Err(Error::State(_) | Error::Damaged(_)) => Ok(T::default()),
        state => state,
    }
}
