//! Applying a pull request before its merge.
//!
//! A comment that names the pull request's plan *locks* each of its Stacks, all or none. A locked Stack follows
//! the pull request's commit in place of its branch, so no repair undoes what is applied. The lock approves
//! nothing by itself: [`arbitrate`] approves its plan anew from each fresh look at the forge, and only while
//! the head, the reviews and all the other locks of that comment still stand.
//!
//! [`arbitrate`] takes locks and changes their [`Standing`]. Only the Stack's own reconcile removes one, by
//! [`PullLock::after`], since only that knows for certain whether an apply has begun.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use furrow_api::{LockedBy, PlanId, StackKey};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Hasher;

/// How long a merged pull request is still followed if its merge does not show on the branch.
const MERGE_PATIENCE: Duration = Duration::from_secs(600);

/// One Stack's lock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullLock {
    /// The pull request's number.
    pub pull: u64,
    /// The commit that the Stack follows.
    pub head: String,
    /// The id of the comment that took it.
    pub command: u64,
    /// Who wrote that.
    pub by: String,
    /// The Stack's plan among those that the comment named, if it had one.
    pub plan: Option<PlanId>,
    /// How many Stacks the comment locks.
    pub stacks: usize,
    /// What has become of the comment and the pull request.
    pub standing: Standing,
    /// Whether an apply of unmerged code has begun.
    pub has_applied: bool,
}

/// What has become of the comment that took a lock.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Standing {
    /// It stands.
    Asked,
    /// A push or a review has voided it. What was applied stays, and so does the lock then.
    Withdrawn,
    /// The pull request was merged as this commit, which was found at this time.
    Merged(String, Timestamp),
    /// It was closed or unlocked. The Stack follows its branch again, and the way back needs a person.
    Closed,
}

/// What a reconcile knows of the Stack that has a lock.
pub struct Holder {
    /// Whether its spec still lets pull requests be applied.
    pub allows_locks: bool,
    /// Whether its branch has the pull request's merge.
    pub has_merge: bool,
    /// Whether a plan of its branch has found no changes.
    pub matches_branch: bool,
    /// The time.
    pub now: Timestamp,
}

impl PullLock {
    /// What the Stack follows in place of its branch, if anything.
    pub fn followed(&self) -> Option<LockedBy> {
        (self.standing != Standing::Closed)
            .then(|| LockedBy { pull: self.pull, commit: self.head.clone() })
    }

    /// The lock from now on, if there is still one.
    pub fn after(&self, holder: &Holder) -> Option<Self> {
        let standing = match &self.standing {
            Standing::Merged(..) if holder.has_merge => return None,
            Standing::Merged(_, at) if *at + MERGE_PATIENCE < holder.now => Standing::Closed,
            Standing::Asked | Standing::Withdrawn if !holder.allows_locks => Standing::Closed,
            Standing::Closed if holder.matches_branch => return None,
            standing => standing.clone(),
        };
        let is_over = matches!(standing, Standing::Withdrawn | Standing::Closed);
        (self.has_applied || !is_over).then(|| Self { standing, ..self.clone() })
    }
}

/// A pull request, as the forge has just told of it.
#[derive(Clone, Debug)]
pub struct Request {
    /// Its number.
    pub number: u64,
    /// Its head commit.
    pub head: String,
    /// Whether it is open.
    pub state: State,
    /// The newest comment that asks for an apply or an unlock, from someone who may write, unless it has its answer.
    pub command: Option<Command>,
    /// Why its reviews do not let it be applied, if they don't.
    pub objection: Option<String>,
    /// Why no apply of it may begin now, such as that it lacks commits of its branch. One that has begun goes on.
    pub hindrance: Option<String>,
    /// The Stacks that it would lock, as far as those are known.
    pub stacks: BTreeSet<StackKey>,
    /// What its comment offers.
    pub offer: Offer,
}

/// Whether a pull request is open.
#[derive(Clone, Debug, PartialEq)]
pub enum State {
    /// It is.
    Open,
    /// It was merged as this commit.
    Merged(String),
    /// It was closed or deleted, or is now for another branch.
    Closed,
}

/// A comment that asks for something.
#[derive(Clone, Debug, PartialEq)]
pub struct Command {
    /// Its id, which is higher than that of any earlier one.
    pub id: u64,
    /// Who wrote it.
    pub by: String,
    /// The id of the plan to apply; `None` for an unlock.
    pub plan: Option<String>,
}

/// What a pull request's plans allow.
#[derive(Clone, Debug, PartialEq)]
pub enum Offer {
    /// Some are not made yet.
    Pending,
    /// They can't be applied, for this reason.
    Refused(String),
    /// These can be applied.
    Plans(BTreeMap<StackKey, PlanId>),
    /// There is nothing left to apply.
    Nothing,
}

impl Offer {
    /// The id by which a comment names these plans of this commit.
    pub fn id(&self, head: &str) -> Option<String> {
        let Self::Plans(plans) = self else { return None };
        let mut hasher = Hasher::default();
        plans.values().fold(hasher.part(head), |hasher, id| hasher.part(id.as_str()));
        Some(format!("{:.16}", hasher.digest().as_str()))
    }
}

/// What has come of a comment. One that has its answer is never acted on again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Answer {
    /// The comment's id.
    pub command: u64,
    /// Why it was refused or has lapsed, if it has.
    pub refusal: Option<String>,
}

/// What follows from one look at the forge.
#[derive(Debug, Default)]
pub struct Arbitration {
    /// Every lock from now on.
    pub locks: BTreeMap<StackKey, PullLock>,
    /// The new answers, by pull request.
    pub answers: BTreeMap<u64, Answer>,
    /// For each pull request in the queue, the Stacks that it waits for, each with the pull request that goes first.
    pub waits: BTreeMap<u64, BTreeMap<StackKey, u64>>,
    /// The pull requests whose locks approve their plans.
    pub approved: BTreeSet<u64>,
}

/// Decides on every lock and every command. `requests` has each pull request that has either, and `locks` every
/// lock that their Stacks have. It may be repeated after only some of its locks were written.
pub fn arbitrate(
    requests: &[Request],
    locks: BTreeMap<StackKey, PullLock>,
    now: Timestamp,
) -> Arbitration {
    let mut result = Arbitration { locks, ..Arbitration::default() };
    requests.iter().for_each(|request| result.end_lapsed(request, now));
    // A pull request that already holds a lock goes first. Otherwise two pull requests could wait for each
    // other.
    let mut queue = Vec::from_iter(
        requests.iter().filter_map(|request| Some((request, request.command.as_ref()?))),
    );
    queue.retain(|(request, _)| {
        request.state == State::Open && !result.answers.contains_key(&request.number)
    });
    queue.sort_by_key(|(request, command)| {
        (result.held_by(request.number).next().is_none(), command.id)
    });
    let mut wanted = BTreeMap::new();
    for (request, command) in queue {
        result.serve(request, command, &mut wanted);
    }
    for request in requests {
        let asked = Vec::from_iter(
            result.held_by(request.number).filter(|lock| lock.standing == Standing::Asked),
        );
        if asked.first().is_some_and(|first| {
            asked.len() == first.stacks && asked.iter().all(|lock| lock.command == first.command)
        }) {
            result.approved.insert(request.number);
        }
    }
    result
}

impl Arbitration {
    fn held_by(&self, pull: u64) -> impl Iterator<Item = &PullLock> {
        self.locks
            .values()
            .filter(move |lock| lock.pull == pull && lock.standing != Standing::Closed)
    }

    fn answer(&mut self, request: &Request, command: u64, refusal: Option<String>) {
        self.answers.insert(request.number, Answer { command, refusal });
    }

    fn end_lapsed(&mut self, request: &Request, now: Timestamp) {
        let (command, mut lapse) = (request.command.as_ref(), None);
        let is_live = |lock: &&mut PullLock| {
            lock.pull == request.number
                && matches!(lock.standing, Standing::Asked | Standing::Withdrawn)
        };
        for lock in self.locks.values_mut().filter(is_live) {
            let why = match lock.head == request.head {
                true => request.objection.clone(),
                false => Some("A new commit was pushed".into()),
            };
            lock.standing = match &request.state {
                State::Merged(commit) => Standing::Merged(commit.clone(), now),
                State::Closed => Standing::Closed,
                State::Open if command.is_some_and(|command| command.plan.is_none()) => {
                    Standing::Closed
                }
                State::Open if lock.standing == Standing::Asked && why.is_some() => {
                    lapse = Some((lock.command, why));
                    Standing::Withdrawn
                }
                State::Open => continue,
            };
        }
        if let Some((lapsed, why)) =
            lapse.filter(|(lapsed, _)| command.is_none_or(|newer| newer.id <= *lapsed))
        {
            self.answer(request, lapsed, why);
        }
    }

    /// `wanted` has the Stacks that earlier commands wait for, each with its pull request.
    fn serve(
        &mut self,
        request: &Request,
        command: &Command,
        wanted: &mut BTreeMap<StackKey, u64>,
    ) {
        let Some(named) = &command.plan else { return self.answer(request, command.id, None) };
        let taken =
            Vec::from_iter(self.held_by(request.number).filter(|lock| lock.command == command.id));
        if taken.iter().any(|lock| lock.standing != Standing::Asked) {
            return self.answer(request, command.id, Some("It has lapsed".into()));
        } else if taken.first().is_some_and(|first| first.stacks == taken.len()) {
            return self.answer(request, command.id, None);
        }
        let ahead = |key: &StackKey| {
            let holder = self
                .locks
                .get(key)
                .filter(|lock| lock.standing != Standing::Closed)
                .map(|lock| lock.pull);
            Some((
                key.clone(),
                holder.or(wanted.get(key).copied()).filter(|pull| *pull != request.number)?,
            ))
        };
        let waits = BTreeMap::from_iter(request.stacks.iter().filter_map(ahead));
        let refusal = match &request.offer {
            _ if let Some(objection) = &request.objection => objection.clone(),
            offer if *offer == Offer::Pending || !waits.is_empty() => {
                request
                    .stacks
                    .iter()
                    .for_each(|key| _ = wanted.entry(key.clone()).or_insert(request.number));
                self.waits.extend((!waits.is_empty()).then_some((request.number, waits)));
                return;
            }
            _ if let Some(hindrance) = &request.hindrance => hindrance.clone(),
            Offer::Plans(plans) if request.offer.id(&request.head).as_ref() == Some(named) => {
                self.take(request, command, plans);
                return self.answer(request, command.id, None);
            }
            Offer::Plans(_) => "The comment does not name the plan as it is now".into(),
            Offer::Refused(why) => why.clone(),
            Offer::Nothing | Offer::Pending => "There is nothing to apply".into(),
        };
        // A controller may have stopped after it had taken some of the locks.
        self.withdraw(request.number, |lock| lock.command == command.id);
        self.answer(request, command.id, Some(refusal));
    }

    fn withdraw(&mut self, pull: u64, which: impl Fn(&PullLock) -> bool) {
        let asked = self
            .locks
            .values_mut()
            .filter(|lock| lock.pull == pull && lock.standing == Standing::Asked);
        asked.filter(|lock| which(lock)).for_each(|lock| lock.standing = Standing::Withdrawn);
    }

    fn take(&mut self, request: &Request, command: &Command, plans: &BTreeMap<StackKey, PlanId>) {
        self.withdraw(request.number, |_| true);
        for key in &request.stacks {
            let lock = PullLock {
                pull: request.number,
                head: request.head.clone(),
                command: command.id,
                by: command.by.clone(),
                plan: plans.get(key).cloned(),
                stacks: request.stacks.len(),
                standing: Standing::Asked,
                has_applied: self.locks.get(key).is_some_and(|earlier| earlier.has_applied),
            };
            self.locks.insert(key.clone(), lock);
        }
    }
}

#[cfg(test)]
mod tests;
