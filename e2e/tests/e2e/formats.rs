//! What version 1 of each format has stored or promised, in `e2e/formats/v1`, still holds.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use rustix::process::Signal;
use serde_json::Value;

use crate::harness::{
    Cluster, Run, Space, assert_current, assert_has, command, scratch, shipped, yaml,
};

const SAMPLES: &str = "e2e/formats/v1";

/// Lines may join the record, and none may leave it, even under `INSTA_UPDATE`.
#[track_caller]
fn assert_kept(file: &str, now: &BTreeSet<String>) {
    let path = format!("{SAMPLES}/{file}");
    let record = shipped(&path);
    let lost = Vec::from_iter(record.lines().filter(|line| !now.contains(*line)));
    assert_eq!(lost, [""; 0], "these break what {path} has promised");
    assert_current(&path, &String::from_iter(now.iter().map(|line| format!("{line}\n"))));
}

/// A line for each field and each of its values. An object's has the fields that it requires.
fn promises(path: &str, schema: &Value, lines: &mut BTreeSet<String>) {
    let default = schema.get("default").filter(|value| !value.is_object());
    let more = [("=", default), ("requires", schema.get("required"))];
    let more = more.into_iter().filter_map(|(word, value)| Some(format!(" {word} {}", value?)));
    lines.insert(format!(
        "{path} {}{}",
        schema["type"].as_str().unwrap_or("any"),
        String::from_iter(more)
    ));
    lines.extend(
        schema["enum"].as_array().into_iter().flatten().map(|one| format!("{path} takes {one}")),
    );
    for (name, field) in schema["properties"].as_object().into_iter().flatten() {
        promises(&format!("{path}.{name}"), field, lines);
    }
    for inner in ["items", "additionalProperties"].map(|key| &schema[key]) {
        if inner.is_object() {
            promises(&format!("{path}[]"), inner, lines);
        }
    }
}

#[test]
fn no_field_of_a_kind_goes_or_changes_its_type_or_default() {
    let mut lines = BTreeSet::new();
    for crd in yaml(&command("furrow").arg("crds").run().ok()) {
        let versions = crd["spec"]["versions"].as_array().unwrap();
        let first =
            versions.iter().find(|one| one["name"] == "v1" && one["served"] == true).unwrap();
        let kind = crd["spec"]["names"]["kind"].as_str().unwrap();
        promises(kind, &first["schema"]["openAPIV3Schema"], &mut lines);
    }
    assert_kept("kinds.txt", &lines);
}

fn unpack(sample: &str, folder: PathBuf) -> PathBuf {
    let archive = xtask::root().join(SAMPLES).join(format!("{sample}.tar.gz"));
    command("tar").arg("-xzf").arg(archive).current_dir(&folder).run().ok();
    folder
}

#[test]
fn a_folder_of_furrow_up_opens_with_its_runs_versions_and_waiting_plan() {
    let mut cluster = Cluster::at(unpack("up", scratch("format-up")), &[], &[]);
    let space = Space::existing(&cluster, "default");
    assert_eq!(space.phases("sample"), ["Applied", "Applied", "Waiting"]);
    assert_has(&space.furrow(&["diff", "sample", "--run", "2"]).ok(), "second");
    assert_has(&space.furrow(&["logs", "sample", "--run", "1"]).ok(), "Creating");
    let versions = space.furrow(&["state", "history", "sample", "-o", "json"]).json();
    let oldest =
        versions.as_array().unwrap().iter().filter_map(|one| one["version"].as_u64()).min();
    assert_has(
        &space.furrow(&["state", "pull", "sample", "--version", &oldest.unwrap().to_string()]).ok(),
        "first",
    );
    let waiting = space.runs("sample")[2]["spec"]["plan"]["id"].clone();
    assert_eq!(space.approve("sample"), waiting);
    space.ready_after("sample", 3);
    assert_eq!(space.secret("sample")["o"], "third");

    let names = fs::read_dir(cluster.folder.join("credentials")).unwrap();
    let names = names.map(|entry| entry.unwrap().file_name().display().to_string());
    assert_kept("credentials.txt", &names.collect());
    cluster.up.end(Signal::TERM);
    fs::write(cluster.folder.join("up.json"), r#"{"format": 2}"#).unwrap();
    let again = command("furrow").args(["up", "--dir"]).arg(&cluster.folder).run();
    assert_has(&again.refused(), "later version");
}

#[test]
fn a_folder_of_furrow_apply_opens_and_its_saved_plan_is_applied() {
    let folder = unpack("apply", scratch("format-apply"));
    let args = ["apply", "-f", "stack.json", "--plan", "plan.json", "-o", "json"];
    let result = &command("furrow").args(args).current_dir(folder).run().json()["results"][0];
    assert_eq!((&result["outcome"], &result["outputs"]["o"]), (&"Applied".into(), &"third".into()));
    assert_eq!(result["diff"]["changes"][0]["fields"][0]["before"]["value"], "second");
}
