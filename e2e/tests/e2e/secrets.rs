mod charts;
mod copies;
mod generated;
mod modules;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::backends::with_backend;
use crate::harness::{Cluster, ENGINES, Space, assert_has, calls, inline, message};

/// The variable is not declared sensitive, so the engines hide nothing themselves.
const MODULE: &str = r#"
variable "token" {}
variable "v" { default = "fine" }
resource "terraform_data" "uses" {
  input = { plain = var.token, encoded = base64encode("user:${var.token}"), url = urlencode(var.token) }
}
resource "terraform_data" "fails" {
  count = var.v == "apply" ? 1 : 0
  provisioner "local-exec" { command = "echo '${var.token}' $PASSWORD; false" }
}
output "number" { value = var.v == "plan" ? tonumber(var.token) : 0 }
output "dsn" { value = "db://${var.token}@host" }
"#;

/// All that a viewer who can't read Secrets gets to see, and every engine's arguments.
fn everything_shown(space: &Space, name: &str) -> String {
    let mut shown = space.kubectl(&["get", "stacks,runs,events,configmaps", "-o", "yaml"]).ok();
    for run in space.runs(name) {
        let number = run["spec"]["number"].to_string();
        shown += &space.furrow(&["diff", name, "--run", &number]).ok();
        shown += &space.furrow(&["logs", name, "--run", &number]).ok();
    }
    shown + &space.furrow(&["logs", name]).ok() + &Cluster::shared().log() + &calls("").concat()
}

#[test]
fn a_secret_is_in_no_status_event_log_or_diff_even_when_the_engine_quotes_it() {
    let space = Space::new("masking");
    let (first, second, password) =
        ("fir\"st <s3cr3t>&one", "sec\"ond <s3cr3t>&two", "s3cr3t-in-env");
    for (engine, name) in ENGINES {
        let from = |key| json!({"secretKeyRef": {"name": name, "key": key}});
        let vars =
            |v| json!([{"name": "token", "valueFrom": from("token")}, {"name": "v", "value": v}]);
        let assert_hidden = || {
            let shown = everything_shown(&space, name);
            let encoded = [first, second]
                .map(|token| STANDARD.encode(format!("user:{token}"))[8..24].to_owned());
            for form in encoded.iter().map(String::as_str).chain(["s3cr3t"]) {
                assert_eq!(shown.lines().find(|line| line.contains(form)), None);
            }
        };
        space.put_secret(name, json!({"token": first, "password": password}));
        space.stack(name, inline(MODULE, json!({
            "engine": {"name": engine}, "approval": "Auto", "vars": vars("fine"), "retry": {"limit": 0},
            "env": [{"name": "PASSWORD", "valueFrom": from("password")}],
            "outputs": {"secret": {"name": format!("{name}-out")}},
        })));
        assert_eq!(space.ready(name)["status"]["withheldOutputs"], json!(["dsn"]));
        assert_eq!(
            space.furrow(&["outputs", name, "dsn", "--show-sensitive"]).ok(),
            format!("db://{first}@host\n")
        );

        // The plan after a rotation has the previous value too.
        space.put_secret(name, json!({"token": second, "password": password}));
        space.ready_after(name, 2);
        assert_has(
            &space.furrow(&["diff", name, "--run", "2"]).ok(),
            r#"input.plain = "(sensitive)" -> "(sensitive)""#,
        );

        space.edit(name, json!({"vars": vars("plan")}));
        assert_has(
            message(&space.wait_for(name, "PlanFailed")),
            "cannot convert \"(sensitive)\" to number",
        );
        assert_hidden();

        space.edit(name, json!({"vars": vars("apply")}));
        assert_has(
            message(&space.wait_for(name, "ApplyFailed")),
            "Output: (sensitive) (sensitive)",
        );
        assert_hidden();
    }
}

#[test]
fn a_generated_secret_is_masked_where_it_is_copied_to_and_reaches_only_the_outputs_secret() {
    let space = Space::new("generated");
    let module = r#"
resource "random_password" "p" { length = 24 }
resource "terraform_data" "copy" { input = random_password.p.result }
output "password" {
  value     = random_password.p.result
  sensitive = true
}"#;
    space.stack(
        "s",
        inline(module, json!({"approval": "Auto", "outputs": {"secret": {"name": "out"}}})),
    );
    space.ready("s");
    let password = space.secret("out").remove("password").unwrap();
    // `output` has a copy of the password that the engine does not mark.
    space.edit("s", inline("locals {}", json!({})));
    space.ready_after("s", 2);
    let shown = everything_shown(&space, "s");
    assert_has(&shown, "- terraform_data.copy (delete, because");
    assert!(password.len() == 24 && !shown.contains(&password));
}

#[test]
fn a_provider_that_quotes_a_generated_secret_or_one_from_a_variable_file_is_masked_on_any_backend()
{
    let space = Space::new("quoted");
    let module = r#"
variable "from_file" { sensitive = true }
resource "random_password" "p" {
  length  = 24
  special = false
}
resource "local_file" "fails" {
  content  = ""
  filename = "/proc/${random_password.p.result}-${var.from_file}/file"
}
"#;
    for (name, module) in [
        ("held", module.to_owned()),
        ("own", format!("{module}{}", with_backend(&space, "theirs"))),
    ] {
        let mut spec = inline(
            &module,
            json!({"approval": "Auto", "varFiles": ["prod.tfvars"], "retry": {"limit": 0}}),
        );
        spec["source"]["inline"]["prod.tfvars"] = json!("from_file = \"hunter22\"");
        space.stack(name, spec);
        assert_has(message(&space.wait_for(name, "ApplyFailed")), "/proc/(sensitive)-(sensitive)");
        assert_has(
            &space.furrow(&["sync", name, "--wait"]).refused(),
            "/proc/(sensitive)-(sensitive)",
        );
    }
}

#[test]
fn a_hook_that_prints_a_new_secret_from_a_modules_own_backend_is_masked() {
    let space = Space::new("hook-secret");
    let module = "resource \"random_password\" \"p\" { length = 24 }\noutput \"p\" {\n value = random_password.p.result\n sensitive = true\n}\n";
    let hooks = json!({"afterApply": "echo \"[$(tofu output -raw p)]\""});
    space.stack(
        "s",
        inline(
            &(module.to_owned() + &with_backend(&space, "theirs")),
            json!({"approval": "Auto", "hooks": hooks}),
        ),
    );
    space.ready("s");
    assert_has(&space.furrow(&["logs", "s"]).ok(), "\n[(sensitive)]\n");
}
