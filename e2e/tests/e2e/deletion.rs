use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{
    ECHO, Gate, Repository, Space, assert_has, inline, message, scratch, until_eq,
};

/// A spec whose one resource is a file, and whose outputs Secret has the Stack's name.
fn spec(file: &Path, name: &str, on_delete: &str) -> Value {
    let module = format!(
        "resource \"local_file\" \"f\" {{\n content = \"a\"\n filename = {file:?}\n}}\noutput \"o\" {{ value = 1 }}"
    );
    inline(
        &module,
        json!({"approval": "Auto", "onDelete": on_delete, "outputs": {"secret": {"name": name}}}),
    )
}

#[track_caller]
fn gone(space: &Space, name: &str) {
    until_eq(|| space.get("stack", name), Value::Null);
}

/// The simulation has each approval mode. Here the garbage collector has its say.
#[test]
fn each_way_of_deleting_does_what_the_spec_says_and_keeps_the_state_of_what_stays() {
    let (space, folder) = (Space::new("delete"), scratch("delete"));
    let cascades = ["background", "foreground", "orphan"];
    let names = |cascade| [format!("keep-{cascade}"), format!("destroy-{cascade}")];
    for (name, on_delete) in
        cascades.into_iter().flat_map(|one| names(one).into_iter().zip(["Keep", "Destroy"]))
    {
        space.stack(&name, spec(&folder.join(&name), &name, on_delete));
    }
    let remains = |name: &str| {
        let has_state = !space.get("secret", &format!("tfstate-default-{name}")).is_null();
        [folder.join(name).exists(), !space.secret(name).is_empty(), has_state]
    };
    for cascade in cascades {
        let [kept, destroyed] = names(cascade);
        for name in [&kept, &destroyed] {
            space.ready(name);
            space.edit(name, json!({"approval": "Manual"}));
            space
                .kubectl(&[
                    "delete",
                    "stack",
                    name,
                    "--wait=false",
                    &format!("--cascade={cascade}"),
                ])
                .ok();
        }
        gone(&space, &kept);
        assert_has(message(&space.wait_for(&destroyed, "AwaitingApproval")), "Destroy plan");
        assert_eq!([remains(&kept), remains(&destroyed)], [[true; 3]; 2], "{cascade}");
        space.furrow(&["approve", &destroyed, "--plan", &space.pending(&destroyed), "--wait"]).ok();
        gone(&space, &destroyed);
        assert_eq!(remains(&destroyed), [false; 3], "{cascade}");
    }
    assert_eq!(
        space
            .kubectl(&["get", "runs,configmaps", "-l", "furrow.dev/subject-uid", "-o", "name"])
            .ok(),
        ""
    );

    // The store has the state too.
    let name = "keep-orphan";
    space.kubectl(&["delete", "secret", &format!("tfstate-default-{name}")]).ok();
    space.stack(name, spec(&folder.join(name), name, "Keep"));
    space.ready_after(name, 0);
}

#[test]
fn a_stack_that_never_applied_can_always_be_deleted() {
    let space = Space::new("never-applied");
    let missing = json!([{"secretRef": {"name": "missing"}}]);
    for (name, reason, mut spec) in [
        ("waiting", "AwaitingApproval", inline(ECHO, json!({}))),
        ("broken", "InitFailed", inline("not { code", json!({}))),
        ("no-input", "InputNotFound", inline(ECHO, json!({"varsFrom": missing}))),
        (
            "no-source",
            "SourceUnavailable",
            json!({"source": {"git": {"url": "/no/such/repository"}}}),
        ),
        ("suspended", "Suspended", inline(ECHO, json!({"suspend": true}))),
        ("plan-only", "PlanOnly", inline(ECHO, json!({"approval": "Never"}))),
    ] {
        spec["onDelete"] = json!("Destroy");
        space.stack(name, spec);
        space.wait_for(name, reason);
        space.kubectl(&["delete", "stack", name, "--wait=false"]).ok();
        gone(&space, name);
    }
}

#[test]
fn a_namespace_with_stacks_that_keep_their_resources_can_be_deleted_and_made_again() {
    let space = Space::new("doomed");
    let spec = spec(&scratch("doomed").join("file"), "s", "Keep");
    space.stack("s", spec.clone());
    space.ready("s");
    space.kubectl(&["delete", "namespace", "doomed", "--timeout=180s"]).ok();
    space.kubectl(&["create", "namespace", "doomed"]).ok();
    space.stack("s", spec);
    space.ready_after("s", 0);
}

#[test]
fn a_finalizer_that_a_replace_drops_comes_back() {
    let space = Space::new("replace");
    space.stack("s", inline(ECHO, json!({})));
    space.pending("s");
    space.patch("stack", "s", json!({"metadata": {"finalizers": null}}));
    until_eq(
        || space.get("stack", "s")["metadata"]["finalizers"].clone(),
        json!(["furrow.dev/finalizer"]),
    );
}

/// A module whose destruction writes the variable and the credential that it ran with to `trace`.
fn tracing_destruction(trace: &Path) -> String {
    format!(
        "variable \"v\" {{}}\nresource \"terraform_data\" \"t\" {{\n input = var.v\n provisioner \"local-exec\" {{\n when = destroy\n \
         command = \"echo ${{self.input}} $TOKEN $KEY >>'{}'\"\n }}\n}}",
        trace.display()
    )
}

#[test]
fn destroy_works_from_what_was_last_applied_with_the_credentials_that_are_left() {
    let (space, trace) = (Space::new("source-gone"), scratch("source-gone").join("trace"));
    let remote = Repository::new("gone-module", &[("main.tf", &tracing_destruction(&trace))]);
    let call = format!(
        "variable \"v\" {{}}\nmodule \"m\" {{\n source = \"git::file://{}\"\n v = var.v\n}}",
        remote.folder.display()
    );
    let repository = Repository::new("gone", &[("app/main.tf", &call)]);
    space.put_secret("inputs", json!({"v": "the-value", "KEY": "kept-key"}));
    space.put_secret("token", json!({"TOKEN": "old-token"}));
    let from =
        |name, key| json!({"name": key, "valueFrom": {"secretKeyRef": {"name": name, "key": key}}});
    let spec = json!({"path": "app", "onDelete": "Destroy", "vars": [from("inputs", "v")], "env": [from("inputs", "KEY"), from("token", "TOKEN")]});
    space.stack("s", repository.spec(spec));
    space.approve("s");
    space.ready("s");

    space.kubectl(&["delete", "secret", "inputs"]).ok();
    space.put_secret("token", json!({"TOKEN": "new-token"}));
    for folder in [&repository.folder, &remote.folder, &space.working_folder("s")] {
        std::fs::remove_dir_all(folder).unwrap();
    }
    space.kubectl(&["delete", "stack", "s", "--wait=false"]).ok();
    space.furrow(&["approve", "s", "--plan", &space.pending("s")]).ok();
    gone(&space, "s");
    assert_eq!(std::fs::read_to_string(trace).unwrap(), "the-value new-token kept-key\n");
}

#[test]
fn a_destroy_that_the_last_applied_source_refuses_goes_on_from_a_fixed_one() {
    let space = Space::new("fixed-destroy");
    let guarded = "resource \"terraform_data\" \"t\" {\n lifecycle { prevent_destroy = true }\n}";
    space.stack("s", inline(guarded, json!({"approval": "Auto", "onDelete": "Destroy"})));
    space.ready("s");
    space.kubectl(&["delete", "stack", "s", "--wait=false"]).ok();
    assert_has(message(&space.wait_for("s", "PlanFailed")), "from the source as it is now");
    space.edit("s", inline(&guarded.replace("true", "false"), json!({})));
    space.wait_for("s", "PlanFailed");
    assert_eq!(space.sync("s"), "s is deleted.\n");
}

#[test]
fn a_deleted_namespace_goes_and_the_operator_can_restore_or_destroy_its_stacks() {
    let (space, trace) = (Space::new("vanishing"), scratch("vanishing").join("trace"));
    space.put_secret("token", json!({"TOKEN": "the-token"}));
    for name in ["kept", "destroyed"] {
        let spec = json!({"approval": "Auto", "onDelete": "Destroy", "vars": [{"name": "v", "value": name}], "envFrom": [{"secretRef": {"name": "token"}}]});
        space.stack(name, inline(&tracing_destruction(&trace), spec));
        space.ready(name);
    }
    let gate = Gate::new("vanishing");
    space.stack("halfway", inline(&gate.module, json!({"approval": "Auto"})));
    gate.entered();
    space.kubectl(&["delete", "namespace", "vanishing", "--wait=false"]).ok();
    until_eq(|| space.kubectl(&["get", "runs,secrets", "-o", "name"]).ok(), "");
    gate.open();
    until_eq(|| space.get("namespace", "vanishing").is_null(), true);
    assert!(!trace.exists());
    space.home().announced("furrow recover destroyed -n vanishing --destroy");

    space.furrow(&["recover", "destroyed", "--destroy"]).ok();
    until_eq(|| std::fs::read_to_string(&trace).unwrap_or_default(), "destroyed the-token\n");
    space.put_secret("token", json!({"TOKEN": "the-token"}));
    for name in ["kept", "halfway"] {
        space.furrow(&["recover", name, "--restore"]).ok();
        space.ready_after(name, 0);
    }
    assert_has(&space.furrow(&["recover", "kept", "--restore"]).refused(), "has no manifest");
}
