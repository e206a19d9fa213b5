use serde_json::json;

use crate::harness::{ECHO, ENGINES, Space, assert_has, calls, inline, message};
use crate::takeover::ByHand;

/// `ECHO` with a `kubernetes` backend of its own.
pub fn with_backend(space: &Space, suffix: &str) -> String {
    format!(
        "{ECHO}terraform {{\n backend \"kubernetes\" {{\n secret_suffix = \"{suffix}\"\n namespace = \"{}\"\n }}\n}}",
        space.name
    )
}

#[test]
fn a_module_with_its_own_backend_keeps_it() {
    let space = Space::new("own-backend");
    for (engine, program) in ENGINES {
        let (name, suffix) = (format!("own-{program}"), format!("theirs-{program}"));
        let spec = json!({"approval": "Auto", "engine": {"name": engine}, "workspace": "prod", "onDelete": "Destroy"});
        space.stack(&name, inline(&with_backend(&space, &suffix), spec));
        let status = &space.ready(&name)["status"];
        assert_eq!(
            (&status["state"], &status["outputs"]["o"]),
            (&json!({"backend": "kubernetes"}), &json!("first"))
        );
        assert!(space.get("secret", &format!("tfstate-prod-{name}")).is_null());

        let seen = calls(&format!("/stacks/{name}-")).len();
        space.sync(&name);
        assert_eq!(calls(&format!("/stacks/{name}-")).len(), seen + 1);

        let by_hand = ByHand::new(&space, program, &suffix, ECHO);
        by_hand.run(&["workspace", "select", "prod"]).ok();
        by_hand.assert_no_changes();
        space.kubectl(&["delete", "stack", &name, "--timeout=180s"]).ok();
        assert_eq!(by_hand.run(&["state", "list"]).ok(), "");
    }
}

#[test]
fn a_new_backend_that_lacks_the_resources_holds_instead_of_making_them_again() {
    let space = Space::new("new-backend");
    space.stack("s", inline(ECHO, json!({"approval": "Auto"})));
    space.ready("s");
    space.edit("s", inline(&with_backend(&space, "empty"), json!({})));
    assert_has(message(&space.wait_for("s", "StateConflict")), "none of the 1 resources");

    // The state beside the Stack is in that backend's form, so the module can simply point at it.
    space.edit("s", inline(&with_backend(&space, "s"), json!({})));
    assert_eq!(space.ready_after("s", 1)["status"]["state"]["backend"], "kubernetes");
    space.edit("s", inline(ECHO, json!({})));
    assert_eq!(space.ready_after("s", 1)["status"]["state"]["secret"], "tfstate-default-s");
}

#[test]
fn a_local_backend_with_a_path_is_held_by_furrow_and_a_committed_state_is_refused() {
    let space = Space::new("local-backend");
    let module =
        format!("{ECHO}terraform {{\n backend \"local\" {{ path = \"state/my.tfstate\" }}\n}}");
    for (engine, name) in ENGINES {
        space.stack(name, inline(&module, json!({"approval": "Auto", "engine": {"name": engine}})));
        space.ready_after(name, 1);
        ByHand::new(&space, name, name, ECHO).assert_no_changes();
    }
    let mut spec = inline(ECHO, json!({"approval": "Auto"}));
    spec["source"]["inline"]["terraform.tfstate"] =
        ByHand::new(&space, "terraform", "tofu", ECHO).run(&["state", "pull"]).ok().into();
    space.stack("committed", spec);
    assert_has(message(&space.wait_for("committed", "StateConflict")), "terraform.tfstate");
    assert_has(&space.furrow(&["sync", "committed", "--wait"]).refused(), "terraform.tfstate");
}

#[test]
fn state_encryption_works_with_a_modules_own_backend_and_is_refused_by_name_without_one() {
    let space = Space::new("encryption");
    let encryption = r#"
terraform {
  encryption {
    key_provider "pbkdf2" "k" { passphrase = "a passphrase for a test" }
    method "aes_gcm" "m" { keys = key_provider.pbkdf2.k }
    state { method = method.aes_gcm.m }
    plan { method = method.aes_gcm.m }
  }
}"#;
    space.stack("s", inline(&format!("{ECHO}{encryption}"), json!({"approval": "Auto"})));
    assert_has(message(&space.wait_for("s", "InvalidInput")), "can't hold an encrypted state");
    space.edit("s", inline(&(with_backend(&space, "encrypted") + encryption), json!({})));
    assert_eq!(space.ready_after("s", 1)["status"]["outputs"]["o"], "first");
}

#[test]
fn a_second_stack_on_one_backend_key_is_refused_by_the_name_of_the_first() {
    let space = Space::new("one-key");
    let spec = |workspace| {
        inline(&with_backend(&space, "same"), json!({"approval": "Auto", "workspace": workspace}))
    };
    space.stack("first", spec("default"));
    space.ready("first");
    space.stack("second", spec("default"));
    space.stack("elsewhere", spec("other"));
    assert_has(message(&space.wait_for("second", "StateConflict")), "the Stack one-key/first");
    space.ready("elsewhere");

    space.kubectl(&["delete", "stack", "first"]).ok();
    assert_eq!(space.sync("second"), "No drift\n");
    assert_eq!(space.runs("second").len(), 0);
}
