//! The `Terraform` of GalleyBytes' operator. Its pods and its volume are in `pods`.

use serde_json::{Value, json};

use crate::harness::{
    Cluster, ECHO, Repository, Space, SshServer, assert_has, condition, key_pair, message, scratch,
    until_eq,
};

pub fn module(code: &str, mut rest: Value) -> Value {
    rest["terraformModule"] = json!({"inline": code});
    rest
}

#[test]
#[ignore = "long"]
fn a_module_over_ssh_with_fluxs_key_gives_its_outputs_and_each_sync_annotation_a_new_commit() {
    let cluster =
        Cluster::own("galley-first", &["--compat", "galleybytes", "--allow-cross-namespace-refs"]);
    let (space, flux) =
        (Space::within(&cluster, "terraform-operator"), Space::within(&cluster, "flux-system"));
    let code = |word: &str| {
        format!(
            r#"
resource "terraform_data" "a" {{
  provisioner "local-exec" {{ command = "test $CLOUD_TOKEN = t0ken-a1" }}
}}
output "v" {{ value = "{word}" }}
"#
        )
    };
    let repository = Repository::new("galley-first", &[("terraform/infra/main.tf", &code("1"))]);
    let (private, public) = key_pair("galley-first", "");
    let server = SshServer::start("galley-first", &[(&public, &repository)]);
    flux.put_secret(
        "flux-system",
        json!({"identity": private, "identity.pub": public, "known_hosts": server.known_hosts()}),
    );
    space.put_secret("cloud", json!({"CLOUD_TOKEN": "t0ken-a1"}));
    let key = json!({"name": "flux-system", "namespace": "flux-system", "key": "identity"});
    let object = space.galley("infra", json!({
        "terraformModule": {"source": format!("git::{}//terraform/infra?ref=main", server.url(&repository))},
        "scmAuthMethods": [{"host": "127.0.0.1", "git": {"ssh": {"sshKeySecretRef": key}}}],
        "storageClassName": "local-path", "keepLatestPodsOnly": true, "writeOutputsToStatus": true,
        "env": [{"name": "CLOUD_TOKEN", "valueFrom": {"secretKeyRef": {"name": "cloud", "key": "CLOUD_TOKEN"}}}],
    }));
    let done = object.ready();
    assert_eq!(
        [&done["status"]["phase"], &done["status"]["stage"]["state"]],
        ["completed", "complete"]
    );
    assert_eq!(
        space.kubectl(&["get", "terraform", "infra", "-o", "jsonpath={.status.outputs}"]).ok(),
        r#"{"v":"1"}"#
    );
    let spec = space.get("stack", "infra")["spec"].take();
    assert_eq!(
        [&spec["driftInterval"], &spec["drift"], &spec["approval"]],
        ["5m", "Repair", "Auto"]
    );

    for word in ["2", "3"] {
        let (revision, asked) = (
            repository.commit(&[("terraform/infra/main.tf", &code(word))]),
            space.get("stack", "infra")["status"]["lastHandledSync"].take(),
        );
        object.annotate("tf.galleybytes.com/sync=true");
        let synced = object.wait(|object| {
            object["status"]["outputs"]["v"] == word && object["status"]["phase"] == "completed"
        });
        assert_eq!(synced["status"]["revision"], revision);
        assert_ne!(space.get("stack", "infra")["status"]["lastHandledSync"], asked);
        assert_eq!(synced["metadata"]["annotations"]["tf.galleybytes.com/sync"], Value::Null);
    }
}

#[test]
fn a_new_commit_is_applied_with_the_object_left_alone() {
    let space = Space::new("galley-commit");
    let repository =
        Repository::new("galley-commit", &[("main.tf", "output \"v\" { value = \"1\" }")]);
    let source = format!("git::{}?ref=main", repository.folder.display());
    let object = space.galley(
        "app",
        json!({"terraformModule": {"source": source}, "writeOutputsToStatus": true}),
    );
    object.ready();
    // Stacks on one repository share the shortest time between polls.
    space.stack("hurry", repository.spec(json!({"approval": "Never"})));
    let revision = repository.commit(&[("main.tf", "output \"v\" { value = \"2\" }")]);
    assert_eq!(
        object.wait(|object| object["status"]["outputs"]["v"] == "2")["status"]["revision"],
        revision
    );
}

#[test]
fn one_whose_init_never_worked_can_be_deleted_and_one_that_has_applied_stays_and_says_why() {
    let space = Space::new("galley-broken");
    let never = space.galley(
        "never",
        module(ECHO, json!({"backend": "terraform {\n backend \"nonesuch\" {}\n}"})),
    );
    let failed = never.wait_for("InitFailed");
    assert_has(message(&failed), "nonesuch");
    assert_eq!(
        [&failed["status"]["stage"]["podType"], &failed["status"]["stage"]["state"]],
        ["init", "failed"]
    );
    never.delete();
    never.gone();

    let stuck = "resource \"terraform_data\" \"a\" {\n lifecycle { prevent_destroy = true }\n}";
    let applied = space.galley("applied", module(stuck, json!({})));
    applied.ready();
    applied.delete();
    let held = applied.wait_for("PlanFailed");
    assert_has(message(&held), "set ignoreDelete to true");
    assert_eq!(
        [&held["status"]["phase"], &held["status"]["stage"]["podType"]],
        ["deleting", "plan-delete"]
    );
    applied.edit(json!({"ignoreDelete": true}));
    applied.gone();
}

#[test]
fn long_names_that_differ_only_at_their_end_stay_apart() {
    let space = Space::new("galley-long");
    let objects = ["a", "b"].map(|end| {
        let code =
            format!("resource \"terraform_data\" \"a\" {{}}\noutput \"v\" {{ value = \"{end}\" }}");
        (
            end,
            space.galley(
                &format!("{}{end}", "n".repeat(69)),
                module(&code, json!({"outputsSecret": end})),
            ),
        )
    });
    for (end, object) in &objects {
        object.ready();
        assert_eq!(space.secret(end)["v"], *end);
    }
    assert_eq!(space.list("secrets", "tfstate").len(), 2);
}

#[test]
fn outputs_are_plain_values_and_a_sensitive_one_stays_out_of_the_status() {
    let space = Space::new("galley-outputs");
    let code = r#"
output "text" { value = "hello" }
output "count" { value = 3 }
output "list" { value = ["a", "b"] }
output "extra" { value = "x" }
output "key" {
  value     = "s3cret-key"
  sensitive = true
}"#;
    let include = ["text", "count", "list", "key", "extra", "absent"];
    let spec = json!({"outputsSecret": "out", "writeOutputsToStatus": true, "outputsToInclude": include, "outputsToOmit": ["extra"]});
    let status = space.galley("app", module(code, spec)).ready()["status"].take();
    assert_eq!(
        json!(space.secret("out")),
        json!({"text": "hello", "count": "3", "list": r#"["a","b"]"#, "key": "s3cret-key"})
    );
    assert_eq!(
        status["outputs"],
        json!({"text": "hello", "count": "3", "list": "[\n  \"a\",\n  \"b\"\n]"})
    );
}

#[test]
fn a_config_map_downloads_and_hooks_make_up_the_run_and_its_delete_waits_for_approval_if_asked() {
    let (space, notes) = (Space::new("galley-hooks"), scratch("galley-hooks").join("notes"));
    let extras = Repository::new(
        "galley-hooks",
        &[("lib/text/a.txt", "from lib"), ("vars/one.tfvars", "v = \"downloaded\"")],
    );
    extras.git(&["tag", "v1"]).ok();
    let address = |path: &str| format!("file://{}//{path}?ref=v1", extras.folder.display());
    space.put_config_map("module", json!({"main": format!("{ECHO}output \"f\" {{ value = file(\"text/a.txt\") }}"), "unused": "}"}));
    let script = format!(
        "#!/bin/sh\r\ntest -s tfplan && plan=plan\r\necho $TFO_TASK $TFO_RESOURCE $WORD $plan >>{}\r\n",
        notes.display()
    );
    space.put_config_map("scripts", json!({"note": script}));
    let backend = "terraform {\n backend \"kubernetes\" {\n secret_suffix = \"own-name\"\n in_cluster_config = true\n }\n}";
    let object = space.galley("app", json!({
        "terraformVersion": "1.0.0", "backend": backend, "requireApproval": true, "writeOutputsToStatus": true,
        "terraformModule": {"configMapSelector": {"name": "module", "key": "main"}},
        "setup": {"resourceDownloads": [{"address": address("lib/text/")}, {"address": address("vars/one.tfvars"), "useAsVar": true}]},
        "taskOptions": [
            {"for": ["*"], "env": [{"name": "WORD", "value": "all"}]},
            {"for": ["preapply", "postapply-delete"], "script": {"configMapSelector": {"name": "scripts", "key": "note"}}},
            {"for": ["preinit"], "script": {"inline": "test -f \"$TFO_GENERATION_PATH/main/main.tf\""}},
        ],
    }));
    object.wait_for("AwaitingApproval");
    space.approve("app");
    assert_eq!(object.ready()["status"]["outputs"], json!({"f": "from lib", "o": "downloaded"}));
    assert!(!space.get("secret", "tfstate-default-own-name").is_null());
    space.announced("older than Furrow can drive");

    object.delete();
    assert_has(message(&object.wait_for("AwaitingApproval")), "Destroy plan");
    space.furrow(&["approve", "app", "--plan", &space.pending("app")]).ok();
    object.gone();
    until_eq(
        || std::fs::read_to_string(&notes).unwrap(),
        "preapply app all plan\npostapply-delete app all plan\n",
    );
}

#[test]
fn plugins_and_a_script_in_the_place_of_the_apply_are_refused_by_name() {
    let space = Space::new("galley-refused");
    let one =
        |value: &str, task: &str| json!({"for": [task], "env": [{"name": "A", "value": value}]});
    for (name, spec, words) in [
        (
            "plugin",
            json!({"plugins": {"monitor": {"image": "a", "when": "After", "task": "setup"}}}),
            "spec.plugins",
        ),
        (
            "script",
            json!({"taskOptions": [{"for": ["apply"], "script": {"inline": "true"}}]}),
            "spec.taskOptions[0].script would replace apply",
        ),
        (
            "env",
            json!({"taskOptions": [one("1", "plan"), one("2", "apply")]}),
            "spec.taskOptions[1].env gives A another value",
        ),
    ] {
        let object = space.galley(name, module(ECHO, spec));
        let refused = object.wait_for("InvalidSpec");
        assert_has(message(&refused), words);
        assert_eq!(
            (&condition(&refused, "Stalled")["status"], space.get("stack", name)),
            (&json!("True"), Value::Null)
        );
        object.delete();
        object.gone();
    }
}
