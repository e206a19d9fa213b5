//! What an apply that ended badly leaves to be settled before the Stack may plan again.

use furrow_api::{DoubtStatus, Evidence, Reason, Subject};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::doubt::{Answer, Doubt, Move};
use crate::{Fingerprint, Masker, Problem, diff};

/// The most doubts that a status lists.
const LISTED: usize = 200;

/// What is left to settle. The type can't be printed.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Incident {
    /// The Run.
    pub run: String,
    /// What ended it, if that was from outside.
    #[serde(default)]
    pub cause: Option<String>,
    /// Whether its engine is not known to have ended. Nothing is freed or imported until it is.
    pub unproven: bool,
    /// Whether the stored incident was damaged, so that the lists below are lost. `unproven` is then set too.
    pub unlisted: bool,
    /// The resources that may exist.
    pub doubts: Vec<Doubt>,
    /// The resources that the state may have under two addresses.
    #[serde(default)]
    pub moves: Vec<Move>,
    /// Whether the store has a journal of the apply that is still to be replayed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_journal: bool,
    /// The lock that the dead engine may have left on the module's own backend.
    pub lock: Option<DeadLock>,
    /// A state that could not be written where it belongs.
    pub rescue: Option<Rescue>,
    /// The last attempt to settle it.
    pub examined: Option<Examined>,
}

/// How far a rescued state has come.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Rescue {
    /// It waits for a person.
    Offered,
    /// A person wants it written.
    Accepted,
}

/// What the lock of one dead engine looks like. No engine lets its caller name a lock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DeadLock {
    /// The host that it ran on.
    pub host: String,
    /// When it started.
    pub from: Timestamp,
    /// When it first touched a resource, and so had the lock; or else when it died.
    pub until: Timestamp,
}

/// One attempt to settle an incident.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Examined {
    /// What it was made with. Other inputs, or another state, may settle more.
    pub with: Fingerprint,
    /// What stopped it, and when to try again.
    pub obstacle: Option<(Problem, Timestamp)>,
}

/// Who has a state's lock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Holder {
    /// The id with which the lock is freed.
    pub id: String,
    /// Who, as far as the backend says.
    pub who: String,
    /// Since when, if it says.
    pub since: Option<Timestamp>,
}

impl Holder {
    /// The holder, if it is the one whose lock was asked to be freed.
    pub fn named<'a>(holder: &'a Option<Self>, id: Option<&str>) -> Option<&'a Self> {
        holder.as_ref().filter(|holder| Some(holder.id.as_str()) == id)
    }
}

impl std::fmt::Display for Holder {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let since = self.since.map(|time| format!(" since {time:.0}")).unwrap_or_default();
        write!(f, "The state is locked by {}{since} (lock {})", self.who, self.id)
    }
}

impl DeadLock {
    /// Whether `holder` is this dead engine: the lock was taken on its host, between `from` and `until`. Nobody
    /// else could have taken the lock while the engine held it.
    pub fn is(&self, holder: &Holder) -> bool {
        holder.who.ends_with(&format!("@{}", self.host))
            && holder.since.is_some_and(|since| (self.from..=self.until).contains(&since))
    }
}

/// Something about the state that must be settled before anything is planned or applied.
#[derive(Clone, Debug, PartialEq)]
pub enum Recovery {
    /// Furrow may be able to settle it.
    Examine,
    /// It needs a person. Furrow may look again at this time.
    Hold(Problem, Option<Timestamp>),
}

impl Incident {
    /// Whether nothing is left.
    pub fn is_settled(&self) -> bool {
        !self.unproven
            && self.doubts.is_empty()
            && self.moves.is_empty()
            && !self.has_journal
            && self.lock.is_none()
            && self.rescue.is_none()
    }

    /// Whether to examine it now or to hold. `now` is `None` if the inputs can't be had.
    pub fn recovery(
        &self,
        stack: &Subject,
        now: Option<&Fingerprint>,
        time: Timestamp,
    ) -> Recovery {
        let (run, recover) = (&self.run, stack.command("recover"));
        let hold = |reason, message: String| Recovery::Hold(Problem::new(reason, message), None);
        if self.unproven {
            let unlock = stack.command("state unlock");
            let message = match self.unlisted {
                true => format!(
                    "An apply was interrupted, and the stored list of what it may have created is damaged. \
                     Compare its plan with what exists. If a resource is missing from the state, suspend the Stack and import it in furrow shell. Then: {unlock}"
                ),
                false => format!(
                    "The runner of Run {run} is gone, and its engine may still be running. Make sure that it has stopped, and then: {unlock}"
                ),
            };
            return hold(Reason::RunnerLost, message);
        }
        let current = self.examined.as_ref().filter(|examined| Some(&examined.with) == now);
        let obstacle = match current.filter(|_| stack.sync_request().is_none()) {
            Some(Examined { obstacle, .. })
                if obstacle.as_ref().is_none_or(|(_, due)| *due > time) =>
            {
                obstacle
            }
            _ => return Recovery::Examine,
        };
        let left = match self.rescue {
            Some(_) => (
                Reason::StateNotStored,
                format!("Run {run} could not write its last state, which Furrow has kept"),
            ),
            None if self.doubts.is_empty() && self.has_journal => (
                Reason::StateNotStored,
                format!("Run {run} made changes that are in its journal but not yet in the state"),
            ),
            None if self.doubts.is_empty() && !self.moves.is_empty() => (
                Reason::ResourcesInDoubt,
                format!("Run {run} may have left a moved resource under two addresses"),
            ),
            None if self.doubts.is_empty() => {
                (Reason::StateLocked, format!("Run {run} may have left a lock"))
            }
            None => (Reason::ResourcesInDoubt, self.describe_doubts()),
        };
        let cause = self.cause.as_ref().map(|cause| format!(". {cause}")).unwrap_or_default();
        let left = (left.0, left.1 + &cause);
        match obstacle {
            Some((problem, due)) => {
                let message =
                    format!("{}. See {recover}. Furrow can't investigate yet: {problem}", left.1);
                Recovery::Hold(Problem::new(left.0, message), Some(*due))
            }
            None => hold(left.0, format!("{}. To settle that: {recover}", left.1)),
        }
    }

    fn describe_doubts(&self) -> String {
        let count = match self.doubts.len() {
            1 => "1 resource".into(),
            count => format!("{count} resources"),
        };
        let lost = self.doubts.iter().any(|doubt| !doubt.lost_secrets().is_empty());
        let rotate = if lost { ", and a generated secret is lost and needs rotating" } else { "" };
        format!(
            "Run {} may have made {count} that no state records (status.inDoubt){rotate}",
            self.run
        )
    }

    /// The doubts as a status lists them.
    pub fn listed(&self, masker: &Masker) -> Vec<DoubtStatus> {
        let show = |doubt: &Doubt| DoubtStatus {
            address: diff::label(&doubt.creation.address, masker),
            evidence: doubt.evidence,
            note: doubt.note.clone(),
            lost_secrets: doubt.lost_secrets().into(),
        };
        self.doubts.iter().take(LISTED).map(show).collect()
    }

    /// Takes in a person's answer for the address, as it is or as a status lists it.
    pub fn answer(&mut self, address: &str, answer: Answer, masker: &Masker) -> Result<(), String> {
        let names = |doubt: &Doubt| {
            doubt.creation.address == address
                || diff::label(&doubt.creation.address, masker) == address
        };
        let index =
            self.doubts.iter().position(names).ok_or(format!("{address} is not in doubt"))?;
        match answer {
            Answer::Create => drop(self.doubts.remove(index)),
            answer => self.doubts[index].answer = Some(answer),
        }
        self.examined = None;
        Ok(())
    }
}

impl Doubt {
    fn lost_secrets(&self) -> &[String] {
        if self.evidence == Evidence::Planned { &[] } else { &self.creation.secrets }
    }
}
