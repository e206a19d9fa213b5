//! Telling which of a plan's changes a call is for. Calls carry a type, and no address.
//!
//! An engine prints `apply_start` with the address before it makes the call. So the call is for one of
//! the changes of its type that have started, and have not ended or had their call. If there is just one,
//! that is proof. An update or a delete is also known by the object that it starts from.

use std::collections::{BTreeSet, HashMap};

use furrow_core::Digest;
use furrow_core::recovery::journal::PlannedChange;
use serde::Deserialize;

/// What a call asks a provider to do.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Action {
    Create,
    Update,
    Delete,
}

/// What is known of a call.
pub(crate) struct Unbound<'a> {
    pub provider: &'a str,
    pub kind: &'a str,
    pub action: Action,
    /// The content of the object that it starts from.
    pub before: Option<Digest>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    #[serde(rename = "type")]
    kind: String,
    hook: Hook,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Hook {
    resource: Resource,
    action: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resource {
    addr: String,
}

pub(crate) struct Binder {
    changes: Vec<PlannedChange>,
    /// The places in `changes` of each address. A deposed object has a change of its own.
    places: HashMap<String, Vec<usize>>,
    /// The steps that the engine has started and not ended, by their change's place.
    started: BTreeSet<(usize, Action)>,
    /// The steps that have had their call.
    bound: BTreeSet<(usize, Action)>,
    /// Whether the engine has announced any step.
    has_lines: bool,
}

impl Action {
    fn word(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }
}

impl Binder {
    pub fn new(changes: Vec<PlannedChange>) -> Self {
        let mut places = HashMap::<_, Vec<_>>::new();
        for (place, change) in changes.iter().enumerate() {
            places.entry(change.address.clone()).or_default().push(place);
        }
        Self { changes, places, started: BTreeSet::new(), bound: BTreeSet::new(), has_lines: false }
    }

    /// Takes a line of the engine's output.
    pub fn read(&mut self, line: &[u8]) {
        let Ok(Line { kind, hook }) = serde_json::from_slice(line) else { return };
        let action = match hook.action.as_str() {
            "create" | "replace" => Action::Create,
            "update" => Action::Update,
            "delete" => Action::Delete,
            _ => return,
        };
        for place in self.places.get(&hook.resource.addr).into_iter().flatten() {
            self.has_lines = true;
            match kind.as_str() {
                "apply_start" => self.started.insert((*place, action)),
                "apply_complete" | "apply_errored" => self.started.remove(&(*place, action)),
                _ => false,
            };
        }
    }

    /// Whether the engine has announced earlier steps but no create at these addresses, which means
    /// that it can no longer write its output.
    pub fn has_missed(&self, addresses: &[String]) -> bool {
        let mut places = addresses.iter().flat_map(|address| &self.places[address]);
        self.has_lines && !places.any(|place| self.started.contains(&(*place, Action::Create)))
    }

    /// The changes that the call may be for. If there is just one, it is bound to that.
    pub fn bind(&mut self, call: &Unbound) -> Vec<&PlannedChange> {
        let fits = |place: &usize| {
            let change = &self.changes[*place];
            change.slot.kind == call.kind
                && change.does(call.action.word())
                && change.provider.contains(&format!("[\"{}\"]", call.provider))
                && !self.bound.contains(&(*place, call.action))
        };
        let started = self.started.iter().filter(|(_, action)| *action == call.action);
        let mut found = Vec::from_iter(started.map(|(place, _)| *place).filter(fits));
        let starts_from = |place: &usize| {
            call.before.as_ref().is_some_and(|before| self.changes[*place].before.contains(before))
        };
        // On a full disk the engine's lines are lost. The lines of an address also don't tell its deposed
        // objects apart, so the end of one hides the others.
        let all = || (0..self.changes.len()).filter(fits);
        if found.is_empty()
            || (call.before.is_some()
                && !found.iter().any(starts_from)
                && all().any(|place| starts_from(&place)))
        {
            found = all().collect();
        }
        if found.iter().any(starts_from) {
            found.retain(starts_from);
        }
        if let [place] = found[..] {
            self.bound.insert((place, call.action));
        }
        found.into_iter().map(|place| &self.changes[place]).collect()
    }
}

#[cfg(test)]
mod tests {
    use furrow_core::recovery::journal::Slot;
    use serde_json::json;

    use super::*;

    fn binder(action: &str, names: &[&str]) -> Binder {
        let change = |name: &&str| PlannedChange {
            address: format!("t.{name}"),
            slot: Slot { kind: "t".into(), ..Slot::default() },
            provider: "provider[\"p\"].east".into(),
            actions: vec![action.into()],
            before: vec![Digest::of(name)],
            ..PlannedChange::default()
        };
        Binder::new(names.iter().map(change).collect())
    }

    fn say(binder: &mut Binder, kind: &str, action: &str, name: &str) {
        let line = json!({"type": kind, "hook": {"resource": {"addr": format!("t.{name}")}, "action": action}});
        binder.read(line.to_string().as_bytes());
    }

    fn bind(binder: &mut Binder, action: Action, before: Option<&str>) -> String {
        let call = Unbound { provider: "p", kind: "t", action, before: before.map(Digest::of) };
        binder.bind(&call).iter().map(|change| &change.address[2..]).collect()
    }

    #[test]
    fn a_create_is_bound_only_if_no_other_could_have_made_the_call() {
        let binder = &mut binder("create", &["a", "b", "c", "d"]);
        say(binder, "apply_start", "create", "b");
        assert_eq!(bind(binder, Action::Create, None), "b");
        say(binder, "apply_start", "create", "a");
        say(binder, "apply_start", "create", "c");
        assert_eq!(bind(binder, Action::Create, None), "ac");
        say(binder, "apply_errored", "create", "a");
        assert_eq!(bind(binder, Action::Create, None), "c");
        assert_eq!(bind(binder, Action::Create, None), "ad");
        assert!(
            binder.has_missed(&["t.a".into(), "t.d".into()]) && !binder.has_missed(&["t.c".into()])
        );
    }

    #[test]
    fn a_delete_is_known_by_its_object_with_or_without_the_engines_lines() {
        let binder = &mut binder("delete", &["a", "b", "c"]);
        say(binder, "apply_start", "delete", "a");
        say(binder, "apply_start", "delete", "b");
        assert_eq!(bind(binder, Action::Delete, Some("b")), "b");
        assert_eq!(bind(binder, Action::Delete, Some("c")), "c");
        assert_eq!(bind(binder, Action::Create, None), "");
    }
}
