//! Applying a saved plan, and passing on each state that the engine writes.

use std::fs;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use furrow_api::Reason;
use furrow_core::{Problem, State};

use super::{Execution, Task};
use crate::protocol::event::Kind;
use crate::protocol::fault;

/// The least time between two states that are passed on while the engine runs.
const PAUSE: Duration = Duration::from_secs(1);

impl Execution<'_> {
    pub(super) async fn apply(&mut self, before: &State) -> Result<(), Problem> {
        self.hook("beforeApply").await?;
        let mut args = self.args("apply");
        args.push("-lock-timeout=60s".into());
        if self.task.order.ephemeral || self.engine.takes_variables_at_apply() {
            args.extend(self.variable_args()?);
        }
        args.push(self.folder.plan_file().display().to_string());

        let mut watcher = self.finished.backend.is_none().then(|| Watcher {
            task: self.task,
            file: self.folder.state_file(),
            last: before.clone(),
            looked: Instant::now(),
            modified: None,
        });
        self.folder.begin_apply().map_err(fault)?;
        let watch = |line: Option<&str>| match (line, &mut watcher) {
            (Some(line), _) => self.report.message(line),
            (None, Some(watcher)) => watcher.glance(),
            (None, None) => {}
        };
        let exit = self.engine.run(&args, watch).await?;

        let whole = watcher.as_mut().is_none_or(Watcher::look);
        let state = watcher.as_ref().map(|watcher| watcher.last.clone());
        // An error can quote a secret that this very apply made.
        state.iter().for_each(|state| self.report.learn(&state.secrets()));
        self.learn_remote_secrets().await;
        if exit.code.is_none() || !whole {
            self.report.conclude(&exit);
            self.folder.keep_state();
            let message = "The engine ended without writing its last state, so resources may exist that no state records. \
                           Compare them with the Run's plan";
            return Err(Problem::new(Reason::RunnerLost, message));
        }
        if exit.code == Some(0) {
            self.report.conclude(&exit);
            // The apply stands even if the outputs can't be had now: the next plan brings them.
            let _ = self.report_outputs(state.as_ref()).await;
            let hooked = self.hook("afterApply").await;
            // The hook may have written the state too.
            watcher.as_mut().map(Watcher::look);
            return hooked;
        }
        if state.is_some() {
            self.report_outputs(state.as_ref()).await?;
        }
        Err(self.engine.failure(Reason::ApplyFailed, &exit, &mut self.report))
    }
}

struct Watcher<'a> {
    task: &'a Task,
    file: PathBuf,
    last: State,
    looked: Instant,
    modified: Option<SystemTime>,
}

impl Watcher<'_> {
    fn glance(&mut self) {
        if self.looked.elapsed() < PAUSE {
            return;
        }
        let modified = fs::metadata(&self.file).and_then(|file| file.modified()).ok();
        if modified != self.modified {
            self.looked = Instant::now();
            // Terraform truncates the file and then writes it, so it is often read torn.
            if self.look() {
                self.modified = modified;
            }
        }
    }

    /// Passes on the file's state if it is new, and says whether the controller now has it.
    fn look(&mut self) -> bool {
        let Some(state) = fs::read(&self.file).ok().and_then(|bytes| State::parse(bytes).ok())
        else {
            return false;
        };
        if state.digest != self.last.digest {
            let Ok(digest) = self.task.blobs.write(state.bytes()) else { return false };
            self.task.journal.emit(Kind::State(digest));
            // The acknowledgement removes whatever is left.
            let _ = self.task.blobs.remove(self.last.digest.as_str());
            self.last = state;
        }
        true
    }
}
