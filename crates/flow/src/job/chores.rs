//! Having a runner work on the state: examining an incident, and errands on a module's own backend.

use std::time::Duration;

use furrow_api::{Reason, names};
use furrow_core::errand::{Errand, Reply};
use furrow_core::{Digest, Examined, Holder, Incident, Log, Problem, Rescue, State};
use furrow_runner::protocol::Work;
use furrow_runner::{Chore, Examination, Loan, Priority};
use furrow_store::Origin;

use super::Context;
use super::results::{download, parse};
use super::transcript::Transcript;
use crate::Asked;
use crate::resolve::Resolved;

/// The name in which the lock is held while resources are imported.
const IMPORTS: &str = "furrow-recovery";
/// The wait before an examination that failed is tried again.
const RETRY: Duration = Duration::from_secs(15);

/// A chore's result, while its runner still has the blobs that it names.
struct Done {
    loan: Loan,
    order: String,
    result: Vec<u8>,
}

impl Context {
    async fn chore(
        &mut self,
        resolved: &Resolved,
        chore: &Chore,
        payload: Option<Vec<u8>>,
        transcript: &mut Transcript,
    ) -> Result<Done, Problem> {
        let (loan, id) = (
            self.borrow_runner(resolved, Priority::Apply).await?,
            format!("chore-{}", self.flow.now().as_nanosecond()),
        );
        let (mut order, mut blobs) =
            self.order(id.clone(), Work::Chore, resolved, None, Default::default()).await?;
        order.chore = serde_json::to_string(chore).unwrap_or_default();
        if let Some(bytes) = payload {
            order.payload = Some(Digest::of(&bytes).to_string());
            blobs.push((Digest::of(&bytes), furrow_runner::Cargo::Bytes(bytes.into())));
        }
        let finished = self.carry_out(loan.connection(), &(order, blobs), transcript).await?;
        if let Some(failure) = finished.failure {
            self.release(loan, &id).await;
            return Err(failure.into());
        }
        let result = download(loan.connection(), &finished.result.unwrap_or_default()).await?;
        Ok(Done { loan, order: id, result })
    }

    /// Settles what can be settled of the incident, and notes in it what stopped that.
    pub(super) async fn examine(&mut self, resolved: &Resolved) -> Result<(), Problem> {
        let Some(incident) = self.shelf.incident().await? else { return Ok(()) };
        let mut transcript =
            Transcript::new(self, Some(names::plan_log(&self.stack)), Log::new(self.flow.now()));
        transcript.log.push(&format!("Looking into what Run {} has left", incident.run));
        let examined = self.examine_locked(resolved, &incident, &mut transcript).await;
        self.shelf.unlock(IMPORTS).await?;
        let (mut left, news, obstacle) = match examined {
            Ok(Examination { left, news, .. }) => (left, news, None),
            Err(problem) => {
                transcript.log.conclude(&problem);
                (incident, Vec::new(), Some((problem, self.flow.now() + RETRY)))
            }
        };
        left.examined = Some(Examined { with: resolved.fingerprint.clone(), obstacle });
        self.shelf.set_incident(&left).await?;
        news.iter().for_each(|text| transcript.log.push(text));
        transcript.log.close();
        transcript.flush().await;
        if !news.is_empty() {
            let all = Problem::new(Reason::Recovered, news.join(". "));
            self.flow.parts.ledger.announce(&self.stack, all.reason, &all.message).await;
        }
        Ok(())
    }

    async fn examine_locked(
        &mut self,
        resolved: &Resolved,
        incident: &Incident,
        transcript: &mut Transcript,
    ) -> Result<Examination, Problem> {
        self.shelf.lock(IMPORTS).await?;
        self.shelf.reconcile().await?;
        let rescued = self.shelf.head().rescued.clone();
        let payload = match rescued.filter(|_| incident.rescue == Some(Rescue::Accepted)) {
            Some(rescued) => Some(self.shelf.get(&rescued).await?),
            None => None,
        };
        let done = self
            .chore(resolved, &Chore::Examine(incident.clone().into()), payload, transcript)
            .await?;
        let examination: Examination = parse(&done.result)?;
        if let Some(digest) = &examination.state {
            let state = State::parse(download(done.loan.connection(), digest).await?);
            let state = state.map_err(|error| {
                Problem::new(Reason::RunnerFailed, format!("The engine wrote a state, but {error}"))
            })?;
            self.shelf
                .replace(&state, Origin::Other(format!("imports after Run {}", incident.run)))
                .await?;
            self.shelf.reconcile().await?;
        }
        self.release(done.loan, &done.order).await;
        Ok(examination)
    }

    /// Carries out an errand on the state in the module's own backend, and answers it.
    pub(super) async fn errand(
        &mut self,
        resolved: &Resolved,
        asked: &Asked,
    ) -> Result<(), Problem> {
        let (chore, payload) = match &asked.errand {
            Errand::Push { force } => (
                Chore::Push { force: *force },
                Some(self.flow.parts.errands.payload(&self.stack, &asked.id).await?),
            ),
            Errand::Unlock { id } => (Chore::Unlock(id.clone()), None),
            _ => (Chore::Pull, None),
        };
        let mut transcript = Transcript::new(self, None, Log::new(self.flow.now()));
        let Done { loan, order, result } =
            self.chore(resolved, &chore, payload, &mut transcript).await?;
        self.release(loan, &order).await;
        let (reply, did) = match chore {
            Chore::Push { .. } => (Reply::Done, Some("pushed a state".into())),
            Chore::Unlock(id) => {
                let holder: Option<Holder> = parse(&result)?;
                let did = Holder::named(&holder, id.as_deref())
                    .map(|freed| format!("freed the lock {}", freed.id));
                (Reply::Lock(holder), did)
            }
            _ if result.is_empty() => (Reply::Refused("the backend has no state yet".into()), None),
            _ => (Reply::Done, None),
        };
        if let Some(did) = did {
            self.flow
                .parts
                .ledger
                .announce(&self.stack, Reason::StateChanged, &format!("{} {did}", asked.by))
                .await;
        }
        self.reply(&reply, if reply == Reply::Done { &result } else { &[] }).await;
        Ok(())
    }
}
