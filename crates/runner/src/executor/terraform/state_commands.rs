//! Reading, writing and unlocking the state in a module's own backend.

use std::fs;

use furrow_api::Reason;
use furrow_core::{Holder, Problem, State};
use jiff::Timestamp;

use super::Execution;
use crate::protocol::{StateCommand, StateOrder, StateResult, fault};

/// It takes the lock and changes nothing, since the address is in no state.
const PROBE: [&str; 4] =
    ["untaint", "-no-color", "-allow-missing", "terraform_data.furrow_lock_probe"];

impl Execution<'_> {
    pub(crate) async fn state_command(
        &mut self,
        asked: &StateOrder,
        held: &State,
    ) -> Result<(), Problem> {
        let found = &self.finished.init;
        let has_moved = asked.location.is_some() && asked.location != found.location;
        if !matches!(asked.command, StateCommand::Locate)
            && (asked.backend != found.backend || has_moved)
        {
            let message = "The module's backend is not where the Stack last had its state. Undo that change; or if only its settings differ, use furrow recover --accept-state";
            return Err(Problem::new(Reason::StateConflict, message));
        }
        let result = match &asked.command {
            StateCommand::Examine { incident, rescued, journal, is_deleting } => {
                let examined = self.examine(
                    (**incident).clone(),
                    held,
                    rescued.as_ref(),
                    journal.as_ref(),
                    *is_deleting,
                );
                StateResult::Examined(examined.await?.into())
            }
            StateCommand::Replace(state) => self.replace_state(state).await?,
            StateCommand::Prove { state, addresses } => self.prove(state, addresses).await?,
            StateCommand::Pull | StateCommand::Locate => {
                let blob = self.pull().await?.map(|state| self.task.blobs.write(state.bytes()));
                StateResult::Pulled(blob.transpose().map_err(fault)?)
            }
            StateCommand::Push { state, force } => {
                self.push(&self.task.blobs.read(state).map_err(fault)?, *force).await?;
                StateResult::Pushed
            }
            StateCommand::Unlock(id) => {
                let holder = self.lock_holder().await?;
                if let Some(holder) = Holder::named(&holder, id.as_deref()) {
                    self.force_unlock(holder).await?;
                }
                StateResult::Lock(holder)
            }
        };
        self.finished.result = Some(result);
        Ok(())
    }

    /// Runs a command on the state, which OpenTofu may need the variables to find or to decrypt.
    pub(crate) async fn on_state(
        &mut self,
        command: &[&str],
        operands: &[&str],
    ) -> Result<Vec<u8>, Problem> {
        let args = self.engine.with_variables(command, operands);
        self.engine.query(&args, &mut self.report).await
    }

    /// The state, in the clear. `None` if there is none yet.
    pub(crate) async fn pull(&mut self) -> Result<Option<State>, Problem> {
        let json = self.on_state(&["state", "pull"], &[]).await?;
        if json.trim_ascii().is_empty() {
            return Ok(None);
        }
        let state = State::parse(json)
            .map_err(|error| fault(format!("the engine gave a state, but {error}")))?;
        self.learn_state(&state);
        Ok(Some(state))
    }

    /// Writes the state to the backend. `force` allows an older one, or one of another lineage.
    pub(crate) async fn push(&mut self, state: &[u8], force: bool) -> Result<(), Problem> {
        let file = self.folder.scratch().join("pushed.tfstate");
        fs::write(&file, state).map_err(fault)?;
        let command: &[&str] =
            if force { &["state", "push", "-force"] } else { &["state", "push"] };
        let pushed = self.on_state(command, &[&file.to_string_lossy()]).await;
        fs::remove_file(&file).map_err(fault)?;
        pushed.map(drop)
    }

    /// Who has the backend's lock.
    pub(crate) async fn lock_holder(&mut self) -> Result<Option<Holder>, Problem> {
        let (asked, args) =
            (Timestamp::now(), self.engine.with_variables(&PROBE[..3], &PROBE[3..]));
        let exit = self.engine.run(&args, |_| {}).await?;
        match holder_in(&exit.stderr, asked) {
            Some(holder) => {
                Ok(Some(Holder { who: self.report.masker().mask(&holder.who), ..holder }))
            }
            None if exit.code == Some(0) => Ok(None),
            None => Err(self.engine.failure(Reason::RunnerFailed, &exit, &mut self.report)),
        }
    }

    pub(crate) async fn force_unlock(&mut self, holder: &Holder) -> Result<(), Problem> {
        if self.finished.init.backend.as_deref() == Some("pg") {
            let message = "PostgreSQL frees a lock when its holder's connection ends, and in no other way. So that holder is still connected";
            return Err(Problem::new(Reason::StateLocked, message));
        }
        self.on_state(&["force-unlock", "-no-color", "-force"], &["--", &holder.id]).await.map(drop)
    }
}

/// Reads the holder from an engine's refusal, which is the only place where it says.
fn holder_in(refusal: &str, asked: Timestamp) -> Option<Holder> {
    let (cause, info) = refusal.split_once("Lock Info:")?;
    let field =
        |name: &str| info.lines().find_map(|line| line.trim().strip_prefix(name)).map(str::trim);
    let time = field("Created:").and_then(|text| text.strip_suffix(" +0000 UTC"));
    let since = time.and_then(|text| format!("{text}Z").parse::<Timestamp>().ok());
    // HCP Terraform and PostgreSQL describe the caller there, and not the holder.
    if since.is_some_and(|since| (asked..=Timestamp::now()).contains(&since)) {
        let named = cause.split_once("lock ID:").and_then(|(_, rest)| rest.split('"').nth(1));
        return Some(Holder {
            id: named.unwrap_or("unnamed").into(),
            who: "someone".into(),
            since: None,
        });
    }
    Some(Holder { id: field("ID:")?.into(), who: field("Who:")?.into(), since })
}
