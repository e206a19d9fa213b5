//! Listing a state's resources and a module's calls, for `furrow find`.

use std::collections::BTreeSet;

use furrow_core::catalog::{Catalog, Usage};
use furrow_core::diff::label;
use furrow_core::{Problem, State};

use super::Execution;
use super::secrecy::module_calls;
use crate::protocol::TerraformPlan;
use crate::protocol::fault;

impl Execution<'_> {
    /// Reports the catalog of `state`, unless the controller has that.
    pub(crate) fn report_catalog(
        &mut self,
        asked: &TerraformPlan,
        state: &State,
    ) -> Result<(), Problem> {
        if asked
            .cataloged
            .as_ref()
            .is_some_and(|(lineage, serial)| (lineage, *serial) == (&state.lineage, state.serial))
        {
            return Ok(());
        }
        let (secrecy, mut modules) = (&self.report.secrecy, BTreeSet::new());
        for call in module_calls(&self.folder.module()) {
            let Usage { kind, name, version } = Usage::module(&call.source, &call.version);
            let [name, version] = [name, version].map(|text| label(&text, secrecy.masker()));
            modules.insert(Usage { kind, name, version });
        }
        let catalog =
            Catalog { resources: state.catalog(secrecy), modules: modules.into_iter().collect() };
        let json = serde_json::to_vec(&catalog).map_err(fault)?;
        self.finished.plan.catalog = Some(self.task.blobs.write(&json).map_err(fault)?);
        Ok(())
    }
}
