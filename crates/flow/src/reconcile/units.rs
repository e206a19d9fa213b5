//! Keeping the record's [units](crate::units) up to date.

use std::collections::BTreeSet;

use furrow_core::Problem;
use furrow_core::reconcile::account;
use furrow_core::reconcile::dependencies::{Upstream, cycle};
use furrow_store::{Error, StateStore};

use super::{Reconcile, Resolution};

impl Reconcile<'_> {
    /// Finds the Stacks of the units. A deleted Stack keeps those that it had.
    pub(super) async fn follow_units(&mut self, state_store: &StateStore) -> Result<(), Problem> {
        if self.stack.is_deleting() {
            return Ok(());
        }
        let units =
            crate::units::dependencies(&self.runtime.parts, &self.stack, state_store).await?;
        if units != self.record.units {
            account::depends_on_units(&mut self.status().record, units.clone());
            account::depends_on_units(&mut self.record, units);
        }
        Ok(())
    }

    /// A cycle stops the plan that would show that a later commit has ended it. So units that were found
    /// at another revision are then forgotten, and found again. Returns whether they were.
    pub(super) async fn forget_units_in_cycle(
        &self,
        upstream: &Upstream,
        resolution: &Resolution,
        state_store: &mut StateStore,
    ) -> Result<bool, Error> {
        let (Some(units), Ok(resolved)) = (&state_store.head().units, resolution) else {
            return Ok(false);
        };
        let is_gone = resolved.module.terragrunt.is_none();
        let may_be_gone =
            units.revision != resolved.checkout.revision && cycle(&self.stack, upstream).is_some();
        if is_gone || may_be_gone {
            state_store.set_units(BTreeSet::new(), "").await?;
        }
        Ok(is_gone || may_be_gone)
    }
}
