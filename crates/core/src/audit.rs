//! The entries of the audit trail, and the chain that links them.
//!
//! Each Stack has a trail of its own. An entry has the next number, the hash of the entry before it,
//! and a hash of its own content. A diff is named only by its digest, so it can be dropped or redacted
//! and leave the chain whole.

use furrow_api::{Action, ApprovalRoute, Phase, PlanId, Run, StackKey, Verdict};
use jiff::Timestamp;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use crate::Digest;

/// Who an entry names when no person has acted.
pub const FURROW: &str = "furrow";

/// What an entry tells of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Event {
    /// A plan was approved: by a person, in the spec, by a merge or by the approval mode.
    Approved,
    /// A person rejected a plan.
    Rejected,
    /// A plan that waited was cancelled.
    Cancelled,
    /// A person let a plan be applied outside its windows.
    Overridden,
    /// An apply began.
    ApplyStarted,
    /// It succeeded.
    Applied,
    /// It failed, or was cancelled.
    ApplyFailed,
    /// A person opened a shell.
    ShellOpened,
    /// It was closed.
    ShellClosed,
    /// A state was handed to a person.
    StateRead,
    /// A state was written other than by one of the Stack's own Runs.
    StateWritten,
    /// The action that the previous entry announced was not carried out.
    Refused,
    /// A person freed the state's lock.
    Unlocked,
    /// What a crash had left was settled.
    Recovered,
    /// A person asked for a rollback.
    RolledBack,
    /// A person released it.
    RollbackReleased,
    /// The Stack went on with the state of one that had another name.
    Renamed,
    /// A person had their checkout planned.
    Previewed,
    /// An administrator removed a diff from the trail.
    Redacted,
    /// A backup was made.
    BackedUp,
    /// One was restored.
    Restored,
}

impl Event {
    /// The name of each.
    pub const NAMES: [&str; 21] = [
        "Approved",
        "Rejected",
        "Cancelled",
        "Overridden",
        "ApplyStarted",
        "Applied",
        "ApplyFailed",
        "ShellOpened",
        "ShellClosed",
        "StateRead",
        "StateWritten",
        "Refused",
        "Unlocked",
        "Recovered",
        "RolledBack",
        "RollbackReleased",
        "Renamed",
        "Previewed",
        "Redacted",
        "BackedUp",
        "Restored",
    ];
}

impl std::fmt::Display for Event {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(Self::NAMES[*self as usize])
    }
}

/// One thing that has happened. A field that is added later must be left out when it is empty, or the
/// hashes of stored entries would change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry {
    /// Its place in its trail, from 1.
    pub number: i64,
    /// The same each time that it is recorded, so that it is kept once.
    pub id: String,
    /// When it happened.
    pub time: Timestamp,
    /// The namespace and the name of the Stack, which for a Release is `release/NAME`.
    #[serde(flatten)]
    pub stack: StackKey,
    /// What happened.
    pub event: Event,
    /// Who did it. It is empty if that is not known.
    pub by: String,
    /// Why, in that person's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What happened, in words. It holds no secret.
    pub message: String,
    /// The name of the Run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// The id of the plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub plan: Option<PlanId>,
    /// The revision that was planned, which for Git has the commit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
    /// The digest of the plan's diff.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub diff_digest: Option<String>,
    /// The name that the Stack had before.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub renamed_from: Option<String>,
    /// The hash of the entry before it.
    pub previous: String,
    /// The SHA-256 of this entry in JSON, with this field empty.
    pub hash: String,
}

impl Entry {
    /// An entry that is in no trail yet.
    pub fn new(
        stack: StackKey,
        id: String,
        event: Event,
        by: &str,
        message: &str,
        time: Timestamp,
    ) -> Self {
        Self {
            number: 0,
            id,
            time,
            stack,
            event,
            by: by.into(),
            reason: None,
            message: message.into(),
            run: None,
            plan: None,
            revision: None,
            diff_digest: None,
            renamed_from: None,
            previous: String::new(),
            hash: String::new(),
        }
    }

    /// The same entry, about this Run's plan.
    pub fn about(self, run: &Run) -> Self {
        let plan = Some(&run.spec.plan).filter(|plan| plan.action != Action::Shell);
        Self {
            run: Some(run.name_any()),
            plan: plan.map(|plan| plan.id.clone()),
            revision: Some(run.spec.plan.revision.clone()),
            diff_digest: plan.and_then(|plan| plan.diff_digest.clone()),
            ..self
        }
    }

    /// The entry with this number, after the one with the hash `previous`.
    pub fn chained(self, number: i64, previous: &str) -> Self {
        let entry = Self { number, previous: previous.into(), ..self };
        Self { hash: entry.own_hash(), ..entry }
    }

    fn own_hash(&self) -> String {
        let json = serde_json::to_vec(&Self { hash: String::new(), ..self.clone() });
        Digest::of(json.expect("an entry has only text for keys")).to_string()
    }
}

/// A position in a trail's hash chain, just after one entry.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Link {
    /// That entry's number.
    pub number: i64,
    /// Its hash.
    pub hash: String,
}

impl From<&Entry> for Link {
    fn from(entry: &Entry) -> Self {
        Self { number: entry.number, hash: entry.hash.clone() }
    }
}

/// What is wrong with the chain of entries that should lead from `start` to `end`.
pub fn gaps(start: &Link, entries: &[Entry], end: &Link) -> Vec<String> {
    let missing = |first: i64, last: i64| match first == last {
        true => format!("entry {first} is missing"),
        false => format!("entries {first} to {last} are missing"),
    };
    let (mut last, mut gaps) = (start.clone(), Vec::new());
    for entry in entries {
        if entry.number > last.number + 1 {
            gaps.push(missing(last.number + 1, entry.number - 1));
        } else if entry.number <= last.number || entry.previous != last.hash {
            gaps.push(format!("entry {} does not follow the one before it", entry.number));
        }
        if entry.hash != entry.own_hash() {
            gaps.push(format!("entry {} has been changed", entry.number));
        }
        last = entry.into();
    }
    if end.number > last.number {
        gaps.push(missing(last.number + 1, end.number));
    } else if last != *end {
        gaps.push(format!("entry {} is not the one that was written", last.number));
    }
    gaps
}

/// Every entry that follows from the Run as it is now.
pub fn of_run(stack: &StackKey, run: &Run, now: Timestamp) -> Vec<Entry> {
    let (plan, status) = (&run.spec.plan, run.status.clone().unwrap_or_default());
    let entry = |step: &str, event, by: &str, message: &str, time: Option<Timestamp>| {
        let id = format!("{}/{step}", run.name_any());
        Entry::new(stack.clone(), id, event, by, message, time.unwrap_or(now)).about(run)
    };
    let changes = format!("{} {} ({})", plan.title(), plan.id, plan.summary);
    let mut entries = Vec::new();
    if let Some(decision) = &run.spec.decision {
        let event =
            if decision.verdict == Verdict::Approve { Event::Approved } else { Event::Rejected };
        let time = written_at(run, "f:decision").or(status.started_at);
        entries.push(Entry {
            reason: decision.reason.clone(),
            ..entry("decision", event, &decision.by, &changes, time)
        });
    }
    for approver in &run.spec.approvals {
        let step = format!("approver-{}", furrow_api::names::short_hash(&[&approver.by], 12));
        let approved = entry(&step, Event::Approved, &approver.by, &changes, status.started_at);
        entries.push(Entry { reason: approver.reason.clone(), ..approved });
    }
    if let Some(emergency) = &run.spec.emergency {
        let time = written_at(run, "f:override").or(status.started_at);
        let overridden = entry("override", Event::Overridden, &emergency.by, &changes, time);
        entries.push(Entry { reason: Some(emergency.reason.clone()), ..overridden });
    }
    let Some(approval) = &status.approval else {
        if status.phase == Phase::Cancelled {
            entries.push(entry("end", Event::Cancelled, "", &changes, status.finished_at));
        }
        return entries;
    };
    let (by, is_shell) = (&approval.by, plan.action == Action::Shell);
    if approval.via != ApprovalRoute::Run {
        entries.push(entry(
            "approval",
            Event::Approved,
            by,
            &format!("{changes}, {approval}"),
            status.started_at,
        ));
    }
    entries.push(match is_shell {
        true => entry(
            "start",
            Event::ShellOpened,
            by,
            "A shell was opened, with access to the state",
            status.started_at,
        ),
        false => entry("start", Event::ApplyStarted, by, &changes, status.started_at),
    });
    let end = match status.phase {
        Phase::Waiting | Phase::Applying => return entries,
        _ if is_shell => Event::ShellClosed,
        Phase::Applied => Event::Applied,
        _ => Event::ApplyFailed,
    };
    entries.push(entry("end", end, by, &status.message, status.finished_at));
    entries
}

/// When the API server took this field of the Run's spec. The controller may see it much later.
fn written_at(run: &Run, field: &str) -> Option<Timestamp> {
    let mut managers = run.managed_fields().iter();
    let manager = managers
        .find(|one| one.fields_v1.iter().any(|fields| fields.0["f:spec"].get(field).is_some()));
    Some(manager?.time.as_ref()?.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chain(count: i64) -> Vec<Entry> {
        let mut entries = Vec::<Entry>::new();
        for number in 1..=count {
            let previous = entries.last().map(|last| last.hash.clone()).unwrap_or_default();
            let entry = Entry::new(
                StackKey::default(),
                number.to_string(),
                Event::Approved,
                "a",
                "",
                Timestamp::UNIX_EPOCH,
            );
            entries.push(entry.chained(number, &previous));
        }
        entries
    }

    #[test]
    fn each_way_of_tampering_with_a_chain_shows() {
        let whole = chain(5);
        let after = |change: fn(&mut Vec<Entry>)| {
            let mut entries = whole.clone();
            change(&mut entries);
            gaps(&Link::default(), &entries, &(&whole[4]).into())
        };
        assert!(after(|_| {}).is_empty());
        assert_eq!(after(|all| drop(all.remove(0))), ["entry 1 is missing"]);
        assert_eq!(after(|all| drop(all.drain(1..3))), ["entries 2 to 3 are missing"]);
        assert_eq!(after(|all| drop(all.pop())), ["entry 5 is missing"]);
        assert_eq!(after(|all| all[2].by = "b".into()), ["entry 3 has been changed"]);
        let forge = |all: &mut Vec<Entry>| {
            all[2] = Entry { by: "b".into(), ..all[2].clone() }.chained(3, &all[1].hash)
        };
        assert_eq!(after(forge), ["entry 4 does not follow the one before it"]);
    }
}
