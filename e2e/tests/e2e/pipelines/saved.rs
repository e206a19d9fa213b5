//! `plan --out` and `apply --plan`, in jobs that share nothing but that file.

use std::fs;

use serde_json::json;

use super::{folder_with, list, outcomes, reads};
use crate::harness::{ECHO, Run, SETTINGS, Space, assert_has, chart, inline};

#[test]
fn a_later_job_applies_what_was_saved_and_nothing_else() {
    let space = Space::new("saved");
    let backend = format!(
        "terraform {{\n backend \"kubernetes\" {{\n namespace = \"{}\"\n }}\n}}{ECHO}",
        space.name
    );
    let stack = |name: &str, mut rest: serde_json::Value| {
        rest["backend"]["config"] = json!([{"name": "secret_suffix", "value": name}]);
        Space::manifest(name, inline(&backend, rest))
    };
    let secret =
        json!({"vars": [{"name": "v", "valueFrom": {"secretKeyRef": {"name": "in", "key": "v"}}}]});
    let objects = |value: &str| {
        let release =
            Space::release_manifest("app", chart(SETTINGS, json!({"values": {"v": value}})));
        [stack("db", secret.clone()), stack("reader", reads("db")), release]
    };
    let (folder, jobs) = (folder_with("saved", &objects("one")), std::cell::Cell::new(0));
    let job = |args: &[&str], secret: &str| {
        let mut job = space.client("furrow", args);
        job.args([
            "-f",
            "all.json",
            "--secret",
            "in/v=V",
            "--dir",
            &format!("job-{}", jobs.replace(jobs.get() + 1)),
        ]);
        job.current_dir(&folder).envs([("CI", "true"), ("V", secret)]);
        job
    };
    let (plan, apply) = (["plan", "--out", "saved"], ["apply", "--plan", "saved"]);

    assert_eq!(outcomes(&mut job(&plan, "hunter22")), "0 db:Planned reader:Waiting app:Planned");
    assert!(!fs::read_to_string(folder.join("saved")).unwrap().contains("hunter22"));
    fs::write(folder.join("all.json"), list(&objects("two"))).unwrap();
    assert_eq!(
        outcomes(job(&apply, "other-secret").arg("--yes")),
        "1 db:Failed reader:Waiting app:Failed"
    );
    fs::write(folder.join("all.json"), list(&objects("one"))).unwrap();
    // Nobody has seen the reader's plan.
    assert_eq!(outcomes(&mut job(&apply, "hunter22")), "1 db:Applied reader:Waiting app:Applied");
    assert_eq!(
        outcomes(job(&apply, "hunter22").arg("--yes")),
        "0 db:Unchanged reader:Applied app:Unchanged"
    );

    space.patch("configmap", "app", json!({"data": {"v": "drifted"}}));
    assert_has(&job(&apply, "hunter22").arg("app").run().refused(), "not those of the saved plan");
    assert_eq!(space.setting(), "drifted");
    job(&plan, "hunter22").arg("app").run().ok();
    assert_has(
        &job(&apply, "hunter22").arg("db").run().refused(),
        "the saved plan has nothing of that name",
    );
    job(&plan, "hunter22").arg("absent").run().refused();
    assert_has(&job(&apply, "hunter22").run().refused(), "that ran to its end");
    assert_has(
        &job(&["apply", "--plan", "all.json"], "-").run().refused(),
        "is not from a furrow plan --out",
    );
}
