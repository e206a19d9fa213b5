use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::harness::{ECHO, Space, assert_has, inline, message, scratch, until_eq};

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

fn each_policy_under(cascade: &str) {
    let (space, folder) =
        (Space::new(&format!("delete-{cascade}")), scratch(&format!("delete-{cascade}")));
    let file = |name: &str| -> PathBuf { folder.join(name) };
    let stacks = [
        ("keep", "Keep", "Auto"),
        ("auto", "Destroy", "Auto"),
        ("manual", "Destroy", "Manual"),
        ("unless", "Destroy", "AutoUnlessDeleting"),
        ("never", "Destroy", "Never"),
    ];
    for (name, on_delete, _) in stacks {
        space.stack(name, spec(&file(name), name, on_delete));
    }
    for (name, _, approval) in stacks {
        space.ready(name);
        space.edit(name, json!({"approval": approval}));
        space
            .kubectl(&["delete", "stack", name, "--wait=false", &format!("--cascade={cascade}")])
            .ok();
    }
    let remains = |name| (file(name).exists(), !space.secret(name).is_empty());

    gone(&space, "keep");
    assert_eq!(remains("keep"), (true, true));
    gone(&space, "auto");
    assert_eq!(remains("auto"), (false, false));
    for name in ["manual", "unless"] {
        assert_has(message(&space.wait_for(name, "AwaitingApproval")), "Destroy plan");
        assert_eq!(remains(name), (true, true));
        space.furrow(&["approve", name, "--plan", &space.pending(name), "--wait"]).ok();
        gone(&space, name);
        assert_eq!(remains(name), (false, false));
    }
    assert_has(message(&space.wait_for("never", "PlanOnly")), "The deletion waits");
    space.edit("never", json!({"onDelete": "Keep"}));
    gone(&space, "never");
    assert_eq!(remains("never"), (true, true));

    for (name, ..) in stacks {
        assert!(!space.get("secret", &format!("tfstate-default-{name}")).is_null(), "{name}");
    }
    assert_eq!(
        space
            .kubectl(&["get", "runs,configmaps", "-l", "furrow.dev/subject-uid", "-o", "name"])
            .ok(),
        ""
    );
    // The store has the state too.
    space.kubectl(&["delete", "secret", "tfstate-default-keep"]).ok();
    space.stack("keep", spec(&file("keep"), "keep", "Keep"));
    space.ready_after("keep", 0);
}

#[test]
fn background_deletion_does_what_the_spec_says_and_keeps_the_state() {
    each_policy_under("background");
}

#[test]
fn foreground_deletion_does_what_the_spec_says_and_keeps_the_state() {
    each_policy_under("foreground");
}

#[test]
fn orphan_deletion_does_what_the_spec_says_and_keeps_the_state() {
    each_policy_under("orphan");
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
