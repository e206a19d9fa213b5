//! The state operations that need only the store: reading, replacing, unlocking and recovering a state.

use furrow_api::Reason;
use furrow_core::recovery::state_operation::{Answers, Pull, Reply, StateOperation};
use furrow_core::{Holder, Incident, Problem, Rescue, State};
use furrow_store::StateStore;

use super::Reconcile;
use crate::{Error, OperationRequest, driver};

/// The name in which the lock is held while a person's state is stored.
const HOLDER: &str = "furrow-state-push";

fn refused(why: impl AsRef<str>) -> Problem {
    Problem::new(Reason::InvalidInput, why)
}

fn said(did: String) -> (Reply, Option<String>) {
    (Reply::Said(did.clone()), Some(did))
}

impl Reconcile<'_> {
    /// The answer to a state operation that only reads the store.
    pub(super) async fn read(
        &self,
        state_operation: &StateOperation,
        state_store: &StateStore,
    ) -> Result<Option<(Reply, Vec<u8>)>, Problem> {
        let is_held_up = match state_operation {
            StateOperation::Unlock { .. } => self.incident.is_some(),
            StateOperation::Recover(answers) => answers.accept_state,
            StateOperation::Rollback { .. } | StateOperation::ReleaseRollback { .. } => {
                return Ok(None);
            }
            _ => false,
        };
        if let Some(refusal) = driver::of(&self.stack).refusal_of_state_operations()
            && !is_held_up
        {
            return Err(refused(refusal));
        }
        let own = state_store.head().backend.as_ref();
        let state = match state_operation {
            StateOperation::History | StateOperation::Restore { .. } if own.is_some() => {
                return Err(refused(format!(
                    "the state is in the module's own {} backend, and Furrow keeps no versions of it",
                    own.map_or("", String::as_str)
                )));
            }
            StateOperation::History => {
                return Ok(Some((Reply::Versions(state_store.history()), Vec::new())));
            }
            StateOperation::Pull(Pull::Current) if own.is_none() => state_store.state().await?,
            StateOperation::Pull(Pull::Version(number)) => {
                Some(version(state_store, *number).await?)
            }
            StateOperation::Pull(Pull::Rescued) => Some(rescued(state_store).await?),
            StateOperation::Pull(Pull::Workspace(workspace)) => {
                match self.runtime.parts.store.find(&self.stack.state_key(), workspace).await? {
                    Some(other) => other.state().await?,
                    None => None,
                }
            }
            _ => return Ok(None),
        };
        let state = state.ok_or_else(|| refused("Furrow holds no such state"))?;
        Ok(Some((Reply::Done, state.bytes().to_vec())))
    }

    /// Carries out a state operation that changes the store, and says what it did. `None` if it needs a runner.
    pub(super) async fn change(
        &mut self,
        asked: &OperationRequest,
        state_store: &mut StateStore,
    ) -> Result<Option<(Reply, Option<String>)>, Problem> {
        let (by, held) = (&asked.by, state_store.head().backend.is_none());
        let unproven = self.incident.clone().filter(|incident| incident.unproven);
        Ok(Some(match (&asked.state_operation, unproven) {
            (StateOperation::Unlock { id }, unproven) if held || unproven.is_some() => {
                let holder = self.unlock(id.as_deref(), unproven, state_store).await?;
                let did = Holder::named(&holder, id.as_deref())
                    .map(|freed| format!("freed the lock {}", freed.id));
                (Reply::Lock(holder), did)
            }
            (_, Some(incident)) => {
                return Err(refused(format!(
                    "the engine of Run {} may still be at work. See furrow state unlock",
                    incident.run
                )));
            }
            (StateOperation::Rollback { to, .. }, _) => {
                said(self.roll_back(*to, by, state_store).await?)
            }
            (StateOperation::ReleaseRollback { .. }, _) => {
                said(self.release_rollback(state_store).await?)
            }
            (StateOperation::Push { force }, _) if held => {
                let payload =
                    self.runtime.parts.state_operations.payload(&self.stack, &asked.id).await?;
                let state = State::parse(payload).map_err(|error| refused(error.to_string()))?;
                self.overwrite(&state, *force, format!("pushed by {by}"), state_store).await?;
                (Reply::Done, Some(format!("pushed a state with the serial {}", state.serial)))
            }
            (StateOperation::Restore { version: number }, _) => {
                let state = version(state_store, *number).await?;
                self.overwrite(
                    &state,
                    true,
                    format!("version {number}, restored by {by}"),
                    state_store,
                )
                .await?;
                (Reply::Done, Some(format!("restored version {number} of the state")))
            }
            (StateOperation::Recover(answers), _) => {
                (Reply::Done, Some(self.recover(answers, by, state_store).await?))
            }
            _ => return Ok(None),
        }))
    }

    /// Returns who had the lock, which is freed if it has this id.
    async fn unlock(
        &mut self,
        id: Option<&str>,
        unproven: Option<Incident>,
        state_store: &mut StateStore,
    ) -> Result<Option<Holder>, Problem> {
        let holder = match &unproven {
            Some(Incident { run, .. }) => Some(Holder {
                id: run.clone(),
                who: "a Run whose engine is not known to have ended".into(),
                since: None,
            }),
            None => state_store.holder().await?,
        };
        if let Some(Holder { id, .. }) = Holder::named(&holder, id) {
            if let Some(incident) = unproven {
                self.set_incident(
                    Incident { unproven: false, unlisted: false, ..incident },
                    state_store,
                )
                .await?;
            }
            state_store.unlock(id).await?;
        }
        Ok(holder)
    }

    async fn set_incident(
        &mut self,
        incident: Incident,
        state_store: &mut StateStore,
    ) -> Result<(), Error> {
        state_store.set_incident(&incident).await?;
        self.incident = Some(incident).filter(|incident| !incident.is_settled());
        Ok(())
    }

    async fn overwrite(
        &mut self,
        state: &State,
        force: bool,
        origin: String,
        state_store: &mut StateStore,
    ) -> Result<(), Problem> {
        state_store.lock(HOLDER).await?;
        let written = async {
            if !force {
                state_store.sync_copy().await?;
                follows(state, state_store)?;
            }
            Ok::<_, Problem>(state_store.overwrite(state, origin).await?)
        };
        let written = written.await;
        let unlocked = state_store.unlock(HOLDER).await;
        written?;
        self.know(state_store.head().held_for(&self.stack), state_store).await?;
        unlocked.map_err(|error| {
            refused(format!(
                "the state is stored, but its lock is not freed: {error}. See furrow state unlock"
            ))
        })
    }

    /// Takes in a person's answers, and says what they were.
    async fn recover(
        &mut self,
        answers: &Answers,
        by: &str,
        state_store: &mut StateStore,
    ) -> Result<String, Problem> {
        let (mut incident, mut said) = (self.incident.clone().unwrap_or_default(), Vec::new());
        let masker = state_store.masker().await?;
        for (address, answer) in &answers.doubts {
            incident.answer(address, answer.clone(), &masker).map_err(refused)?;
            said.push(masker.mask(&format!("answered {answer} for {address}")));
        }
        if answers.create_rest {
            let dropped = incident.doubts.extract_if(.., |doubt| doubt.answer.is_none()).count();
            said.push(format!("answered create for the other {dropped} in doubt"));
        }
        if let Some(push) = answers.push_rescued {
            let (state, held) = (rescued(state_store).await?, state_store.head().backend.is_none());
            if push && held {
                self.overwrite(&state, true, format!("rescued, and pushed by {by}"), state_store)
                    .await?;
            }
            (incident.rescue, incident.examined) =
                ((push && !held).then_some(Rescue::Accepted), None);
            said.push(format!("{} the rescued state", if push { "pushed" } else { "dropped" }));
        }
        if answers.accept_state {
            incident.examined = None;
        }
        self.set_incident(incident, state_store).await?;
        if answers.accept_state {
            state_store.accept_any_state().await?;
            said.push("accepted the state as it is".into());
        }
        Ok(said.join(", "))
    }
}

/// The engines' own rule for a push.
fn follows(state: &State, state_store: &StateStore) -> Result<(), Problem> {
    let why = match state_store.head().current().filter(|current| !current.is_empty()) {
        Some(current) if current.lineage != state.lineage => {
            format!("has the lineage {}, and the current one {}", state.lineage, current.lineage)
        }
        Some(current) if current.serial >= state.serial && current.blob.digest != state.digest => {
            format!("has the serial {}, and the current one {}", state.serial, current.serial)
        }
        _ => return Ok(()),
    };
    Err(refused(format!("the state {why}. To push it all the same, add --force")))
}

async fn version(state_store: &StateStore, number: u64) -> Result<State, Problem> {
    let version = state_store.head().versions.iter().find(|version| version.number == number);
    let version = version.ok_or_else(|| {
        refused(format!("there is no version {number}. See furrow state history"))
    })?;
    Ok(state_store.read_version(version).await?)
}

async fn rescued(state_store: &StateStore) -> Result<State, Problem> {
    let blob =
        state_store.head().rescued.as_ref().ok_or_else(|| refused("there is no rescued state"))?;
    State::parse(state_store.get(blob).await?).map_err(|error| refused(error.to_string()))
}
