//! Charts that render otherwise each time, and hooks.

use std::time::Duration;

use serde_json::json;

use super::{APP, HOOK};
use crate::harness::{SETTINGS, Space, assert_has, chart, until};

#[test]
fn only_the_lines_of_a_file_that_differ_in_every_render_are_left_out() {
    let space = Space::new("stamped-file");
    let file = "  file: |\n    rendered={{ now }}\n    database={{ .Values.database }}\n  login: |\n    user=a\n    password={{ .Values.password }}\n";
    let set =
        json!([{"path": "password", "valueFrom": {"secretKeyRef": {"name": "in", "key": "p"}}}]);
    space.put_secret("in", json!({"p": "first-secret"}));
    space.release(chart(
        &[SETTINGS, file].concat(),
        json!({"values": {"database": "a"}, "set": set}),
    ));
    space.approve(APP);
    space.ready(APP);
    space.furrow(&["suspend", "app"]).ok();
    space.put_secret("in", json!({"p": "second-secret"}));
    space.edit(APP, json!({"values": {"database": "b"}}));
    space.furrow(&["resume", "app"]).ok();
    assert_eq!(
        space.planned()[1..],
        [
            "~ data.file:",
            "- rendered=(sensitive)",
            "- database=a",
            "+ rendered=(differs in every render)",
            "+ database=b",
            "~ data.login: # a secret in it changes; from the value password (Secret \"in\")",
            "user=a",
            "- password=(sensitive)",
            "+ password=(sensitive)",
            "1 to update",
        ]
    );
}

#[test]
fn a_stamp_that_has_moved_on_by_the_approval_is_applied_as_it_was_reviewed() {
    let space = Space::new("stamped-minute");
    space.put_config_map("seen", json!({"v": "found"}));
    // It is a stamp to the minute, with minutes of 20 seconds.
    let stamp = r#"  stamp: "{{ div (now | unixEpoch) 20 }}"
  found: {{ (lookup "v1" "ConfigMap" .Release.Namespace "seen").data | toJson | quote }}
"#;
    space.release(chart(&[SETTINGS, stamp].concat(), json!({})));
    let reviewed: i64 = until(|| {
        let diff = space.planned().join("\n");
        let stamp = diff
            .split_once("data.stamp = \"")
            .and_then(|(_, rest)| rest.split('"').next()?.parse().ok());
        // The two renders may have fallen on both sides of a minute's end.
        stamp.ok_or_else(|| space.sync(APP))
    });
    until(|| {
        std::thread::sleep(Duration::from_millis(500));
        (jiff::Timestamp::now().as_second() / 20 > reviewed)
            .then_some(())
            .ok_or("it is the same minute".into())
    });
    space.approve(APP);
    space.ready_after(APP, 1);
    assert_eq!(space.get("configmap", "app")["data"]["stamp"], reviewed.to_string());
}

#[test]
fn every_hook_that_will_run_is_named_with_what_it_deletes() {
    let space = Space::new("named-hooks");
    let last =
        HOOK.replace("name: hook", "name: last").replace("pre-install,pre-upgrade", "pre-delete");
    space.release(chart(&[SETTINGS, HOOK, &last].concat(), json!({"onDelete": "Destroy"})));
    assert_has(
        &space.planned().join("\n"),
        "+ ConfigMap/last (create, a hook for pre-delete, it does not run now)",
    );
    space.approve(APP);
    space.ready(APP);
    space.patch("configmap", "hook", json!({"data": {"kept": "by a job"}}));
    space.edit(APP, json!({"values": {"v": "second"}}));
    assert_eq!(
        space.planned()[2..],
        [
            "! ConfigMap/hook (run, a hook for pre-install,pre-upgrade, the one that exists is deleted first)",
            r#"- data.kept = "by a job""#,
            "1 to update, 1 hook to run",
        ]
    );
    space.approve(APP);
    space.ready(APP);
    assert!(space.get("configmap", "hook")["data"].is_null());

    space.kubectl(&["delete", "release", "app", "--wait=false"]).ok();
    assert_eq!(
        space.planned()[2..],
        ["! ConfigMap/last (run, a hook for pre-delete)", "2 to delete, 1 hook to run"]
    );
}
