//! Keeping the Stack's catalog current from its plans.

use furrow_api::{Action, names};
use furrow_core::reconcile::plan_result::PlanResult;
use furrow_source::Layout;
use furrow_store::{Cataloged, Error, StateStore};
use kube::ResourceExt;

use super::Reconcile;
use crate::job::Planned;
use crate::resolved::Resolved;

impl Reconcile<'_> {
    /// Stores what the plan has listed, with what the applies since the last list did to each resource.
    pub(super) async fn update_catalog(
        &self,
        result: &PlanResult<'_>,
        planned_from: &Resolved,
        planned: &Planned,
        state_store: &mut StateStore,
    ) -> Result<(), Error> {
        let (Some(mut catalog), Some(found)) = (planned.catalog.clone(), &planned.state.known)
        else {
            return Ok(());
        };
        let (earlier, of) =
            (state_store.catalog().await?, state_store.head().catalog.clone().unwrap_or_default());
        catalog.keep_runs_of(&earlier);
        // Other modules are in use only once they are applied.
        if !result.matches_spec() && of.matched_code.is_some() {
            catalog.modules = earlier.modules;
        }
        let stack_api = &self.runtime.parts.stack_api;
        if of.applies != self.record.applies {
            let is_next = self.runs.last().is_some_and(|run| {
                run.approval().is_some() && run.spec.plan.applies_before == of.applies
            });
            let runs =
                if is_next { self.runs.clone() } else { stack_api.history(&self.stack).await? };
            let is_new = |run: &&furrow_api::Run| {
                run.approval().is_some() && run.spec.plan.applies_before >= of.applies
            };
            for run in
                runs.iter().filter(is_new).filter(|run| run.spec.plan.action != Action::Migrate)
            {
                let diff = stack_api.diff(&self.stack, &names::diff(&run.name_any())).await?;
                diff.into_iter()
                    .filter(|diff| diff.is_of(&run.spec.plan))
                    .for_each(|diff| catalog.note_run(run, diff));
            }
        }
        let path = planned_from.module.folder.clone();
        let matched = result
            .matches_spec()
            .then(|| Layout::code_digest(&planned_from.checkout.snapshot, &path));
        let cataloged = Cataloged {
            blob: None,
            inputs: planned_from.fingerprint.inputs.clone(),
            state: (found.lineage.clone(), found.serial),
            applies: self.record.applies,
            source: self.stack.source_address(),
            matched_code: matched.or(of.matched_code),
            path,
        };
        state_store.set_catalog(&catalog, cataloged).await
    }
}
