//! Planning. With no changes, it is one engine process.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use furrow_api::Reason;
use furrow_core::plan::SavedPlan;
use furrow_core::{Problem, State};

use super::{Execution, bundle};
use crate::protocol::{Changes, fault};

impl Execution<'_> {
    pub(super) async fn plan(&mut self, destroy: bool) -> Result<(), Problem> {
        self.hook("beforePlan").await?;
        let (order, file) = (&self.task.order, self.folder.plan_file());
        let mut args = self.args("plan");
        // A plan writes no state, and a lock that it took would stay if it were killed.
        args.extend([
            "-lock=false".into(),
            "-detailed-exitcode".into(),
            format!("-out={}", file.display()),
        ]);
        args.extend(destroy.then(|| "-destroy".into()));
        args.extend(order.refresh_only.then(|| "-refresh-only".into()));
        args.extend(order.target.iter().map(|address| format!("-target={address}")));
        args.extend(order.replace.iter().map(|address| format!("-replace={address}")));
        args.extend(self.variable_args()?);
        let exit = self
            .engine
            .run(&args, |line| line.into_iter().for_each(|line| self.report.message(line)))
            .await?;
        // The refreshed state has what the data sources read.
        let (prior, refreshed) = (state_in(&file, "tfstate-prev"), state_in(&file, "tfstate"));
        prior.iter().chain(&refreshed).for_each(|state| self.report.learn(&state.secrets()));
        if prior.is_none() {
            self.learn_remote_secrets().await;
        }
        if !matches!(exit.code, Some(0 | 2)) {
            return Err(self.engine.failure(Reason::PlanFailed, &exit, &mut self.report));
        }
        self.finished.resources = prior.as_ref().map(|state| state.resources as u64);
        self.report_outputs(prior.as_ref()).await?;
        // Code 2 also covers plans of only outputs, moves, imports or forgets, whose counts are 0.
        let plan = if exit.code == Some(2) { Some(self.read(&file).await?) } else { None };
        self.report.conclude(&exit);
        // After the plan's secrets are known, and before what the hook adds is saved with it.
        self.hook("afterPlan").await?;
        self.finished.changes = plan.map(|plan| self.changes(&plan, prior.as_ref())).transpose()?;
        Ok(())
    }

    async fn read(&mut self, file: &Path) -> Result<SavedPlan, Problem> {
        let json = self
            .engine
            .query(&["show", "-json", &file.to_string_lossy()], &mut self.report)
            .await?;
        // The parser's own words could quote a value.
        let plan = SavedPlan::parse(&json).map_err(|_| fault("the engine's plan can't be read"))?;
        let plan = if self.task.order.refresh_only { plan.into_refresh() } else { plan };
        self.report.learn(&plan.secrets());
        Ok(plan)
    }

    fn changes(&self, plan: &SavedPlan, prior: Option<&State>) -> Result<Changes, Problem> {
        let diff = serde_json::to_vec(&plan.diff(self.report.masker())).map_err(fault)?;
        let secrets = serde_json::to_vec(self.report.secrets()).map_err(fault)?;
        fs::write(self.folder.secrets_file(), secrets).map_err(fault)?;
        let bundle = bundle::pack(self.folder, &self.task.order.scope)?;
        Ok(Changes {
            content: plan.content(prior.map(State::content).as_ref()).to_string(),
            diff: self.task.blobs.write(&diff).map_err(fault)?,
            bundle: self.task.blobs.write(&bundle).map_err(fault)?,
        })
    }
}

/// One of the states that both engines keep in the plan's zip archive. Reading
/// it there saves a process, on any backend. `None` if the plan is encrypted.
fn state_in(plan: &Path, name: &str) -> Option<State> {
    let mut bytes = Vec::new();
    let mut archive = zip::ZipArchive::new(File::open(plan).ok()?).ok()?;
    archive.by_name(name).ok()?.read_to_end(&mut bytes).ok()?;
    State::parse(bytes).ok()
}
