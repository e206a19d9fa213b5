use std::fs;

use serde_json::{Value, json};

use crate::harness::{ECHO, Run, Space, age_key, assert_has, command, inline, message, scratch};

#[test]
fn hooks_run_in_order_in_the_working_folder_and_one_that_fails_stops_the_apply() {
    let (space, log) = (Space::new("hooks"), scratch("hooks").join("log"));
    let names = ["beforeInit", "afterInit", "beforePlan", "afterPlan", "beforeApply", "afterApply"];
    let script = |name| {
        format!("test -e main.tf\r\necho {name} ${{FURROW_PLAN:+with a plan}} >>\"$LOG\"\r\n")
    };
    let hooks: Value = names.into_iter().map(|name| (name, script(name))).collect();
    space.stack("s", inline(ECHO, json!({"approval": "Auto", "hooks": hooks, "env": [{"name": "LOG", "value": log}], "retry": {"limit": 0}})));
    space.ready("s");
    let plan = "beforePlan\nafterPlan with a plan\n";
    let expected = format!(
        "beforeInit\nafterInit\n{plan}beforeApply with a plan\nafterApply with a plan\n{plan}"
    );
    assert_eq!(fs::read_to_string(&log).unwrap(), expected);

    space.edit("s", json!({"hooks": {"beforeApply": "echo the window is closed >&2; exit 3"}, "vars": [{"name": "v", "value": "second"}]}));
    let stack = space.wait_for("s", "HookFailed");
    assert_has(message(&stack), "beforeApply hook exited with code 3. the window is closed");
    assert_eq!(stack["status"]["outputs"]["o"], "first");
}

#[test]
fn a_file_from_a_secret_is_a_masked_credential_that_does_not_stay() {
    let (space, copy) = (Space::new("files"), scratch("files").join("copy"));
    let module = format!(
        "resource \"terraform_data\" \"t\" {{\n provisioner \"local-exec\" {{ command = \"tee '{}' <keys/cloud\" }}\n}}",
        copy.display()
    );
    let files =
        |path| json!([{"path": path, "valueFrom": {"secretKeyRef": {"name": "key", "key": "k"}}}]);
    space.put_secret("key", json!({"k": "old-content"}));
    space.stack("files", inline(&module, json!({"files": files("keys/cloud")})));
    let id = space.pending("files");
    space.put_secret("key", json!({"k": "new-content"}));
    space.sync("files");
    assert_eq!(space.approve("files"), id);
    space.ready("files");
    assert_eq!(fs::read_to_string(copy).unwrap(), "new-content");
    assert_has(&space.furrow(&["logs", "files"]).ok(), "(local-exec): (sensitive)");
    let keys = space.working_folder("files").join("source/keys");
    assert_eq!(fs::read_dir(keys).unwrap().count(), 0);

    space.edit("files", json!({"files": files("./main.tf")}));
    assert_has(
        message(&space.wait_for("files", "InvalidInput")),
        "the source has something at that path",
    );
}

#[test]
fn sops_files_of_each_format_are_decrypted_in_their_order_and_masked() {
    let (space, folder) = (Space::new("sops"), scratch("sops"));
    let ((key, recipient), (wrong, _)) = (age_key(), age_key());
    let encrypted = |name: &str, text: &str| {
        fs::write(folder.join(name), text).unwrap();
        command("sops")
            .args(["--encrypt", "--age", recipient.trim()])
            .arg(folder.join(name))
            .run()
            .ok()
    };
    let module = "variable \"a\" {}\nvariable \"b\" {}\nvariable \"c\" {}\nvariable \"d\" {}\noutput \"o\" { value = [var.a, var.b, var.c, var.d] }";
    let files = json!({
        "main.tf": module,
        "1.tfvars": encrypted("1.tfvars", "a = \"s3cr3t-hcl\"\nd = \"overridden\"\n"),
        "2.json": encrypted("2.json", r#"{"b": ["s3cr3t-json"]}"#),
        "3.yaml": encrypted("3.yaml", "c: {k: s3cr3t-yaml}\n").replace('\n', "\r\n"),
        "4.tfvars": "d = \"plain\"",
    });
    let var_files = ["1.tfvars", "2.json", "3.yaml", "4.tfvars"];
    space.stack("s", json!({"source": {"inline": files}, "varFiles": var_files, "approval": "Auto", "outputs": {"secret": {"name": "out"}}}));
    assert_has(message(&space.wait_for("s", "InvalidInput")), "Set spec.decryption.secretRef");
    space.put_secret("age", json!({"identity.agekey": wrong}));
    space.edit("s", json!({"decryption": {"secretRef": {"name": "age"}}}));
    assert_has(
        message(&space.wait_for("s", "InvalidInput")),
        "\"1.tfvars\" can't be decrypted: no age key",
    );

    space.put_secret(
        "age",
        json!({"identity.agekey": wrong, "new.agekey": key.replace('\n', "\r\n")}),
    );
    space.ready("s");
    assert_eq!(
        space.secret("out")["o"],
        r#"["s3cr3t-hcl",["s3cr3t-json"],{"k":"s3cr3t-yaml"},"plain"]"#
    );
    assert!(
        !space
            .kubectl(&["get", "stacks,runs,events,configmaps", "-o", "yaml"])
            .ok()
            .contains("s3cr3t")
    );

    fs::write(folder.join("city.tfvars"), b"a = \"Z\xfcrich\"\n").unwrap();
    let city = command("sops")
        .args(["--encrypt", "--age", recipient.trim()])
        .arg(folder.join("city.tfvars"))
        .run()
        .ok();
    space.edit("s", json!({"source": {"inline": {"1.tfvars": city}}}));
    assert_has(message(&space.wait_for("s", "InvalidInput")), "is not UTF-8 text");
}
