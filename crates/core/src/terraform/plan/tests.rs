use serde_json::{Value, json};

use super::*;
use crate::diff::{Diff, Shown};
use crate::secrecy::Secrecy;

fn plan(timestamp: &str, resources: Value) -> SavedPlan {
    let json = json!({"timestamp": timestamp, "resource_changes": resources});
    SavedPlan::parse(json.to_string().as_bytes()).unwrap()
}

fn diff(resources: Value) -> Diff {
    let plan = plan("", resources);
    plan.diff(&secrecy(&plan))
}

fn secrecy(plan: &SavedPlan) -> Secrecy {
    let mut secrecy = Secrecy::default();
    secrecy.learn(&plan.secrets());
    secrecy
}

#[test]
fn forgetting_and_replacing_count_as_deleting_and_moves_and_imports_do_not() {
    let deleting = |resource| diff(json!([resource])).summary.is_deleting();
    for actions in [json!(["forget"]), json!(["create", "delete"]), json!(["create", "forget"])] {
        assert!(deleting(json!({"address": "a.b", "change": {"actions": actions}})));
    }
    let both = json!({"address": "a.b", "previous_address": "a.c",
                          "change": {"actions": ["no-op"], "importing": {"id": "1"}}});
    assert_eq!(diff(json!([both])).summary.to_string(), "1 to import, 1 to move");
    assert!(!deleting(both));
}

#[test]
fn the_plans_own_time_and_its_no_ops_are_not_content() {
    let stamped = |time: &str, idle: &str| {
        plan(
            time,
            json!([
                {"address": "a.b", "change": {"actions": ["create"], "after": {"at": format!("at {time}")}}},
                {"address": "a.c", "change": {"actions": ["no-op"], "after": {"etag": idle}}},
            ]),
        )
    };
    let first = stamped("2026-01-01T00:00:00Z", "1").content(None);
    assert_eq!(first, stamped("2026-01-01T09:30:00Z", "2").content(None));
    assert_ne!(first, stamped("2026-01-01T00:00:00Z", "1").content(Some(&Digest::of("x"))));
}

#[test]
fn a_sensitive_value_is_hidden_on_both_sides_and_wherever_it_was_copied() {
    let diff = diff(json!([{"address": "a.b", "change": {
        "actions": ["delete", "create"],
        "before": {"key": "old", "copy": "was old-secret", "deep": {"a": "old-secret"}, "same": 1},
        "after": {"key": "new", "copy": "plain", "same": 1},
        "before_sensitive": {"deep": {"a": true}},
        "after_sensitive": {"key": true},
        "after_unknown": {"deep": true},
        "replace_paths": [["key"]],
    }}]));
    let fields: Vec<_> = (diff.changes[0].fields.iter().cloned())
        .map(|field| {
            (field.path, field.before.unwrap(), field.after.unwrap(), field.forces_replacement)
        })
        .collect();
    let text = |text: &str| Shown::String(text.into());
    assert_eq!(
        fields,
        [
            ("copy".into(), text("was (sensitive)"), text("plain"), false),
            ("deep".into(), Shown::Json(r#"{"a": "(sensitive)"}"#.into()), Shown::Unknown, false),
            ("key".into(), Shown::Sensitive, Shown::Sensitive, true),
        ]
    );
}

#[test]
fn what_a_later_engine_adds_is_named_counted_and_part_of_the_content_but_not_shown() {
    let update = |extra: &str, value: &str| json!({"actions": ["update"], extra: value});
    type PlanWith<'a> = &'a dyn Fn(&str) -> Value;
    let cases: [(&str, PlanWith); 5] = [
        ("rituals", &|value| json!({"rituals": [value]})),
        (
            "resource_changes.aura",
            &|value| json!({"resource_changes": [{"address": "a.b", "aura": value, "change": {"actions": ["no-op"]}}]}),
        ),
        (
            "resource_changes.change.purge",
            &|value| json!({"resource_changes": [{"address": "a.b", "change": update("purge", value)}]}),
        ),
        ("output_changes.purge", &|value| json!({"output_changes": {"o": update("purge", value)}})),
        ("resource_changes.change.actions", &|value| {
            let change = json!({"actions": [format!("verb{}", value.len())]});
            json!({"resource_changes": [{"address": "a.b", "change": change}]})
        }),
    ];
    for (path, json) in cases {
        let read = |value| SavedPlan::parse(json(value).to_string().as_bytes()).unwrap();
        let (plan, other) = (read("perhaps-secret"), read("other"));
        let diff = plan.diff(&secrecy(&plan)).bounded();
        assert_eq!(diff.summary.unrecognized, 1, "{path}");
        let first = &diff.changes[0];
        assert_eq!((first.address.as_str(), first.action), (path, ChangeAction::Unrecognized));
        assert!(!json!(diff).to_string().contains("perhaps-secret"), "{path}");
        assert_ne!(plan.content(None), other.content(None), "{path}");
    }
}
