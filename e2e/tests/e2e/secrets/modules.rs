//! Secrets are followed through a module's code, and nothing else is hidden.

use std::fs;

use serde_json::{Value, json};

use super::everything_shown;
use crate::harness::{ENGINES, Local, Run, Space, assert_has, condition, inline};

pub fn from_secret(name: &str) -> Value {
    json!({"name": name, "valueFrom": {"secretKeyRef": {"name": "in", "key": name}}})
}

/// Runs a command with the variable `x` from a Secret, and returns all that it prints.
pub fn with_secret(stack: &Local, code: &str, args: &[&str], secret: &str) -> String {
    let output =
        stack.furrow(code, &[args, &["--secret", "in/x=X"]].concat()).env("X", secret).run();
    (output.stdout + &output.stderr).replace(stack.folder.to_str().unwrap(), "FOLDER")
}

#[track_caller]
pub fn assert_lacks(text: &str, secrets: &[&str]) {
    for secret in secrets {
        assert!(!text.to_lowercase().contains(&secret.to_lowercase()), "{secret:?} is in:\n{text}");
    }
}

#[test]
fn a_generated_password_that_a_resource_echoes_is_in_no_status_config_map_or_readers_diff() {
    let space = Space::new("echoed");
    let module = r#"
resource "random_password" "p" {
  length  = 24
  special = false
}
resource "terraform_data" "copy" { input = random_password.p.result }
resource "terraform_data" "script" {
  provisioner "local-exec" { command = "echo ${terraform_data.copy.output}" }
}
output "copy" { value = terraform_data.copy.output }
output "piece" { value = substr(upper(terraform_data.copy.output), 2, 12) }
output "released" { value = nonsensitive(substr(random_password.p.result, 0, 2)) }
output "length" { value = random_password.p.length }
"#;
    let reader = "variable \"v\" {}\nresource \"terraform_data\" \"r\" { input = lower(var.v) }";
    for (engine, name) in ENGINES {
        let outputs = json!({"secret": {"name": name}, "configMap": {"name": name}});
        space.stack(
            name,
            inline(
                module,
                json!({"engine": {"name": engine}, "approval": "Auto", "outputs": outputs}),
            ),
        );
        let (stack, password) = (space.ready(name), space.secret(name)["copy"].clone());
        let public = json!({"length": "24", "released": password[..2]});
        assert_eq!(stack["status"]["withheldOutputs"], json!(["copy", "piece"]));
        assert_eq!(space.get("configmap", name)["data"], public);
        assert_has(
            condition(&stack, "OutputsWithheld")["message"].as_str().unwrap(),
            "\"piece\" comes from random_password.p",
        );

        let (own, from) =
            (format!("{name}-reader"), json!({"stackOutput": {"name": name, "output": "piece"}}));
        space.stack(&own, inline(reader, json!({"vars": [{"name": "v", "valueFrom": from}]})));
        space.pending(&own);
        let shown = everything_shown(&space, name) + &everything_shown(&space, &own);
        assert_has(&shown, &format!("# from variable \"v\" (an output of the Stack {name:?})"));
        assert_lacks(&shown, &[&password[2..14]]);
    }
}

#[test]
fn what_is_decoded_from_a_secret_is_hidden_through_modules_and_its_neighbours_are_shown() {
    let root = r#"
variable "x" {}
variable "plain" {}
locals { settings = yamldecode(var.x) }
module "service" {
  source   = "./service"
  for_each = { closed = local.settings.password, open = var.plain }
  settings = { name = each.key, key = each.value }
}
resource "terraform_data" "decoded" {
  input = {
    token    = base64decode(local.settings.token)
    url      = "pg://admin:${local.settings.password}@${var.plain}/db"
    document = jsonencode({ user = var.plain, password = local.settings.password })
    rendered = templatefile("${path.module}/config.tftpl", { user = var.plain, key = local.settings.password })
    known    = nonsensitive(sensitive(local.settings.user))
    from_json = local.from_json
  }
}
resource "local_file" "file" {
  filename = "${path.module}/${var.plain}.txt"
  content  = upper(local.settings.password)
}
output "unmarked" { value = module.service["closed"].key }
output "beside" { value = module.service["open"].key }
output "filename" { value = local_file.file.filename }
output "digest" { value = local_file.file.content_sha256 }
"#;
    let service = r#"
variable "settings" { type = object({ name = string, key = string, port = optional(number, 80) }) }
resource "terraform_data" "this" { input = [var.settings.name, upper(var.settings.key), var.settings.port] }
output "key" { value = terraform_data.this.output[1] }
"#;
    let secret = "user: visible-user\npassword: Hunter2-pass\ntoken: dG9rZW4tdmFsdWU=\n";
    for (engine, program) in ENGINES {
        let mut stack = Local::new(&format!("decoded-{program}"), engine);
        stack.spec["vars"] = json!([from_secret("x"), {"name": "plain", "value": "harbour"}]);
        stack.spec["source"]["inline"] = json!({
            "service/main.tf": service,
            "config.tftpl": "user=${user}\nkey=${lower(key)}\nport=80\n",
            "more.tf.json": json!({"locals": {"from_json": "${strrev(local.settings.password)}"}}).to_string(),
        });
        let shown = with_secret(&stack, root, &["apply", "--yes"], secret);
        assert_lacks(&shown, &["hunter2", "2retnuh", "token-value"]);
        for public in [
            "input.token = \"(sensitive)\" # from variable \"x\" (Secret \"in\")",
            "\"pg://admin:(sensitive)@harbour/db\"",
            "user = \"harbour\"",
            "+ key=(sensitive)\n        + port=80",
            "input.known = \"visible-user\"",
            "[\"open\", \"HARBOUR\", 80]",
            "[\"closed\", \"(sensitive)\", 80]",
            "beside = \"HARBOUR\"",
            "\nfilename = \"./harbour.txt\"",
            "digest = (withheld)",
            "unmarked = (withheld)",
        ] {
            assert_has(&shown, public);
        }
    }
}

#[test]
fn a_secret_key_gets_an_alias_that_stays_and_the_plain_engine_sees_no_change() {
    let space = Space::new("secret-keys");
    let module = r#"
variable "x" {}
resource "terraform_data" "user" {
  for_each = merge({ for name in split(",", upper(var.x)) : name => 1 }, { named = 1 })
  input    = each.key
  provisioner "local-exec" { command = "echo made ${lower(each.key)}!" }
}
"#;
    let aliases = |text: &str| {
        let keys = text
            .split("terraform_data.user[\"")
            .skip(1)
            .map(|rest| rest.split('"').next().unwrap());
        std::collections::BTreeSet::from_iter(keys.map(String::from))
    };
    space.put_secret("in", json!({"x": "ann,bartholomew"}));
    for (engine, name) in ENGINES {
        let spec = json!({"engine": {"name": engine}, "approval": "Auto", "vars": [from_secret("x")], "inventory": true});
        space.stack(name, inline(module, spec));
        space.ready(name);
    }
    space.put_secret("in", json!({"x": "ann"}));
    for (_, name) in ENGINES {
        space.ready_after(name, 2);
        let [made, deleted] =
            ["1", "2"].map(|run| aliases(&space.furrow(&["diff", name, "--run", run]).ok()));
        assert!(
            made.len() == 3
                && made.contains("named")
                && deleted.len() == 1
                && made.is_superset(&deleted)
        );
        let texts =
            ["1", "2"].map(|run| space.furrow(&["diff", name, "--run", run, "--engine"]).ok());
        assert_lacks(
            &(everything_shown(&space, name) + &texts.concat()),
            &["\"ann", "ann!", "bartholomew"],
        );

        let folder = crate::harness::scratch(&format!("secret-keys-{name}"));
        fs::write(folder.join("main.tf"), module).unwrap();
        fs::write(folder.join("terraform.tfstate"), space.furrow(&["state", "pull", name]).ok())
            .unwrap();
        let mut plain = space.command(name);
        plain.current_dir(&folder).args(["plan", "-detailed-exitcode", "-var=x=ann"]).run().ok();
    }
}

#[test]
fn an_old_secret_stays_hidden_on_a_fresh_machine_and_after_its_reference_is_removed() {
    for (engine, program) in ENGINES {
        let space = Space::new(&format!("old-secret-{program}"));
        let code = |password: &str, size: &str| {
            let input = format!("{{ password = {password}, size = \"{size}\" }}");
            let own = format!(
                "variable \"x\" {{ default = null }}\nresource \"terraform_data\" \"db\" {{ input = {input} }}\n"
            );
            own + &crate::backends::with_backend(&space, "theirs")
        };
        let machine = |name: &str| {
            let mut stack = Local::new(&format!("old-secret-{program}-{name}"), engine);
            let config = space
                .command(program)
                .get_envs()
                .find(|(name, _)| *name == "KUBE_CONFIG_PATH")
                .unwrap()
                .1
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned();
            stack.spec["env"] = json!([{"name": "KUBE_CONFIG_PATH", "value": config}]);
            stack.spec["vars"] = json!([from_secret("x")]);
            stack
        };
        let mut first = machine("first");
        assert_has(
            &with_secret(
                &first,
                &code("upper(var.x)", "small"),
                &["apply", "--yes"],
                "old-password",
            ),
            "Applied",
        );

        let markdown = ["plan", "-o", "markdown"];
        let rotation = with_secret(
            &machine("second"),
            &code("upper(var.x)", "large"),
            &markdown,
            "new-password",
        );
        let removal =
            with_secret(&machine("third"), &code("\"none\"", "small"), &markdown, "new-password");
        assert_lacks(&(rotation.clone() + &removal), &["old-password", "new-password"]);
        for public in
            ["a secret in it changes; from variable \"x\"", "-> \"large\"", "Old values are hidden"]
        {
            assert_has(&rotation, public);
        }

        // The machine that applied has a record, so it hides just that, with no secret input left.
        first.spec["vars"] = json!([]);
        let diff = first.plan(&code("\"none\"", "large"));
        assert_lacks(&diff, &["old-password"]);
        assert_has(&diff, "input.password = \"(sensitive)\" -> \"none\" # was from variable \"x\"");
        assert_has(&diff, "input.size = \"small\" -> \"large\"");
    }
}

#[test]
fn settings_in_a_credentials_secret_hide_nothing_and_a_credential_that_comes_back_is_named() {
    let space = Space::new("settings");
    let module = r#"
resource "terraform_data" "queue" {
  input = { url = "https://sqs.eu-west-1.example.com/123456789012/orders", port = 5432, on = true, team = "payments" }
}
output "queue_url" { value = terraform_data.queue.output.url }
output "settings" { value = terraform_data.queue.output }
output "id" { value = terraform_data.queue.id }
"#;
    let spec = json!({"envFrom": [{"secretRef": {"name": "cloud"}}], "outputs": {"configMap": {"name": "out"}}});
    let credentials = json!({
        "AWS_REGION": "eu-west-1", "AWS_ACCOUNT_ID": "123456789012", "PORT": "5432", "TLS": "true",
        "TEAM": "payments", "TOKEN": "a-real-t0ken",
    });
    space.put_secret("cloud", credentials);
    space.stack("s", inline(module, spec));
    space.pending("s");
    assert_lacks(&space.furrow(&["diff", "s"]).ok(), &["(sensitive)"]);
    space.approve("s");
    let (stack, all) = (space.ready("s"), space.get("configmap", "out")["data"].clone());
    assert_eq!(
        (all.as_object().unwrap().len(), condition(&stack, "OutputsWithheld")),
        (3, &Value::Null)
    );

    // A provider returns what is also in the environment.
    space.patch("secret", "cloud", json!({"stringData": {"TOKEN": all["id"]}}));
    let stack = space.wait("s", |stack| stack["status"]["withheldOutputs"] == json!(["id"]));
    assert_has(
        condition(&stack, "OutputsWithheld")["message"].as_str().unwrap(),
        "The ConfigMap out lacks outputs that are secret: \"id\" comes from a secret",
    );
    space.announced("OutputsWithheld");
}

#[test]
fn a_secret_stays_hidden_in_a_key_from_a_file_in_a_variable_file_and_after_a_move() {
    let common = r#"
variable "from_file" {}
data "local_file" "settings" { filename = "settings.txt" }
resource "terraform_data" "keyed" { for_each = toset([strrev(data.local_file.settings.content)]) }
output "from_file" { value = upper(var.from_file) }
"#;
    let kept = |name: &str, input: &str| {
        format!(
            "{common}resource \"terraform_data\" \"{name}\" {{\n input = {input}\n lifecycle {{ ignore_changes = [input] }}\n}}\noutput \"kept\" {{ value = terraform_data.{name}.output }}\n"
        )
    };
    let mut stack = Local::new("roundabout", "OpenTofu");
    let file = |path: &str| json!({"path": path, "valueFrom": from_secret("x")["valueFrom"]});
    stack.spec["files"] = json!([file("settings.txt"), file("s.auto.tfvars")]);
    let (secret, moved) = (
        "from_file = \"hunter2-${\"x\"}\"",
        "moved {\n from = terraform_data.a\n to = terraform_data.b\n}",
    );
    let mut shown =
        with_secret(&stack, &kept("a", "title(var.from_file)"), &["apply", "--yes"], secret);
    shown += &with_secret(&stack, &(kept("b", "\"none\"") + moved), &["apply", "--yes"], secret);
    assert_has(&shown, "terraform_data.keyed[\"(sensitive ");
    assert_eq!(shown.matches("kept = (withheld)").count(), 2, "{shown}");
    assert_lacks(&shown, &["hunter2", "2retnuh"]);
}
