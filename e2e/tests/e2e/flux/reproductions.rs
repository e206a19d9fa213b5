//! What is known to go wrong with tofu-controller. A restart and a lost runner are in `pods`.

use serde_json::{Value, json};

use crate::harness::{Repository, Space, assert_has, condition, message};

const PET: &str = r#"
variable "k" { default = "a" }
resource "random_pet" "p" { keepers = { k = var.k } }
output "pet" { value = random_pet.p.id }
"#;
const MAP: &str = r#"
variable "name" { type = string }
variable "namespace" { type = string }
resource "kubernetes_config_map_v1" "m" {
  metadata {
    name      = var.name
    namespace = var.namespace
  }
  data = { a = "right" }
}
"#;

fn with(name: &str, files: &[(&str, &str)]) -> (Space, Repository) {
    let (space, repository) = (Space::new(name), Repository::new(name, files));
    space.flux_source("source", &repository);
    (space, repository)
}

fn pet(space: &Space) -> String {
    space.secret("out")["pet"].clone()
}

#[test]
fn an_approval_that_is_left_in_the_spec_approves_nothing_new_and_a_label_loses_no_state() {
    let (space, _repository) = with("flux-stale", &[("main.tf", PET)]);
    let object = space.flux(
        "pet",
        json!({"writeOutputsToSecret": {"name": "out"}, "storeReadablePlan": "human"}),
    );
    let id = object.pending_but("");
    assert_eq!(
        message(&object.get()),
        format!("Plan generated: set approvePlan: \"{id}\" to approve this plan.")
    );
    assert!(id.starts_with("plan-main-"), "{id}");
    let readable = space.get("configmap", "tfplan-default-pet");
    assert_has(readable["data"]["tfplan"].as_str().unwrap(), "+ random_pet.p (create)");
    assert_eq!(readable["metadata"]["annotations"]["savedPlan"], id);
    object.edit(json!({"approvePlan": id}));
    assert_eq!(object.ready()["status"]["plan"]["lastApplied"], id);
    let (first, state) = (pet(&space), space.get("secret", "tfstate-default-pet")["data"].clone());

    object.patch(json!({"metadata": {"labels": {"team": "a"}, "annotations": {"reconcile.fluxcd.io/requestedAt": "1"}}}));
    object.wait(|object| {
        object["status"]["lastHandledReconcileAt"] == "1"
            && condition(object, "Ready")["reason"] == "NoDrift"
    });
    assert_eq!(space.get("secret", "tfstate-default-pet")["data"], state);

    object.edit(json!({"vars": [{"name": "k", "value": "b"}]}));
    object.pending_but(&id);
    assert_eq!(
        (pet(&space), space.phases("pet")),
        (first, vec!["Applied".into(), "Waiting".into()])
    );
}

#[test]
fn the_commit_that_approves_a_plan_leaves_its_id_alone() {
    let manifest = |id: &str| {
        format!(
            "apiVersion: infra.contrib.fluxcd.io/v1alpha2\nkind: Terraform\nspec:\n  approvePlan: {id:?}\n"
        )
    };
    let (space, repository) =
        with("flux-loop", &[("main.tf", PET), ("object.yaml", &manifest(""))]);
    let object = space.flux("pet", json!({}));
    let id = object.pending_but("");
    let revision = repository.commit(&[("object.yaml", &manifest(&id))]);
    object.wait(|object| object["status"]["lastAttemptedRevision"] == revision);
    object.edit(json!({"approvePlan": id}));
    object.ready();
    assert_eq!(space.phases("pet"), ["Applied"]);
}

#[test]
fn drift_gives_a_plan_to_approve_and_a_deletion_needs_neither_its_inputs_nor_an_approval() {
    let (space, _repository) = with("flux-drift", &[("main.tf", MAP)]);
    space.put_config_map("inputs", json!({"name": "made", "namespace": space.name}));
    let object = space.flux("map", json!({"interval": "2s", "destroyResourcesOnDeletion": true, "varsFrom": [{"kind": "ConfigMap", "name": "inputs"}]}));
    let id = object.pending_but("");
    object.edit(json!({"approvePlan": id}));
    object.ready();
    space.patch("configmap", "made", json!({"data": {"a": "wrong"}}));
    let id = object.pending_but(&id);
    assert_eq!(object.get()["status"]["plan"]["isDriftDetectionPlan"], true);
    object.edit(json!({"approvePlan": id, "interval": "1h"}));
    assert!(object.ready()["status"]["lastAppliedByDriftDetectionAt"].is_string());
    assert_eq!(space.get("configmap", "made")["data"]["a"], "right");

    space.kubectl(&["delete", "configmap/inputs", "gitrepository/source"]).ok();
    object.delete();
    object.gone();
    assert_eq!(
        [space.get("configmap", "made"), space.get("stack", "map")],
        [Value::Null, Value::Null]
    );
}

#[test]
fn a_list_passes_through_a_secret_in_the_order_of_depends_on_and_deletes_go_the_other_way() {
    let first = "resource \"random_pet\" \"p\" { count = 2 }\noutput \"ids\" { value = random_pet.p[*].id }";
    let second = "variable \"ids\" { type = list(string) }\noutput \"last\" { value = var.ids[1] }";
    let (space, _repository) = with("flux-list", &[("a/main.tf", first), ("b/main.tf", second)]);
    let b = space.flux("b", json!({
        "approvePlan": "auto", "path": "./b", "dependsOn": [{"name": "a"}],
        "varsFrom": [{"kind": "Secret", "name": "a"}], "writeOutputsToSecret": {"name": "b", "outputs": ["last:pet.last"]},
    }));
    assert_has(message(&b.wait_for("DependencyNotReady")), "dependency 'flux-list/a' is not ready");
    let a = space.flux("a", json!({"approvePlan": "auto", "path": "a", "destroyResourcesOnDeletion": true, "writeOutputsToSecret": {"name": "a"}}));
    b.ready();
    let written = space.secret("a");
    assert_eq!(written["ids__type"], r#"["tuple",["string","string"]]"#);
    let ids: Vec<String> = serde_json::from_str(&written["ids"]).unwrap();
    assert_eq!(space.secret("b"), [("pet.last".into(), ids[1].clone())].into());

    a.delete();
    a.wait_for("DeletionBlockedByDependantsReason");
    b.delete();
    a.gone();
}

#[test]
fn a_value_of_the_wrong_type_is_named_and_no_secret_beside_it_is_shown() {
    let module = "variable \"token\" { type = string }\nvariable \"zones\" { type = list(string) }";
    let (space, _repository) = with("flux-leak", &[("main.tf", module)]);
    space.put_secret("inputs", json!({"token": "marker-5f2a9c", "zones": "not-a-list"}));
    let object = space.flux(
        "leak",
        json!({"approvePlan": "auto", "varsFrom": [{"kind": "Secret", "name": "inputs"}]}),
    );
    let failed = object.wait_for("TFExecPlanFailed");
    assert_has(message(&failed), "var.zones");
    space.announced("var.zones");
    let shown = space.kubectl(&["get", "stacks,events,configmaps", "-o", "json"]).ok()
        + &failed.to_string();
    assert!(!shown.contains("marker-5f2a9c"), "{shown}");
}

#[test]
fn a_secret_that_is_not_its_own_is_neither_overwritten_nor_deleted() {
    let (space, _repository) = with("flux-foreign", &[("main.tf", PET)]);
    space.put_secret("out", json!({"keep": "me"}));
    let object = space.flux("pet", json!({"approvePlan": "auto", "destroyResourcesOnDeletion": true, "writeOutputsToSecret": {"name": "out"}}));
    assert_has(message(&object.wait_for("OutputsWritingFailed")), "did not make it");
    object.delete();
    object.gone();
    assert_eq!(space.secret("out"), [("keep".into(), "me".into())].into());
    // With an owner, the garbage collector would take it a moment later.
    assert_eq!(space.get("secret", "out")["metadata"]["ownerReferences"], Value::Null);
}
