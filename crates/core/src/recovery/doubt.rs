//! Which resources an apply that ended badly may have made without the state showing them.
//!
//! A plan's [`Creation`]s are narrowed down by the apply's [`Transcript`], and then by the state. No
//! type here can be printed: an id is sometimes the secret itself.

use std::collections::BTreeMap;

use furrow_api::Evidence;
use serde::{Deserialize, Serialize};

pub use crate::terraform::effects::{Builtin, Creation, Effect, Move};
use crate::{Object, State};

/// One line of an apply's transcript.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// The resource's address.
    pub address: String,
    /// What the engine said of it.
    pub mark: Mark,
}

/// What an engine says of a resource. It writes the start before it calls the provider.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Mark {
    /// It starts to make it.
    Started,
    /// It has made it, with this id.
    Made(String),
    /// Making it failed, perhaps in a provisioner and so after it came to exist.
    Failed,
    /// It has deleted the old one.
    Deleted,
}

/// What an apply said of each resource.
#[derive(Default)]
pub struct Transcript {
    /// Each address's last mark other than a deletion, with a number that orders the marks in time.
    marks: BTreeMap<String, (usize, Mark)>,
    deleted: Vec<String>,
    count: usize,
}

/// How an apply ended.
#[derive(Clone, Copy, Default)]
pub struct End {
    /// Whether its last state did not get where it belongs.
    pub unrecorded: bool,
    /// Whether a provider may have been stopped in the middle of a request.
    pub cut_short: bool,
    /// Whether the engine may have done more than the transcript says.
    pub gaps: bool,
    /// Whether the transcript has every call that has reached a provider, whatever else it lacks.
    pub has_every_call: bool,
}

/// A resource that may exist.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Doubt {
    /// What was planned.
    pub creation: Creation,
    /// How far the engine came.
    pub evidence: Evidence,
    /// The id that it reported.
    pub id: Option<String>,
    /// What a person has said, until that is carried out.
    pub answer: Option<Answer>,
    /// Why it has not been imported. It is masked.
    pub note: String,
}

/// What a person says of a doubt.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Answer {
    /// It exists, with this id.
    Import(String),
    /// It does not exist, so a plan may make it.
    Create,
    /// It may exist, and the module no longer wants it.
    Forget,
}

/// Its name, without the id.
impl std::fmt::Display for Answer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Import(_) => "import",
            Self::Create => "create",
            Self::Forget => "forget",
        })
    }
}

impl Transcript {
    /// Adds an entry.
    pub fn add(&mut self, Entry { address, mark }: Entry) {
        self.count += 1;
        match mark {
            Mark::Deleted => self.deleted.push(address),
            mark => drop(self.marks.insert(address, (self.count, mark))),
        }
    }

    /// Notes that a provider may have been asked to create the resource.
    pub fn add_call(&mut self, address: String) {
        if !self.marks.contains_key(&address) {
            self.add(Entry { address, mark: Mark::Started });
        }
    }

    /// Returns the moves, with `outlived` cleared for each whose old resource the apply has already deleted.
    pub fn moves(&self, mut moves: Vec<Move>) -> Vec<Move> {
        moves.iter_mut().for_each(|one| one.outlived &= !self.deleted.contains(&one.to));
        moves
    }

    /// The creations that may have happened unrecorded, in the order in which they were made.
    pub fn doubts(&self, creations: Vec<Creation>, end: End) -> Vec<Doubt> {
        let doubt = |mut creation: Creation| {
            let found = self.marks.get(&creation.address);
            let runs_scripts = creation.builtin.as_ref().is_some_and(|one| one.has_provisioners);
            let may_be_unheard = !end.has_every_call || runs_scripts;
            let (evidence, id) = match found.map(|(_, mark)| mark) {
                Some(Mark::Made(id)) if end.unrecorded => (Evidence::Completed, Some(id.clone())),
                Some(Mark::Failed) if end.unrecorded || end.cut_short => (Evidence::Started, None),
                Some(Mark::Started) => (Evidence::Started, None),
                None if end.gaps && may_be_unheard => (Evidence::Planned, None),
                _ => return None,
            };
            creation.outlived &= !self.deleted.contains(&creation.address);
            // `random_password` reports "none", and importing that succeeds, with the password "none".
            let id = id.filter(|id| !id.is_empty() && id != "none");
            let place = found.map_or(usize::MAX, |(place, _)| *place);
            Some((place, Doubt { creation, evidence, id, answer: None, note: String::new() }))
        };
        let mut doubts: Vec<_> = creations.into_iter().filter_map(doubt).collect();
        doubts.sort_by_key(|(place, _)| *place);
        doubts.into_iter().map(|(_, doubt)| doubt).collect()
    }
}

impl Doubt {
    /// Drops the doubts that `state` settles by showing the new resource.
    pub fn narrow(doubts: &mut Vec<Self>, state: &State) {
        let objects = state.objects();
        doubts
            .retain(|doubt| !objects.get(&doubt.creation.key).is_some_and(|found| doubt.is(found)));
    }

    /// Whether making it again could do harm. A `terraform_data` with no provisioner is nowhere but in the
    /// state, though replacing one a second time would also replace what it triggers.
    pub fn may_have_effects(&self) -> bool {
        let was_replaced = self.evidence == Evidence::Completed && !self.creation.before.is_empty();
        was_replaced
            || self.creation.builtin.as_ref().is_none_or(|builtin| builtin.has_provisioners)
    }

    fn is(&self, found: &Object) -> bool {
        // A refresh changes the old one too, so other attributes under its id prove nothing alone.
        let is_old = |old: &Object| {
            old.attributes == found.attributes
                || (old.id.is_some() && old.id == found.id && self.evidence != Evidence::Completed)
        };
        !self.creation.before.iter().any(is_old)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn state(id: &str, size: u8) -> State {
        let resource = json!({"mode": "managed", "type": "t", "name": "a", "instances": [{"attributes": {"id": id, "size": size}}]});
        State::parse(
            json!({"version": 4, "serial": 1, "lineage": "l", "resources": [resource]})
                .to_string()
                .into_bytes(),
        )
        .unwrap()
    }

    fn doubts(marks: &[Mark], end: End) -> Vec<Doubt> {
        let (key, old) = state("old", 1).objects().pop_first().unwrap();
        let creation = Creation {
            address: "t.a".into(),
            key,
            before: vec![old],
            outlived: true,
            secrets: Vec::new(),
            builtin: None,
        };
        let mut transcript = Transcript::default();
        marks
            .iter()
            .for_each(|mark| transcript.add(Entry { address: "t.a".into(), mark: mark.clone() }));
        transcript.doubts(vec![creation], end)
    }

    #[test]
    fn the_transcript_rules_out_only_what_it_can() {
        let (clean, made) = (End::default(), Mark::Made("id".into()));
        let killed = End { unrecorded: true, ..clean };
        for (marks, end, expected) in [
            (vec![], killed, None),
            (vec![], End { gaps: true, ..killed }, Some(Evidence::Planned)),
            (vec![], End { gaps: true, has_every_call: true, ..killed }, None),
            (vec![Mark::Started], clean, Some(Evidence::Started)),
            (vec![Mark::Started, made.clone()], clean, None),
            (vec![Mark::Started, made], killed, Some(Evidence::Completed)),
            (vec![Mark::Started, Mark::Failed], clean, None),
            (
                vec![Mark::Started, Mark::Failed],
                End { cut_short: true, ..clean },
                Some(Evidence::Started),
            ),
        ] {
            assert_eq!(doubts(&marks, end).first().map(|doubt| doubt.evidence), expected);
        }
        let password = &doubts(&[Mark::Made("none".into()), Mark::Deleted], killed)[0];
        assert!(password.id.is_none() && !password.creation.outlived);
    }

    #[test]
    fn an_old_address_is_left_behind_only_if_the_new_one_accounts_for_its_object() {
        let resource = |name: &str, ids: &[&str]| {
            let instances = Vec::from_iter(
                ids.iter().map(|id| json!({"index_key": "k", "attributes": {"id": id}})),
            );
            json!({"mode": "managed", "module": "module.m[0]", "type": "t", "name": name, "instances": instances})
        };
        for (old, new, outlived, expected) in [
            (&["1"][..], &["1"][..], false, true),
            (&["1"], &["2"], false, true),
            (&["1"], &["2", "1"], true, true),
            (&["1"], &["2"], true, false),
            (&["1"], &[], false, false),
            (&[], &["1"], false, false),
        ] {
            let file = json!({"version": 4, "serial": 1, "lineage": "l", "resources": [resource("a", old), resource("b", new)]});
            let state = State::parse(file.to_string().into_bytes()).unwrap();
            let [from, to] = ["a", "b"].map(|name| format!("module.m[0].t.{name}[\"k\"]"));
            assert_eq!(Move { from, to, outlived }.is_left_behind(&state.managed()), expected);
        }
    }

    #[test]
    fn the_old_resource_in_the_state_settles_nothing_even_when_refreshed() {
        for (found, left) in [
            (state("old", 1), 1),
            (state("old", 2), 1),
            (state("new", 1), 0),
            (State::seed("l"), 1),
        ] {
            let mut doubts = doubts(&[Mark::Started], End::default());
            Doubt::narrow(&mut doubts, &found);
            assert_eq!(doubts.len(), left);
        }
    }
}
