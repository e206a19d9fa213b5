//! Modules that never have an empty plan.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{ECHO, ENGINES, Space, assert_has, inline, scratch};

/// A resource that is replaced in every plan, and adds a line to `log` each time that it is made.
fn always(trigger: &str, log: &Path) -> String {
    format!(
        "resource \"terraform_data\" \"always\" {{\n triggers_replace = {trigger}\n provisioner \"local-exec\" {{ command = \"echo >>'{}'\" }}\n}}\n",
        log.display()
    )
}

fn runs(log: &Path) -> usize {
    fs::read_to_string(log).unwrap().lines().count()
}

fn warnings(stack: &Value) -> String {
    stack["status"]["warnings"].to_string()
}

#[test]
fn a_module_that_never_settles_is_applied_once_for_each_change_and_holds_no_reader_back() {
    let (space, folder) = (Space::new("never-settles"), scratch("never-settles"));
    let cases = [(ENGINES[0], "timestamp()", "Ignore"), (ENGINES[1], "plantimestamp()", "Repair")];
    for ((engine, name), trigger, drift) in cases {
        let spec = json!({"approval": "Auto", "drift": drift, "engine": {"name": engine}});
        space.stack(name, inline(&(always(trigger, &folder.join(name)) + ECHO), spec));
    }
    let reads =
        json!([{"name": "v", "valueFrom": {"stackOutput": {"name": "tofu", "output": "o"}}}]);
    space.stack("reader", inline(ECHO, json!({"approval": "Auto", "vars": reads})));
    for (_, name) in ENGINES {
        assert_has(
            &warnings(&space.ready_after(name, 1)),
            "terraform_data.always (triggers_replace)",
        );
        assert_has(&space.sync(name), "apart from what never settles");
        assert_eq!((runs(&folder.join(name)), space.phases(name)), (1, vec!["Applied".to_owned()]));
    }
    space.ready_after("reader", 1);

    space.set_v("tofu", "second");
    space.ready_after("tofu", 2);
    assert_eq!(space.ready_after("reader", 2)["status"]["outputs"]["o"], "second");
    assert_eq!(runs(&folder.join("tofu")), 2);
}

#[test]
fn beside_a_change_that_never_settles_a_second_phase_is_applied_and_drift_is_repaired() {
    let (space, file) = (Space::new("two-phases"), scratch("two-phases").join("file"));
    let seen = file.with_file_name("seen");
    let module = format!(
        "resource \"terraform_data\" \"stamp\" {{ input = timestamp() }}\n\
         resource \"local_file\" \"f\" {{\n content = \"a\"\n filename = {file:?}\n}}\n\
         data \"local_file\" \"seen\" {{ filename = {seen:?} }}\n\
         resource \"terraform_data\" \"later\" {{ count = length(data.local_file.seen.content) }}"
    );
    fs::write(&seen, "").unwrap();
    let hooks = json!({"afterApply": format!("printf x >{seen:?}")});
    space.stack("s", inline(&module, json!({"approval": "Auto", "hooks": hooks})));
    assert_has(&warnings(&space.ready_after("s", 2)), "terraform_data.stamp (input");

    fs::remove_file(&file).unwrap();
    space.sync("s");
    space.ready_after("s", 3);
    assert!(file.exists());
}

#[test]
fn what_is_deleted_by_hand_before_the_plan_after_an_apply_is_made_again() {
    let (space, file) = (Space::new("early-drift"), scratch("early-drift").join("file"));
    let module =
        format!("resource \"local_file\" \"f\" {{\n content = \"a\"\n filename = {file:?}\n}}");
    let hooks =
        json!({"afterApply": format!("test -e {file:?}.gone || mv {file:?} {file:?}.gone")});
    space.stack("s", inline(&module, json!({"approval": "Auto", "hooks": hooks})));
    assert_eq!(space.ready_after("s", 2)["status"]["warnings"], Value::Null);
    assert!(file.exists());
}

#[test]
fn another_systems_object_that_never_settles_runs_its_provisioner_once() {
    let (space, folder) = (Space::new("never-settles-fronts"), scratch("never-settles-fronts"));
    let repository = crate::harness::Repository::new(
        "never-settles",
        &[("main.tf", &always("timestamp()", &folder.join("flux")))],
    );
    space.flux_source("source", &repository);
    let source = json!({"kind": "GitRepository", "name": "source"});
    let flux = space.flux("flux", json!({"approvePlan": "auto", "interval": "1h", "disableDriftDetection": true, "sourceRef": source}));
    let module = json!({"inline": always("timestamp()", &folder.join("galley"))});
    space.galley("galley", json!({"terraformVersion": "1.15.5", "terraformModule": module}));
    flux.ready();
    for name in ["flux", "galley"] {
        space.ready_after(name, 1);
        assert_eq!(runs(&folder.join(name)), 1);
    }
}
