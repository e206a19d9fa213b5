//! Repositories of Terragrunt's, with the real program.

mod chains;
mod features;
mod takeover;

use serde_json::{Value, json};

use crate::harness::*;

/// A module whose output is its input with a mark, and that notes its creation and its end in `log`.
const LINK: &str = r#"
variable "v" {}
variable "name" {}
variable "log" { default = "/dev/null" }
resource "terraform_data" "life" {
  input = { name = var.name, log = var.log }
  provisioner "local-exec" { command = "echo make ${var.name} >>${var.log}" }
  provisioner "local-exec" {
    when    = destroy
    command = "echo destroy ${self.input.name} >>${self.input.log}"
  }
}
resource "terraform_data" "value" { input = "${var.v}>${var.name}" }
output "o" { value = terraform_data.value.output }
"#;

const ROOT: &str = r#"
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_repo_root()}/states/${path_relative_to_include()}.tfstate" }
}
inputs = { name = basename(get_terragrunt_dir()) }
"#;

/// A unit of the module `link`, with more in its `terraform` block and after it.
fn unit_with(terraform: &str, rest: &str) -> String {
    format!(
        "include \"root\" {{ path = find_in_parent_folders(\"root.hcl\") }}\nterraform {{\n source = \"../../modules//link\"\n{terraform}\n}}\n{rest}\n"
    )
}

fn unit(rest: &str) -> String {
    unit_with("", rest)
}

/// A unit whose input is the output of `other`, or else a mock.
fn after(other: &str) -> String {
    unit(&format!(
        "dependency \"up\" {{\n config_path = \"../{other}\"\n mock_outputs = {{ o = \"mock\" }}\n}}\ninputs = {{ v = dependency.up.outputs.o }}"
    ))
}

fn repository(name: &str, files: &[(&str, &str)]) -> Repository {
    Repository::new(name, &[&[("root.hcl", ROOT), ("modules/link/main.tf", LINK)], files].concat())
}

/// The StackSet `live`, for all that is under that folder.
fn live_set(repository: &Repository, rest: Value) -> Value {
    let spec =
        json!({"folders": {"pattern": "live/**"}, "template": {"spec": repository.spec(rest)}});
    json!({"apiVersion": "furrow.dev/v1", "kind": "StackSet", "metadata": {"name": "live"}, "spec": spec})
}

#[track_caller]
fn await_output(space: &Space, name: &str, value: &str) -> Value {
    space.wait(name, |stack| {
        stack["status"]["outputs"]["o"] == value && condition(stack, "Ready")["status"] == "True"
    })
}
