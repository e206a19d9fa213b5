//! A pass's part in errands: all that needs only the store.

use furrow_api::Reason;
use furrow_core::errand::{Answers, Errand, Pull, Reply};
use furrow_core::{Holder, Incident, Masker, Problem, Rescue, State};
use furrow_store::Shelf;

use super::Pass;
use crate::job::Work;
use crate::{Asked, Error};

/// The name in which the lock is held while a person's state is stored.
const HOLDER: &str = "furrow-state-push";

/// An errand that has changed the store. Its reply waits for a status that follows from it.
#[derive(Clone)]
pub(crate) struct CarriedOut {
    asked: Asked,
    reply: Reply,
    /// What it did, in words.
    did: Option<String>,
}

fn refused(why: impl AsRef<str>) -> Problem {
    Problem::new(Reason::InvalidInput, why)
}

impl Pass<'_> {
    /// Answers what it can, and returns an errand that needs a runner. One that would change
    /// something waits for a running plan, and is refused during an apply.
    pub(super) async fn run_errands(&mut self, shelf: &mut Shelf) -> Result<Option<Asked>, Error> {
        let (errands, mut for_a_runner) = (&self.flow.parts.errands, None);
        let job = self.memory.job.as_ref().map(|job| job.work.clone());
        for asked in self.open_errands().await? {
            let applying = self.claimed().is_some() || shelf.head().applying.is_some();
            let (reply, payload) = match self.read(&asked.errand, shelf).await.transpose() {
                Some(Ok(read)) => read,
                Some(Err(problem)) => (Reply::Refused(problem.message), Vec::new()),
                None if matches!(&job, Some(Work::Shell(.., own) | Work::Errand(_, own)) if own.id == asked.id) =>
                {
                    continue;
                }
                None if applying => (
                    Reply::Refused(
                        "an apply or a shell is under way. Wait for it, or use furrow cancel"
                            .into(),
                    ),
                    Vec::new(),
                ),
                None if job.is_some() => continue,
                None => {
                    match self.change(&asked, shelf).await.transpose() {
                        Some(done) => {
                            let (reply, did) = done
                                .unwrap_or_else(|problem| (Reply::Refused(problem.message), None));
                            self.memory.carried_out.push(CarriedOut { asked, reply, did });
                        }
                        None => for_a_runner = for_a_runner.or(Some(asked)),
                    }
                    continue;
                }
            };
            errands.reply(&self.stack, &asked.id, &reply, &payload).await?;
        }
        for CarriedOut { asked, did, .. } in self.memory.carried_out.clone() {
            let Some(did) = did else { continue };
            self.start_afresh();
            self.record.known.take_if(
                |_| matches!(&asked.errand, Errand::Recover(answers) if answers.accept_state),
            );
            let news = Problem::new(Reason::StateChanged, format!("{} {did}", asked.by));
            self.news.push((news.reason, news.message));
        }
        Ok(for_a_runner)
    }

    async fn open_errands(&self) -> Result<Vec<Asked>, Error> {
        let mut open = self.flow.parts.errands.open(&self.stack).await?;
        open.retain(|asked| self.memory.carried_out.iter().all(|done| done.asked.id != asked.id));
        Ok(open)
    }

    /// Replies to the errands that have been carried out.
    pub(super) async fn give_replies(&mut self) -> Result<(), Error> {
        while let Some(CarriedOut { asked, reply, .. }) = self.memory.carried_out.last() {
            self.flow.parts.errands.reply(&self.stack, &asked.id, reply, &[]).await?;
            self.memory.carried_out.pop();
        }
        Ok(())
    }

    /// Tells whoever waits why the pass gets no further. A job replies for itself.
    pub(super) async fn refuse_errands(&self, why: &Problem) -> Result<(), Error> {
        for asked in self.open_errands().await?.iter().filter(|_| self.memory.job.is_none()) {
            self.flow
                .parts
                .errands
                .reply(&self.stack, &asked.id, &Reply::Refused(why.message.clone()), &[])
                .await?;
        }
        Ok(())
    }

    /// The answer to an errand that only reads the store.
    async fn read(
        &self,
        errand: &Errand,
        shelf: &Shelf,
    ) -> Result<Option<(Reply, Vec<u8>)>, Problem> {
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
    async fn change(
        &mut self,
        asked: &Asked,
        shelf: &mut Shelf,
    ) -> Result<Option<(Reply, Option<String>)>, Problem> {
        let (by, held) = (&asked.by, shelf.head().backend.is_none());
        let unproven = self.incident.clone().filter(|incident| incident.unproven);
        Ok(Some(match (&asked.errand, unproven) {
            (Errand::Unlock { id }, unproven) if held || unproven.is_some() => {
                let holder = self.unlock(id.as_deref(), unproven, shelf).await?;
                let freed = id
                    .as_ref()
                    .filter(|id| holder.as_ref().is_some_and(|holder| holder.id == **id));
                (Reply::Lock(holder), freed.map(|id| format!("freed the lock {id}")))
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
        self.record.failure.take_if(|failure| {
            !Reason::Cancelled.is(&failure.reason) && !Reason::Rejected.is(&failure.reason)
        });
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
        if let Some(id) = id.filter(|id| holder.as_ref().is_some_and(|holder| holder.id == *id)) {
            if let Some(incident) = unproven {
                self.set_incident(Incident { unproven: false, ..incident }, shelf).await?;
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
        shelf.unlock(HOLDER).await?;
        written?;
        Ok(self.know(shelf.head().held(self.stack.spec.engine.name), shelf).await?)
    }

    /// Takes in a person's answers, and says what they were.
    async fn recover(
        &mut self,
        answers: &Answers,
        by: &str,
        shelf: &mut Shelf,
    ) -> Result<String, Problem> {
        let (mut incident, mut said) = (self.incident.clone().unwrap_or_default(), Vec::new());
        let masker = Masker::new(&shelf.remember(None).await?);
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
