//! Carrying out one order: prepare the folder, `init` if need be, then do its work.

mod observation;
mod plugins;
mod release;
mod report;
mod rule_set;
mod site;
mod stop;
mod terraform;
mod workdir;

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use furrow_core::secrecy::{Code, Secrecy};
use furrow_core::{Checks, LockFile, Problem, State};

use self::observation::{Watching, work_watched};
pub(crate) use self::plugins::kept::Kept;
use self::report::Report;
pub(crate) use self::stop::Stop;
use self::terraform::engine::Engine;
pub use self::terraform::shell::visit;
pub(crate) use self::workdir::folder::{Folder, remove};
pub(crate) use self::workdir::occupancy::home_id;
use self::workdir::volume::Volume;
use crate::protocol::{Finished, Order, Work, fault};
use crate::server::blobs::Blobs;
use crate::server::journal::Journal;

/// An order and what the runner gives it.
pub(crate) struct Task {
    pub order: Order,
    pub home: PathBuf,
    pub blobs: Arc<Blobs>,
    pub kept: Arc<Kept>,
    pub journal: Journal,
    pub stop: Stop,
}

/// An order in its folder.
struct Execution<'a> {
    task: &'a Task,
    folder: &'a mut Folder,
    engine: Engine,
    report: Report,
    /// The module's code, once there is a secret to follow through it.
    code: Option<Code>,
    /// The providers to keep where the lock file has no word.
    chosen: LockFile,
    finished: &'a mut Finished,
    watching: &'a mut Watching,
}

/// Returns the order's last event, and the folder, which stays locked until it is dropped.
pub(crate) async fn execute(task: Task) -> (Finished, Option<Folder>) {
    let mut finished = Finished::default();
    if task.order.work() == Work::Salvage {
        let salvaged = workdir::salvage::salvage(&task, &mut finished).await;
        finished.failure = salvaged.as_ref().err().cloned().map(Into::into);
        return (finished, salvaged.ok().flatten());
    }
    let (result, folder) = match Folder::enter(&task).await {
        Ok(mut folder) => (work_watched(&task, &mut folder, &mut finished).await, Some(folder)),
        Err(problem) => (Err(problem), None),
    };
    if let Err(problem) = result {
        // The cause may be in the folder, so the next order sets it up anew.
        folder.iter().for_each(Folder::distrust);
        finished.failure = Some(problem.into());
    }
    (finished, folder)
}

async fn work(
    task: &Task,
    folder: &mut Folder,
    finished: &mut Finished,
    watching: &mut Watching,
) -> Result<(), Problem> {
    let order = &task.order;
    if let Some(release) = &order.release {
        return release::work(task, release, folder, finished).await;
    }
    let state = State::parse(task.blobs.read(&order.state).map_err(fault)?).map_err(fault)?;
    let mut report = Report::new(task.journal.clone(), order, Secrecy::new(order.read_briefing()?));
    report.learn(&state.secrets());
    let engine = Engine::find(order, folder, task.stop.clone(), &report).await?;
    finished.engine_version = engine.version.to_string();
    folder.unpack(order, &task.blobs).map_err(fault)?;
    if let Some(digest) = &order.bundle {
        if order.work() == Work::Apply {
            terraform::bundle::clear_strays(folder).map_err(fault)?;
        }
        terraform::bundle::unpack(&task.blobs.path(digest).map_err(fault)?, folder)
            .map_err(fault)?;
        // The folder of the last apply may name a backend that the state has since left.
        if order.work() == Work::PlanDestroy {
            folder.stamp.init.clear();
        }
    }
    if let Some(last) = &order.remote_modules {
        folder.forget_other_modules(last).map_err(fault)?;
    }
    folder.add_files(order)?;
    folder.link_root(order)?;
    let _volume = Volume::guard(order, &report)?;
    let chosen = LockFile::parse(&order.providers).unwrap_or_default();
    let mut execution =
        Execution { task, folder, engine, report, code: None, chosen, finished, watching };
    if order.bundle.is_some() {
        execution.resume_secrecy()?;
    }
    execution.engine.set_variables(execution.variable_args()?);
    let mut checks = Checks::default();
    if order.checks {
        checks.format = execution.check_format().await?;
        execution.report.checks(&checks);
    }
    // What the two checks read has no bearing on the plan.
    execution.engine.set_observer(execution.watching.observer.clone());
    execution.init(&state).await?;
    if order.checks {
        let observer = execution.engine.set_observer(None);
        checks.validate = Some(execution.validate().await?);
        execution.report.checks(&checks);
        execution.engine.set_observer(observer);
    }

    match order.work() {
        Work::Plan => execution.plan(&state, false).await,
        Work::PlanDestroy => execution.plan(&state, true).await,
        Work::Apply => execution.apply(&state).await,
        Work::Shell => execution.shell(&state).await,
        Work::StateCommand => execution.state_command(&state).await,
        Work::Salvage | Work::Unspecified => Err(fault("it does not know this kind of order")),
    }
}

impl Execution<'_> {
    /// The arguments that give the engine its variables. No value is ever an argument.
    fn variable_args(&self) -> Result<Vec<String>, Problem> {
        let generated = self.folder.scratch().join(terraform::diagnostic::VARIABLES_FILE);
        fs::write(&generated, &self.task.order.variables).map_err(fault)?;
        let files =
            self.task.order.var_files.iter().cloned().chain([generated.display().to_string()]);
        Ok(files.map(|file| format!("-var-file={file}")).collect())
    }

    /// The arguments that a plan and an apply share.
    fn args(&self, command: &str) -> Vec<String> {
        let parallelism = self.task.order.parallelism.map(|count| format!("-parallelism={count}"));
        [command, "-json", "-input=false"]
            .map(String::from)
            .into_iter()
            .chain(parallelism)
            .collect()
    }

    /// Whether only the engine can read the state.
    fn is_opaque(&self) -> bool {
        self.finished.backend.is_some() || self.task.order.encrypted
    }

    /// Learns the secrets in such a state.
    async fn pull_secrets(&mut self) {
        if self.is_opaque() {
            let state = self.engine.pull_state().await;
            state.iter().for_each(|state| self.learn_state(state));
        }
    }

    /// Reports what to remember of `state`.
    fn report_state(&mut self, state: &State) -> Result<(), Problem> {
        let known = state.known(self.finished.backend.clone(), self.engine.name);
        self.finished.known = Some(serde_json::to_string(&known).map_err(fault)?);
        Ok(())
    }
}
