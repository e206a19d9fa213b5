use serde_json::{Value, json};

use super::*;
use crate::State;
use crate::recovery::journal::Slot;
use crate::terraform::state::content_of;

fn slot(name: &str) -> Slot {
    Slot { kind: "t".into(), name: name.into(), ..Slot::default() }
}

fn object(id: &str) -> Json {
    (&json!({"attributes": {"id": id}})).into()
}

/// A change of the resource `name`, whose old object has the id `old`.
fn change(name: &str, actions: &[&str], old: &str) -> PlannedChange {
    PlannedChange {
        address: format!("t.{name}"),
        slot: slot(name),
        provider: "provider[\"h/n/t\"]".into(),
        actions: actions.iter().map(ToString::to_string).collect(),
        before: vec![content_of(object(old).field("attributes").clone())],
        ..PlannedChange::default()
    }
}

fn call(change: &PlannedChange, outcome: Outcome) -> Record {
    Record::Call(change.clone().into(), outcome)
}

/// Reads a state such as `a=1 a~0 b!2`, where `~` is for a deposed object and `!` for a tainted one.
fn state(text: &str) -> State {
    let resources = text.split_whitespace().map(|word| {
        let mut instance = json!({"attributes": {"id": word[2..]}});
        match &word[1..2] {
            "~" => instance["deposed"] = "0000000a".into(),
            "!" => instance["status"] = "tainted".into(),
            _ => {}
        }
        json!({"mode": "managed", "type": "t", "name": word[..1], "provider": "p", "instances": [instance]})
    });
    let file =
        json!({"version": 4, "serial": 1, "lineage": "l", "resources": Vec::from_iter(resources)});
    State::parse(file.to_string().into_bytes()).unwrap()
}

fn replayed(before: &str, records: &[Record], completed: &[&str]) -> (String, Replayed) {
    let mut editor = StateEditor::open(&state(before)).unwrap();
    let done = replay(&mut editor, records, &completed.iter().map(ToString::to_string).collect());
    let file: Value = serde_json::from_str(&editor.next_version()).unwrap();
    let mut words = Vec::new();
    for resource in file["resources"].as_array().unwrap() {
        assert!(resource["provider"].is_string());
        for one in resource["instances"].as_array().unwrap() {
            let marks = [("deposed", "~"), ("status", "!")];
            let mark =
                marks.iter().find(|(field, _)| one[field].is_string()).map_or("=", |one| one.1);
            let [name, id] =
                [&resource["name"], &one["attributes"]["id"]].map(|text| text.as_str().unwrap());
            words.push(format!("{name}{mark}{id}"));
        }
    }
    words.sort();
    (words.join(" "), done)
}

#[test]
fn each_prefix_of_a_journal_gives_its_state_from_any_state_on_the_way() {
    let replace = change("a", &["delete", "create"], "1");
    let outlive = change("b", &["create", "delete"], "2");
    let (update, create) = (change("c", &["update"], "3"), change("d", &["create"], "-"));
    let steps = [
        (call(&replace, Outcome::Deleted), "b=2 c=3"),
        (call(&replace, Outcome::Created(object("4"))), "a=4 b=2 c=3"),
        (call(&outlive, Outcome::Created(object("5"))), "a=4 b=5 b~2 c=3"),
        (call(&update, Outcome::Updated(object("6"))), "a=4 b=5 b~2 c=6"),
        (call(&outlive, Outcome::Deleted), "a=4 b=5 c=6"),
        (call(&create, Outcome::Tainted(object("7"))), "a=4 b=5 c=6 d!7"),
    ];
    let (records, states): (Vec<_>, Vec<_>) = steps.into_iter().unzip();
    for known in 0..records.len() {
        assert_eq!(replayed("a=1 b=2 c=3", &records[..=known], &[]).0, states[known]);
        for written in 0..states.len() {
            let found = replayed(states[written], &records[..=known], &[]).0;
            assert_eq!(found, states[known.max(written)], "{written} written, {known} known");
        }
    }
}

#[test]
fn an_object_that_someone_else_has_written_stays_and_the_doubt_with_it() {
    let replace = change("a", &["delete", "create"], "1");
    let records = [call(&replace, Outcome::Deleted), call(&replace, Outcome::Created(object("2")))];
    let (found, done) = replayed("a=9", &records, &[]);
    assert_eq!((found.as_str(), done.settled.len(), done.changes), ("a=9", 0, 0));
    let (found, done) = replayed("a=2", &records, &[]);
    assert_eq!((found.as_str(), done.settled.len(), done.changes), ("a=2", 1, 0));
}

#[test]
fn an_object_is_tainted_unless_its_provisioners_are_known_to_have_ended() {
    let create = PlannedChange { has_provisioners: true, ..change("a", &["create"], "-") };
    let records = [call(&create, Outcome::Created(object("1")))];
    assert_eq!(replayed("", &records, &[]).0, "a!1");
    assert_eq!(replayed("", &records, &["t.a"]).0, "a=1");
}

#[test]
fn every_move_is_made_once_and_in_an_order_that_works() {
    let moved = |from, to, id| PlannedChange {
        moved_from: Some(slot(from)),
        ..change(to, &["update"], id)
    };
    let chain = [moved("a", "b", "1"), moved("b", "c", "2")];
    let records =
        [Record::Uncalled(chain.to_vec()), call(&chain[0], Outcome::Updated(object("3")))];
    for before in ["a=1 b=2", "b=1 c=2", "a=1 b=1 c=2", "b=3 c=2"] {
        assert_eq!(replayed(before, &records, &[]).0, "b=3 c=2", "{before}");
    }
}

#[test]
fn a_move_keeps_the_provider_that_the_state_names() {
    let moved = PlannedChange { moved_from: Some(slot("a")), ..change("b", &["delete"], "1") };
    let mut editor = StateEditor::open(&state("a=1")).unwrap();
    replay(&mut editor, &[Record::Uncalled(vec![moved])], &BTreeSet::new());
    assert_eq!(editor.provider(&slot("b")), Some("p"));
}

#[test]
fn an_id_that_all_objects_of_a_type_share_settles_no_doubt() {
    let made = Json::from(&json!({"attributes": {"id": "none", "result": "other"}}));
    let records = [call(&change("a", &["create"], "-"), Outcome::Created(made))];
    assert!(replayed("a=none", &records, &[]).1.settled.is_empty());
}

#[test]
fn an_update_brings_an_object_into_the_state_only_if_the_plan_imports_it() {
    for (imports, expected) in [(true, "a=2"), (false, "")] {
        let update = PlannedChange { imports, ..change("a", &["update"], "1") };
        assert_eq!(replayed("", &[call(&update, Outcome::Updated(object("2")))], &[]).0, expected);
    }
}
