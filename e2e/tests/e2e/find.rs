//! `furrow find`.

use serde_json::{Value, json};

use crate::harness::*;

const MODULE: &str = r#"
variable "v" { default = "first" }
variable "token" {}
module "inner" { source = "./inner" }
resource "terraform_data" "sought" { input = var.v }
resource "random_id" "derived" {
  byte_length = 4
  prefix      = var.token
}
resource "random_string" "hidden" { length = 24 }
output "hidden" {
  value     = random_string.hidden.result
  sensitive = true
}
resource "terraform_data" "keyed" { for_each = toset([var.token]) }
"#;

#[test]
fn a_resource_is_found_with_its_stack_and_its_runs_and_no_secret_is_shown_or_found() {
    let space = Space::new("found");
    space.put_secret("token", json!({"token": "s3cr3t-t0ken"}));
    let source = json!({"inline": {"main.tf": MODULE, "inner/main.tf": "resource \"random_pet\" \"all\" { for_each = toset([\"a\"]) }"}});
    let find = |text: &str| space.furrow(&["find", text, "-o", "json"]).json();
    for (backend, name) in space.both_backends("s").into_iter().zip(["held", "own"]) {
        space.stack(name, json!({"source": source, "backend": backend, "approval": "Auto", "varsFrom": [{"secretRef": {"name": "token"}}]}));
        space.ready_after(name, 1);
        space.set_v(name, "second");
        space.ready_after(name, 2);
        let (ids, runs) = (space.ids(name), space.runs(name));
        let pet = &find(&ids["module.inner.random_pet.all[\"a\"]"].to_uppercase())["resources"];
        assert_eq!(
            (&pet[0]["stack"], &pet[0]["address"], &pet[1]),
            (&json!(name), &json!("module.inner.random_pet.all[\"a\"]"), &Value::Null)
        );
        let sought = &find(&ids["terraform_data.sought"])["resources"][0];
        assert_eq!(sought["madeBy"]["run"], runs[0]["metadata"]["name"]);
        assert_eq!(sought["changedBy"]["plan"], runs[1]["spec"]["plan"]["id"]);
        assert_eq!(pet[0]["changedBy"], pet[0]["madeBy"]);

        let all = find(".").to_string();
        for secret in [&ids["random_string.hidden"], "s3cr3t-t0ken"] {
            assert!(!all.contains(secret), "{all}");
            assert_eq!(find(&secret[..10].replace('-', "."))["resources"], json!([]));
        }
    }
    assert_eq!(find("random_string")["resources"].as_array().unwrap().len(), 2);
    assert_has(&space.furrow(&["find", "all[\"a\"]"]).ok(), "module.inner.random_pet.all");
    for (text, version) in
        [("hashicorp/random@3.9", "3.9.0"), ("opentofu 1.11", "1.11.5"), ("./inner", "")]
    {
        let versions = &find(text)["versions"];
        assert_eq!(
            (&versions[1]["stack"], &versions[1]["version"]),
            (&json!("own"), &json!(version)),
            "{text}"
        );
    }
    assert_eq!(find("random@3.7")["versions"], json!([]));
    assert_eq!(
        space.furrow(&["find", "random_", "--limit", "2", "-o", "json"]).json()["truncated"],
        true
    );
}
