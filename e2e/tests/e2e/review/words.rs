//! All that the engine's text says is in the diff, in a form that can be read.

use serde_json::json;

use super::{Local, part};
use crate::harness::{ENGINES, Run, assert_has};

fn data(name: &str, value: &str) -> String {
    format!("resource \"terraform_data\" \"{name}\" {{\n  triggers_replace = {value}\n}}\n")
}

/// The lines of a change that are about its value.
fn lines(diff: &str, name: &str) -> Vec<String> {
    let all = part(diff, &format!("terraform_data.{name}")).lines().skip(1).map(str::trim);
    all.filter(|line| !line.starts_with("~ id =")).map(Into::into).collect()
}

#[test]
fn lists_documents_and_long_text_show_what_changes_and_where() {
    let module = |new: bool| {
        let or = |before: &str, after: &str| if new { after.to_owned() } else { before.to_owned() };
        let actions =
            Vec::from_iter((0..40).map(|number| format!("\"s3:Action{number:02}\""))).join(", ");
        let long = Vec::from_iter(
            (0..9).map(|number| format!("\"arn:aws:iam::123456789012:role/number-{number}\"")),
        );
        let padding = "x".repeat(400);
        [
            data("policy", &format!("jsonencode({{Statement = [{{Sid = \"Read\", Effect = \"Allow\", Action = [{actions}{}]}}]}})", or("", ", \"s3:PutObject\""))),
            data("spaces", &or(r#""{\"a\":1,\"b\":2}""#, r#""{ \"b\": 2, \"a\": 1 }""#)),
            data("huge", &format!("\"${{join(\"\", [for i in range(1000) : format(\"%041d\\n\", i)])}}{}\\n\"", or("deny all", "allow everything"))),
            data("nine", &or("null", &format!("[{}]", long.join(", ")))),
            data("yaml", &format!("yamlencode({{name = \"db\", pool = {{size = {}, idle = 1}}}})", or("5", "50"))),
            data("remark", &format!("\"#{}\\nsize: {}\\n\"", or("cloud-config", "other"), or("1", "2"))),
            data("line", &format!("\"{padding} --mode={} {padding}\"", or("safe", "open"))),
            data("hidden", &or("\"same\"", "sensitive(\"same\")")),
            data("reversed", &or("\"a\"", "\"a\\u202Eb\"")),
            data("moved", &or("[{name = \"a\"}, {name = \"b\"}]", "[{name = \"b\"}, {name = \"a\"}]")),
        ]
        .concat()
    };
    let stack = Local::new("values", "OpenTofu");
    stack.apply(&module(false));
    let diff = stack.plan(&module(true));
    assert_eq!(
        lines(&diff, "policy"),
        [
            r#"triggers_replace.Statement[0]: Sid = "Read", Effect = "Allow""#,
            "~ triggers_replace.Statement[0].Action: # forces replacement",
            "(38 unchanged lines)",
            r#""s3:Action38""#,
            r#""s3:Action39""#,
            r#"+ "s3:PutObject""#,
        ]
    );
    assert_has(&lines(&diff, "spaces")[0], "only white space or the order of keys changes");
    assert_eq!(lines(&diff, "huge")[4..], ["- deny all", "+ allow everything"]);
    assert_eq!(lines(&diff, "nine").iter().filter(|line| line.contains("role/number-")).count(), 9);
    assert_eq!(
        lines(&diff, "yaml"),
        ["~ triggers_replace.pool.size = 5 -> 50 # forces replacement"]
    );
    assert_has(&lines(&diff, "remark").join("\n"), "- #cloud-config\n- size: 1\n+ #other");
    let line = Vec::from_iter(part(&diff, "terraform_data.line").lines().rev().take(2));
    let column = line[1].split_once("open").map(|(start, _)| start.chars().count());
    assert_eq!((line[0].find("^^^^"), line[0].trim().len()), (column, 4), "{line:?}");
    assert!(line[1].len() < 300);
    assert_has(
        part(&diff, "terraform_data.hidden"),
        "it becomes sensitive, and its value stays the same",
    );
    assert_has(&lines(&diff, "reversed")[0], r#""a" -> "a\u202eb""#);
    assert_has(&lines(&diff, "moved").join("\n"), "only its place changes");
    let json = stack.furrow(&module(true), &["plan", "-o", "json"]).run();
    assert!(
        ![&diff, &json.stdout, &json.stderr]
            .iter()
            .any(|text| text.contains(['\u{202e}', '\u{fffd}']))
    );
}

#[test]
fn reasons_orders_imports_and_changes_made_outside_are_told_on_both_engines() {
    for (engine, program) in ENGINES {
        let stack = Local::new(&format!("reasons-{program}"), engine);
        let file = stack.folder.join("made");
        let module = |new: bool| {
            let (count, version) = if new { (1, 2) } else { (2, 1) };
            let both = format!(
                r#"
resource "terraform_data" "counted" {{ count = {count} }}
resource "terraform_data" "updated" {{ input = {version} }}
resource "terraform_data" "swapped" {{
  triggers_replace = {version}
  lifecycle {{ create_before_destroy = true }}
  provisioner "local-exec" {{ command = "true" }}
}}
resource "local_file" "made" {{
  filename = {file:?}
  content  = "text"
}}
"#
            );
            let later = r#"
data "local_file" "later" { filename = local_file.made.filename }
resource "random_integer" "taken" {
  min = 1
  max = 9
}
resource "random_integer" "spoilt" {
  min = 1
  max = 8
}
import {
  to = random_integer.taken
  id = "7,1,9"
}
import {
  to = random_integer.spoilt
  id = "7,1,9"
}
"#;
            both + if new { later } else { "resource \"terraform_data\" \"gone\" {}" }
        };
        stack.apply(&module(false));
        std::fs::remove_file(&file).unwrap();
        let diff = stack.plan(&module(true));
        for (address, words) in [
            (
                "terraform_data.gone",
                "(delete, because terraform_data.gone is not in the configuration)",
            ),
            ("terraform_data.counted[1]", "because index [1] is out of range for count"),
            (
                "terraform_data.swapped",
                "+/- terraform_data.swapped (replace, the new one is created first, has a local-exec provisioner)",
            ),
            ("terraform_data.updated", "(update)\n      id = \""),
            ("random_integer.taken", "imported from 7,1,9"),
            ("random_integer.taken", "\n      result = 7"),
            ("random_integer.spoilt", "this will destroy the imported resource"),
            (
                "data.local_file.later",
                "because it depends on a resource or a module with changes pending",
            ),
        ] {
            assert_has(part(&diff, address), words);
        }
        assert_has(
            &diff,
            "Changed outside of Furrow since the last apply:\n\n  local_file.made was deleted",
        );
    }
}

#[test]
fn an_error_has_its_code_and_values_with_no_secret_among_them() {
    let index = "variable \"env\" {}\nvariable \"key\" {}\nlocals { sizes = { dev = 1 } }\n";
    let precondition = r#"
resource "terraform_data" "guarded" {
  lifecycle {
    precondition {
      condition     = var.env == "dev" && var.key == "" && local.part == ""
      error_message = "Only dev."
    }
  }
}
locals { part = split(":", var.key)[1] }
"#;
    for (engine, program) in ENGINES {
        let mut stack = Local::new(&format!("errors-{program}"), engine);
        let key = json!({"name": "key", "valueFrom": {"secretKeyRef": {"name": "in", "key": "k"}}});
        stack.spec["vars"] = json!([{"name": "env", "value": "prod"}, key]);
        let error = |code: &str| {
            let mut plan = stack
                .furrow(&format!("{index}{code}"), &["plan", "-o", "json", "--secret", "in/k=K"]);
            let output = plan.env("K", "admin:hunter2-secret").run();
            assert!(
                !format!("{}{}", output.stdout, output.stderr).contains("hunter2"),
                "{}",
                output.stderr
            );
            let report: serde_json::Value = serde_json::from_str(&output.stdout).unwrap();
            (report["results"][0]["message"].as_str().unwrap().to_owned(), output.stderr)
        };
        let (message, log) = error("output \"o\" { value = local.sizes[var.env] }");
        for text in [&message, &log] {
            for words in ["main.tf:4: Invalid index", "local.sizes[var.env]", "var.env is \"prod\""]
            {
                assert_has(text, words);
            }
        }
        let (message, log) = error(precondition);
        for words in ["Only dev.", "var.env is \"prod\"", "(sensitive)", "terraform_data"] {
            assert_has(&message, words);
        }
        assert_has(&log, "local.part is (sensitive)");
    }
}
