//! What a Run and its Stack say of a plan: actions, warnings, versions, progress, and the engine's text.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{Local, part};
use crate::harness::{ECHO, ENGINES, Run, Space, assert_has, inline, message, scratch, tools};

#[test]
fn an_action_is_in_the_diff_the_counts_the_rules_and_the_id_and_needs_a_person() {
    let (space, trace) = (Space::new("actions"), scratch("actions").join("trace"));
    let module = format!(
        r#"
variable "v" {{ default = "one" }}
data "local_file" "word" {{ filename = "{0}.word" }}
action "local_command" "wipe" {{
  config {{
    command   = "sh"
    arguments = ["-c", "echo ${{data.local_file.word.content}} >>'{0}'"]
  }}
}}
resource "terraform_data" "t" {{
  input = var.v
  lifecycle {{
    action_trigger {{
      events  = [after_update]
      actions = [action.local_command.wipe]
    }}
  }}
}}
"#,
        trace.display()
    );
    fs::write(trace.with_extension("word"), "gently").unwrap();
    space.stack(
        "s",
        inline(&module, json!({"approval": "AutoUnlessDeleting", "engine": {"name": "Terraform"}})),
    );
    space.ready_after("s", 1);
    space.set_v("s", "two");
    let first = space.pending("s");
    assert_has(
        message(&space.get("stack", "s")),
        "because it invokes an action (1 to update, 1 action to invoke)",
    );
    let diff = space.furrow(&["diff", "s"]).ok();
    assert_has(&diff, "! action.local_command.wipe (invoke, after terraform_data.t is updated)");
    assert_has(part(&diff, "action.local_command.wipe"), "echo gently");

    // Only the action's arguments differ in this plan.
    fs::write(trace.with_extension("word"), "wholly").unwrap();
    space.sync("s");
    assert_ne!(space.pending("s"), first);
    let rule = json!({"name": "only-data", "perChange": true, "expression": "change.type == 'terraform_data'"});
    space.edit("s", json!({"policy": {"rules": [rule]}}));
    assert_has(message(&space.wait_for("s", "PolicyDenied")), "action.local_command.wipe");
    assert!(!trace.exists());
    space.edit("s", json!({"policy": null}));
    space.approve("s");
    assert_eq!(fs::read_to_string(trace).unwrap(), "wholly\n");
}

#[test]
fn what_a_later_engine_adds_to_a_plan_is_named_is_in_the_id_and_needs_a_person() {
    // No engine writes such a plan yet, so this one's JSON gets a key on its way out.
    let bin = scratch("later-engine");
    let script = format!(
        "#!/bin/sh\ntest \"$1 $2\" = 'show -json' || exec {0:?} \"$@\"\n\
         {0:?} \"$@\" | sed \"s/^{{/{{\\\"teleports\\\":[\\\"$(cat {1:?})\\\"],/\"\n",
        tools().bin.join("tofu"),
        bin.join("where"),
    );
    fs::write(bin.join("tofu"), script).unwrap();
    fs::set_permissions(bin.join("tofu"), fs::Permissions::from_mode(0o755)).unwrap();
    let stack = Local::new("later-engine", "OpenTofu");
    let plan = |place: &str| {
        fs::write(bin.join("where"), place).unwrap();
        let mut plan = stack.furrow(ECHO, &["plan", "-o", "json"]);
        let output =
            plan.env("PATH", format!("{}:{}", bin.display(), tools().env()[0].1.display())).run();
        assert_has(&output.stderr, "? teleports (unrecognized");
        assert!(!output.stdout.contains(place));
        output.json()["results"][0]["diff"].take()
    };
    let (first, second) = (plan("the-moon"), plan("the-sun"));
    assert_eq!(first["summary"]["unrecognized"], 1);
    assert_ne!(first["plan"], second["plan"]);
    assert_eq!(first["plan"], plan("the-moon")["plan"]);
}

const WARNED: &str = r#"
resource "random_string" "old" {
  length = 4
  number = true
}
check "health" {
  assert {
    condition     = var.v == "well"
    error_message = "The service is unwell."
  }
}
"#;

#[test]
fn failed_checks_and_deprecations_are_in_the_diff_the_status_and_the_report() {
    let (space, module) = (Space::new("warnings"), format!("{ECHO}{WARNED}"));
    let assert_warned = |text: &str| {
        assert_has(text, "The service is unwell.");
        assert_has(text, "Deprecated");
    };
    space.stack("s", inline(&module, json!({})));
    space.pending("s");
    assert_warned(&space.furrow(&["diff", "s"]).ok());
    space.approve("s");
    assert_warned(&space.ready("s")["status"]["warnings"].to_string());

    let stack = Local::new("warnings", "Terraform");
    stack.apply(&module);
    let report = stack.furrow(&module, &["plan", "-o", "markdown"]).run().ok();
    assert_has(&report, "| Unchanged, **with warnings** |");
    assert_warned(&report);
}

#[test]
fn a_failed_apply_says_which_changes_were_made_and_an_edited_diff_is_refused() {
    let space = Space::new("halfway");
    let module = r#"
resource "terraform_data" "first" { input = "open-to-all" }
resource "terraform_data" "second" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "false" }
}
resource "terraform_data" "third" { depends_on = [terraform_data.second] }
"#;
    space.stack("s", inline(module, json!({"retry": {"interval": "1h"}})));
    let id = space.pending("s");
    let name = format!("{}-diff", space.runs("s")[0]["metadata"]["name"].as_str().unwrap());
    let stored = space.get("configmap", &name)["data"]["diff.json"].as_str().unwrap().to_owned();
    // The second edit is only in the engine's text.
    for edited in [
        stored.replace("open-to-all", "only-for-us"),
        stored.replace("will be created", "is harmless"),
    ] {
        assert_ne!(edited, stored);
        space.patch("configmap", &name, json!({"data": {"diff.json": edited}}));
        assert_has(
            &space.furrow(&["diff", "s"]).refused(),
            &format!("is not the diff of plan {id}"),
        );
        space.client("furrow", &["approve", "s"]).feed("y\n").refused();
    }
    space.patch("configmap", &name, json!({"data": {"diff.json": stored}}));

    space.furrow(&["approve", "s", "--plan", &id]).ok();
    space.wait_for("s", "ApplyFailed");
    let diff = space.furrow(&["diff", "s", "--run", "1"]).ok();
    for (name, result) in
        [("first", ") [done]"), ("second", ") [unfinished]"), ("third", ") [not done]")]
    {
        assert_has(part(&diff, &format!("terraform_data.{name}")), result);
    }
}

#[test]
fn the_engines_text_is_masked_and_what_cannot_be_is_withheld_and_a_changed_secret_is_named() {
    let space = Space::new("engine-text");
    let module = r#"
variable "word" {}
variable "document" {}
resource "terraform_data" "file" { triggers_replace = "user=admin\npassword=${var.word}\nport=80\n" }
resource "terraform_data" "document" { triggers_replace = var.document }
output "lines" { value = var.document }
"#;
    let from =
        |key: &str| json!({"name": key, "valueFrom": {"secretKeyRef": {"name": "in", "key": key}}});
    let put = |word: &str| {
        space.put_secret("in", json!({"word": word, "document": format!("ab1\n{word}\ncd2\n")}))
    };
    put("first-secret");
    for (engine, name) in ENGINES {
        space.stack(
            name,
            inline(
                module,
                json!({"engine": {"name": engine}, "vars": [from("word"), from("document")]}),
            ),
        );
        space.approve(name);
        space.ready(name);
    }
    put("second-secret");
    for (_, name) in ENGINES {
        space.pending(name);
        let (own, theirs) =
            (space.furrow(&["diff", name]).ok(), space.furrow(&["diff", name, "--engine"]).ok());
        assert_has(&own, "# a secret in it changes");
        assert_has(&own, "- password=(sensitive)\n        + password=(sensitive)");
        assert_has(&theirs, "# terraform_data.file must be replaced");
        assert_has(&theirs, "password=(sensitive)");
        assert_has(&theirs, "~ triggers_replace = (withheld by Furrow");
        assert_has(&theirs, "~ lines = (withheld by Furrow");
        for secret in ["-secret", " ab1", " cd2"] {
            assert!(!own.contains(secret) && !theirs.contains(secret), "{own}{theirs}");
        }
    }
}
