use std::io::Read;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::harness::{
    ECHO, ENGINES, Repository, Response, Space, Tls, WebServer, assert_has, condition, inline,
    message, until_eq,
};

const SEEN: &str = r#"
variable "values" {}
variable "a" {}
variable "b" {}
variable "c" {}
variable "d" {}
variable "e" {}
resource "terraform_data" "r" { input = var.a }
output "order" { value = [var.a, var.b, var.c, var.d, var.e] }
output "values" { value = var.values }
output "paths" { value = [path.cwd, abspath(path.module), terraform.workspace] }
output "files" { value = [file("certs/key"), file(pathexpand("~/.tool/key"))] }
"#;

#[test]
fn variables_files_and_paths_are_as_tofu_controller_gives_them_on_both_engines() {
    let space = Space::new("flux-order");
    let repository = Repository::new(
        "flux-order",
        &[
            ("live/app/main.tf", SEEN),
            ("live/app/common.auto.tfvars", "a = \"common\"\nb = \"common\"\n"),
            ("live/app/prod.auto.tfvars", "c = \"prod\"\nd = \"prod\"\n"),
            ("named.tfvars", "d = \"named\"\n"),
        ],
    );
    space.flux_source("source", &repository);
    space.put_config_map("map", json!({"other": "map", "c": "map", "a": "unlisted"}));
    space.put_secret("inputs", json!({"password": "say \"hi\"\nagain", "db": "{\"port\": 5432}", "db.type": "[]", "key": "file-content"}));
    for (engine, name) in ENGINES {
        let mapping = |location: &str, path: &str| json!({"secretRef": {"name": "inputs", "key": "key"}, "location": location, "path": path});
        let object = space.flux(name, json!({
            "suspend": true, "approvePlan": "auto", "path": "./live/app/", "workspace": "blue-1", "tfVarsFiles": ["./named.tfvars"],
            "vars": (["a", "b", "c", "d"].map(|name| json!({"name": name, "value": "vars"}))),
            "varsFrom": [{"kind": "ConfigMap", "name": "map", "varsKeys": ["other:b", "c"]}],
            "values": {"password": "${{ .in.password }}", "url": "db:${{ .in.db.port }}/${plain}", "count": 2},
            "readInputsFromSecrets": [{"name": "inputs", "as": "in"}],
            "fileMappings": [mapping("workspace", "certs/key"), mapping("home", ".tool/key")],
            "runnerPodTemplate": {"spec": {"env": [{"name": "ONE", "value": "env"}, {"name": "TF_VAR_e", "value": "$(ONE)-$$(ONE)"}]}},
            "writeOutputsToSecret": {"name": name},
        }));
        object.annotate(&format!("furrow.dev/engine={engine}"));
        object.edit(json!({"suspend": false}));
        object.ready();
        assert_eq!(space.get("stack", name)["status"]["engine"]["name"], engine);
        let output = |key: &str| serde_json::from_str::<Value>(&space.secret(name)[key]).unwrap();
        assert_eq!(output("order"), json!(["vars", "map", "prod", "named", "env-$(ONE)"]));
        assert_eq!(
            output("values"),
            json!({"password": "say \"hi\"\nagain", "url": "db:5432/${plain}", "count": 2})
        );
        let folder = format!("/tmp/flux-order-{name}/live/app");
        assert_eq!(output("paths"), json!([folder, folder, "blue-1"]));
        assert_eq!(output("files"), json!(["file-content", "file-content"]));
        assert!(!space.get("secret", &format!("tfstate-blue-1-{name}")).is_null());
        assert_eq!(
            space.get("stack", name)["status"]["withheldOutputs"],
            json!(["files", "values"])
        );
    }
}

#[test]
fn a_webhook_gates_the_plan_and_a_health_check_follows_the_apply_with_the_inventory() {
    let (space, repository) =
        (Space::new("flux-hooks"), Repository::new("flux-hooks", &[("main.tf", ECHO)]));
    let (accepts, is_up) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(false)));
    let flags = (accepts.clone(), is_up.clone());
    let server = WebServer::start(Tls::Off, move |request| match request.target.as_str() {
        "/policy" => Response::json(
            200,
            json!({"passed": flags.0.load(Ordering::SeqCst), "found": [{"why": "too costly"}]}),
        ),
        "/first" if flags.1.load(Ordering::SeqCst) => Response::new(200, ""),
        _ => Response::new(503, ""),
    });
    space.flux_source("source", &repository);
    let object = space.flux("app", json!({
        "approvePlan": "auto", "retryInterval": "1s", "enableInventory": true, "storeReadablePlan": "json",
        "writeOutputsToSecret": {"name": "out", "outputs": ["o:page"]},
        "webhooks": [{"stage": "post-planning", "url": format!("{}/policy", server.url), "testExpression": "${{ .passed }}", "errorMessageTemplate": "No: ${{ (index .found 0).why }}"}],
        "healthChecks": [
            {"name": "port", "type": "tcp", "address": server.host()},
            {"name": "page", "type": "http", "url": format!("{}/${{{{ .page }}}}", server.url)},
        ],
    }));
    assert_has(message(&object.wait_for("PostPlanningWebhookFailed")), "No: too costly");
    assert_eq!(space.runs("app").len(), 0);
    let sent = server.requests()[0].json();
    assert_eq!(
        [&sent["metadata"]["name"], &sent["status"]["tfplan"]["resource_changes"][0]["address"]],
        ["app", "terraform_data.echo"]
    );

    accepts.store(true, Ordering::SeqCst);
    let applied = object.ready();
    assert_eq!(condition(&applied, "HealthCheck")["reason"], "HealthChecksFailed");
    assert_has(message(&space.wait_for("app", "Unhealthy")), "\"page\" got 503");
    let entry = &applied["status"]["inventory"]["entries"][0];
    assert_eq!(
        (&entry["t"], &entry["n"], entry["id"].as_str().unwrap().len()),
        (&json!("terraform_data"), &json!("echo"), 36)
    );
    let packed = STANDARD
        .decode(space.get("secret", "tfplan-default-app.json")["data"]["tfplan"].as_str().unwrap())
        .unwrap();
    let mut plan = String::new();
    flate2::read::GzDecoder::new(&packed[..]).read_to_string(&mut plan).unwrap();
    assert_has(&plan, "\"resource_changes\"");
    is_up.store(true, Ordering::SeqCst);
    object.wait(|object| condition(object, "HealthCheck")["reason"] == "HealthChecksSucceed");
}

#[test]
fn plan_only_targets_destroy_and_the_broken_glass_do_what_they_say() {
    let module = "resource \"terraform_data\" \"a\" {}\nresource \"terraform_data\" \"b\" {}";
    let (space, repository) =
        (Space::new("flux-modes"), Repository::new("flux-modes", &[("main.tf", module)]));
    space.flux_source("source", &repository);
    let object = space.flux(
        "app",
        json!({"approvePlan": "auto", "planOnly": true, "targets": ["terraform_data.a"]}),
    );
    let planned = object.wait_for("TerraformPlannedWithChanges");
    assert_eq!(message(&planned), "Plan generated: This object is in the plan only mode.");
    assert_eq!(space.phases("app"), ["Reported"]);
    object.edit(json!({"force": true}));
    object.ready();

    object.edit(json!({"force": false, "planOnly": false, "breakTheGlass": true}));
    object.wait(|object| message(object) == "Breaking the glass ...");
    assert_eq!(
        space.furrow(&["shell", "app", "--", "tofu", "state", "list"]).ok(),
        "terraform_data.a\n"
    );

    object.edit(json!({"breakTheGlass": false, "approvePlan": "", "destroy": true}));
    let id = object.pending_but("");
    assert_eq!(object.get()["status"]["plan"]["isDestroyPlan"], true);
    object.edit(json!({"approvePlan": id}));
    assert_has(
        message(&object.wait_for("TerraformPlannedNoChanges")),
        "No objects need to be destroyed: main@sha1:",
    );
    assert_eq!(space.furrow(&["state", "pull", "app"]).json()["resources"], json!([]));
}

#[test]
fn what_cant_be_done_is_refused_by_name_and_a_stack_of_the_same_name_is_left_alone() {
    let files = [("main.tf", ECHO), ("templated/main.tf.tpl", ""), ("templated/other.tf", "")];
    let (space, repository) = (Space::new("flux-refused"), Repository::new("flux-refused", &files));
    space.flux_source("source", &repository);
    space.stack("taken", inline(ECHO, json!({})));
    let object = space.flux("taken", json!({"approvePlan": "auto"}));
    let refused = object.wait_for("InvalidSpec");
    assert_has(message(&refused), "The Stack taken exists");
    assert_eq!(
        (
            &condition(&refused, "Stalled")["status"],
            space.get("stack", "taken")["metadata"]["generation"].as_i64()
        ),
        (&json!("True"), Some(1))
    );
    space.kubectl(&["delete", "stack", "taken", "--timeout=170s"]).ok();
    object.ready();

    object.edit(json!({"values": {"a": "${{ range .x }}"}, "readInputsFromSecrets": [{"name": "x", "as": "x"}]}));
    assert_has(message(&object.wait_for("InvalidSpec")), "spec.values has ${{ range .x }}");
    space.wait_for("taken", "Suspended");
    object.edit(json!({"values": null, "path": "templated", "remediation": {"retries": 0}}));
    let failed = object.wait_for("TemplateGenerationFailed");
    assert_has(message(&failed), "main.tf.tpl is not supported");
    assert_eq!(condition(&failed, "Stalled")["reason"], "RetryLimitReached");

    // A Stack that is deleted by itself keeps its resources, and comes back.
    object.edit(json!({"path": "", "destroyResourcesOnDeletion": true}));
    object.ready();
    let uid = space.get("stack", "taken")["metadata"]["uid"].clone();
    space.kubectl(&["delete", "stack", "taken", "--timeout=170s"]).ok();
    until_eq(
        || space.get("stack", "taken")["metadata"]["uid"].as_str().is_some_and(|new| uid != new),
        true,
    );
    assert_eq!(space.ready_after("taken", 0)["status"]["outputs"]["o"], "first");
}
