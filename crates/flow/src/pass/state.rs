//! The errands that need only the store: reading, replacing, unlocking and recovering a state.

use furrow_api::Reason;
use furrow_core::errand::{Answers, Errand, Pull, Reply};
use furrow_core::{Holder, Incident, Problem, Rescue, State};
use furrow_store::Shelf;

use super::Pass;
use crate::{Asked, Error};

/// The name in which the lock is held while a person's state is stored.
const HOLDER: &str = "furrow-state-push";

fn refused(why: impl AsRef<str>) -> Problem {
    Problem::new(Reason::InvalidInput, why)
}

impl Pass<'_> {
    /// The answer to an errand that only reads the store.
    pub(super) async fn read(
        &self,
        errand: &Errand,
        shelf: &Shelf,
    ) -> Result<Option<(Reply, Vec<u8>)>, Problem> {
        let is_held_up = match errand {
            Errand::Unlock { .. } => self.incident.is_some(),
            Errand::Recover(answers) => answers.accept_state,
            _ => false,
        };
        if self.stack.spec.release.is_some() && !is_held_up {
            return Err(refused(
                "a Release has no state, lock or working folder of Furrow's. Use helm, which has its records",
            ));
        }
        let own = shelf.head().backend.as_ref();
        let state = match errand {
            Errand::History | Errand::Restore { .. } if own.is_some() => {
                return Err(refused(format!(
                    "the state is in the module's own {} backend, and Furrow keeps no versions of it",
                    own.map_or("", String::as_str)
                )));
            }
            Errand::History => return Ok(Some((Reply::Versions(shelf.history()), Vec::new()))),
            Errand::Pull(Pull::Current) if own.is_none() => shelf.state().await?,
            Errand::Pull(Pull::Version(number)) => Some(version(shelf, *number).await?),
            Errand::Pull(Pull::Rescued) => Some(rescued(shelf).await?),
            Errand::Pull(Pull::Workspace(workspace)) => {
                match self.flow.parts.store.find(&self.stack.state_key(), workspace).await? {
                    Some(other) => other.state().await?,
                    None => None,
                }
            }
            _ => return Ok(None),
        };
        let state = state.ok_or_else(|| refused("Furrow holds no such state"))?;
        Ok(Some((Reply::Done, state.bytes().to_vec())))
    }

    /// Carries out an errand that changes the store, and says what it did. `None` if it needs a runner.
    pub(super) async fn change(
        &mut self,
        asked: &Asked,
        shelf: &mut Shelf,
    ) -> Result<Option<(Reply, Option<String>)>, Problem> {
        let (by, held) = (&asked.by, shelf.head().backend.is_none());
        let unproven = self.incident.clone().filter(|incident| incident.unproven);
        Ok(Some(match (&asked.errand, unproven) {
            (Errand::Unlock { id }, unproven) if held || unproven.is_some() => {
                let holder = self.unlock(id.as_deref(), unproven, shelf).await?;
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
            (Errand::Push { force }, _) if held => {
                let payload = self.flow.parts.errands.payload(&self.stack, &asked.id).await?;
                let state = State::parse(payload).map_err(|error| refused(error.to_string()))?;
                self.overwrite(&state, *force, format!("pushed by {by}"), shelf).await?;
                (Reply::Done, Some(format!("pushed a state with the serial {}", state.serial)))
            }
            (Errand::Restore { version: number }, _) => {
                let state = version(shelf, *number).await?;
                self.overwrite(&state, true, format!("version {number}, restored by {by}"), shelf)
                    .await?;
                (Reply::Done, Some(format!("restored version {number} of the state")))
            }
            (Errand::Recover(answers), _) => {
                (Reply::Done, Some(self.recover(answers, by, shelf).await?))
            }
            _ => return Ok(None),
        }))
    }

    /// Has the Stack plan again now, unless a person has stopped it.
    pub(super) fn start_afresh(&mut self) {
        self.record.check = None;
        self.record.failure.take_if(|failure| !failure.is_by_a_person());
    }

    /// Returns who had the lock, which is freed if it has this id.
    async fn unlock(
        &mut self,
        id: Option<&str>,
        unproven: Option<Incident>,
        shelf: &mut Shelf,
    ) -> Result<Option<Holder>, Problem> {
        let holder = match &unproven {
            Some(Incident { run, .. }) => Some(Holder {
                id: run.clone(),
                who: "a Run whose engine is not known to have ended".into(),
                since: None,
            }),
            None => shelf.holder().await?,
        };
        if let Some(Holder { id, .. }) = Holder::named(&holder, id) {
            if let Some(incident) = unproven {
                self.set_incident(Incident { unproven: false, unlisted: false, ..incident }, shelf)
                    .await?;
            }
            shelf.unlock(id).await?;
        }
        Ok(holder)
    }

    async fn set_incident(&mut self, incident: Incident, shelf: &mut Shelf) -> Result<(), Error> {
        shelf.set_incident(&incident).await?;
        self.incident = Some(incident).filter(|incident| !incident.is_settled());
        Ok(())
    }

    async fn overwrite(
        &mut self,
        state: &State,
        force: bool,
        origin: String,
        shelf: &mut Shelf,
    ) -> Result<(), Problem> {
        shelf.lock(HOLDER).await?;
        let written = async {
            if !force {
                shelf.reconcile().await?;
                follows(state, shelf)?;
            }
            Ok::<_, Problem>(shelf.overwrite(state, origin).await?)
        };
        let written = written.await;
        let unlocked = shelf.unlock(HOLDER).await;
        written?;
        self.know(shelf.head().held(self.stack.spec.engine.name), shelf).await?;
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
        shelf: &mut Shelf,
    ) -> Result<String, Problem> {
        let (mut incident, mut said) = (self.incident.clone().unwrap_or_default(), Vec::new());
        let masker = shelf.masker().await?;
        for (address, answer) in &answers.doubts {
            incident.answer(address, answer.clone(), &masker).map_err(refused)?;
            said.push(masker.mask(&format!("answered {answer} for {address}")));
        }
        if answers.create_rest {
            let dropped = incident.doubts.extract_if(.., |doubt| doubt.answer.is_none()).count();
            said.push(format!("answered create for the other {dropped} in doubt"));
        }
        if let Some(push) = answers.push_rescued {
            let (state, held) = (rescued(shelf).await?, shelf.head().backend.is_none());
            if push && held {
                self.overwrite(&state, true, format!("rescued, and pushed by {by}"), shelf).await?;
            }
            (incident.rescue, incident.examined) =
                ((push && !held).then_some(Rescue::Accepted), None);
            said.push(format!("{} the rescued state", if push { "pushed" } else { "dropped" }));
        }
        incident.examined.take_if(|_| answers.accept_state);
        self.set_incident(incident, shelf).await?;
        if answers.accept_state {
            shelf.set(|head| (head.known, head.location) = (None, None)).await?;
            said.push("accepted the state as it is".into());
        }
        Ok(said.join(", "))
    }
}

/// The engines' own rule for a push.
fn follows(state: &State, shelf: &Shelf) -> Result<(), Problem> {
    let why = match shelf.head().current().filter(|current| !current.is_empty()) {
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

async fn version(shelf: &Shelf, number: u64) -> Result<State, Problem> {
    let version = shelf.head().versions.iter().find(|version| version.number == number);
    let version = version.ok_or_else(|| {
        refused(format!("there is no version {number}. See furrow state history"))
    })?;
    Ok(shelf.read_version(version).await?)
}

async fn rescued(shelf: &Shelf) -> Result<State, Problem> {
    let blob = shelf.head().rescued.as_ref().ok_or_else(|| refused("there is no rescued state"))?;
    State::parse(shelf.get(blob).await?).map_err(|error| refused(error.to_string()))
}
