//! Terragrunt's features, one unit at a time.

use std::fs;

use super::*;

fn auto(repository: &Repository, name: &str) -> Value {
    repository.spec(
        json!({"path": format!("live/{name}"), "approval": "Auto", "retry": {"interval": "1h"}}),
    )
}

#[test]
fn a_plan_with_mocks_says_so_and_is_never_applied_and_an_excluded_unit_is_shown_as_that() {
    let merging = after("base").replace("{ o = \"mock\" }", "{ o = \"mock\", late = \"mock\" }\n mock_outputs_merge_strategy_with_state = \"shallow\"").replace("outputs.o", "outputs.late");
    let constant = after("base").replace("mock_outputs =", "skip_outputs = true\n mock_outputs =");
    let excluded = unit("exclude {\n if = true\n actions = [\"all\"]\n}");
    let files = [
        ("base", unit("inputs = { v = 1 }")),
        ("reader", after("base")),
        ("merging", merging),
        ("constant", constant),
        ("excluded", excluded),
    ];
    let files = files.map(|(name, text)| (format!("live/{name}/terragrunt.hcl"), text));
    let repository = repository(
        "tg-mocks",
        &Vec::from_iter(files.iter().map(|(name, text)| (&**name, &**text))),
    );
    let space = Space::new("tg-mocks");
    for name in ["reader", "constant", "excluded"] {
        space.stack(name, auto(&repository, name));
    }
    assert_has(
        message(&space.wait_for("reader", "MockOutputs")),
        "can't be applied: live/base has no outputs",
    );
    assert_has(&space.furrow(&["diff", "reader"]).ok(), "The plan has mock outputs");
    let id = space.runs("reader")[0]["spec"]["plan"]["id"].take();
    space.furrow(&["approve", "reader", "--plan", id.as_str().unwrap()]).refused();
    space.edit("reader", json!({"approvePlan": id}));
    space.furrow(&["sync", "reader", "--wait"]);
    assert_eq!(space.phases("reader"), ["Reported"]);
    await_output(&space, "constant", "mock>constant");
    assert_eq!(condition(&space.wait_for("excluded", "Excluded"), "Ready")["status"], "True");

    // A Stack that appears for the dependency wakes its reader.
    space.stack("base", auto(&repository, "base"));
    await_output(&space, "reader", "1>base>reader");
    space.stack("merging", auto(&repository, "merging"));
    assert_has(message(&space.wait_for("merging", "MockOutputs")), "live/base has no output late");
}

#[test]
fn hooks_arguments_and_generated_files_take_effect_and_an_apply_is_never_retried() {
    let folder = scratch("tg-hooks");
    let (log, broken) = (folder.join("log"), folder.join("broken"));
    let hook = |kind: &str, command: &str, more: &str| {
        format!(
            "{kind}_hook \"{kind}_{command}\" {{\n commands = [\"{command}\"]\n execute = [\"sh\", \"-c\", \"echo {kind} {command} >>{}; {more}\"]\n {}\n}}\n",
            log.display(),
            if kind == "error" { "on_errors = [\".*\"]" } else { "" }
        )
    };
    let terraform = [
        hook("before", "plan", "true"),
        hook("after", "plan", "$TG_CTX_TF_PATH show own.plan >/dev/null"),
        hook("before", "apply", "true"),
        hook("after", "apply", "true"),
        hook("error", "apply", "true"),
        "extra_arguments \"all\" {\n commands = [\"plan\", \"apply\"]\n optional_var_files = [\"${get_repo_root()}/extra.tfvars\"]\n}".into(),
        "\nextra_arguments \"out\" {\n commands = [\"plan\"]\n arguments = [\"-out\", \"own.plan\"]\n}".into(),
    ];
    let code = format!(
        "variable \"my-time\" {{}}\nvariable \"nothing\" {{ default = 1 }}\noutput \"nothing\" {{ value = var.nothing == null }}\nresource \"terraform_data\" \"flaky\" {{\n triggers_replace = var.v\n provisioner \"local-exec\" {{ command = \"echo run >>{}; test ! -e {}\" }}\n}}",
        log.display(),
        broken.display()
    );
    let rest = format!(
        "inputs = {{ v = \"input\", nothing = null, my-time = uuid() }}\nerrors {{\n retry \"all\" {{\n retryable_errors = [\".*\"]\n max_attempts = 3\n sleep_interval_sec = 0\n }}\n}}\ngenerate \"more\" {{\n path = \"more.tf\"\n if_exists = \"overwrite\"\n contents = <<END\n{code}\nEND\n}}"
    );
    let repository = repository(
        "tg-hooks",
        &[("live/s/terragrunt.hcl", &unit_with(&terraform.concat(), &rest))],
    );
    let space = Space::new("tg-hooks");
    space.stack("s", auto(&repository, "s"));
    assert_eq!(await_output(&space, "s", "input>s")["status"]["outputs"]["nothing"], true);
    assert_eq!(
        fs::read_to_string(&log).unwrap(),
        "before plan\nafter plan\nbefore apply\nrun\nafter apply\nbefore plan\nafter plan\n"
    );

    fs::write(&log, "").and_then(|()| fs::write(&broken, "")).unwrap();
    repository.commit(&[("extra.tfvars", "v = \"file\"")]);
    space.wait_for("s", "ApplyFailed");
    assert_eq!(
        fs::read_to_string(&log).unwrap(),
        "before plan\nafter plan\nbefore apply\nrun\nerror apply\n"
    );

    // A file whose block is gone goes too.
    repository.commit(&[("live/s/terragrunt.hcl", &unit("inputs = { v = \"last\" }"))]);
    assert_eq!(await_output(&space, "s", "last>s")["status"]["outputs"]["nothing"], Value::Null);
}

#[test]
fn a_mistake_is_shown_with_its_line_and_what_cant_be_served_is_refused_by_name() {
    let arguments = |command: &str, flag: &str| {
        unit_with(
            &format!(
                "extra_arguments \"x\" {{\n commands = [\"{command}\"]\n arguments = [\"{flag}\"]\n}}"
            ),
            "inputs = { v = 1 }",
        )
    };
    let hook = "after_hook \"judge\" {\n commands = [\"plan\"]\n execute = [\"false\"]\n}";
    let select = "before_hook \"w\" {\n commands = [\"plan\"]\n execute = [\"tofu\", \"workspace\", \"select\", \"-or-create\", \"blue\"]\n}";
    let cases = [
        ("blue", unit_with(select, "inputs = { v = 1 }"), "a hook selects the workspace"),
        ("typo", unit("inputs = { v = local.missing }"), "live/typo/terragrunt.hcl:6"),
        ("target", arguments("plan", "-target=terraform_data.life"), "gives plan the flag -target"),
        ("unlocked", arguments("apply", "-lock=false"), "gives apply the flag -lock"),
        ("binary", unit("terraform_binary = \"terraform\""), "Set spec.engine.name to Terraform"),
        ("elsewhere", unit("download_dir = \"../../downloads\""), "sets download_dir"),
        ("judged", unit_with(hook, "inputs = { v = 1 }"), "Terragrunt: "),
        ("unset", unit(""), "modules/link/main.tf:2"),
    ];
    let (space, repository) = (Space::new("tg-refused"), repository("tg-refused", &[]));
    for (name, text, _) in &cases {
        repository.commit(&[(&format!("live/{name}/terragrunt.hcl"), text)]);
    }
    cases.iter().for_each(|(name, ..)| space.stack(name, auto(&repository, name)));
    for (name, _, cause) in cases {
        assert_has(
            message(&space.wait(name, |stack| condition(stack, "Ready")["status"] == "False")),
            cause,
        );
        assert_eq!(space.runs(name).len(), 0, "{name}");
    }
}

#[test]
fn inputs_from_sops_and_from_sensitive_outputs_are_secret_and_so_are_an_assumed_roles_keys() {
    let ((key, recipient), space) = (age_key(), Space::new("tg-secrets"));
    let sts = WebServer::start(Tls::Off, |_| {
        let keys = "<AccessKeyId>ASSUMEDKEYID</AccessKeyId><SecretAccessKey>assumed-s3cret</SecretAccessKey><SessionToken>assumed-t0ken</SessionToken><Expiration>2100-01-01T00:00:00Z</Expiration>";
        Response::new(
            200,
            format!(
                "<AssumeRoleResponse><AssumeRoleResult><Credentials>{keys}</Credentials></AssumeRoleResult></AssumeRoleResponse>"
            ),
        )
    });
    let sops =
        ["--encrypt", "--age", &recipient, "--input-type=yaml", "--output-type=yaml", "/dev/stdin"];
    let encrypted = command("sops").args(sops).feed("password: fr0m-sops-file\n").ok();
    let vault = "output \"token\" {\n value = join(\"-\", [\"fr0m\", \"an\", \"output\"])\n sensitive = true\n}";
    let hook = "before_hook \"show\" {\n commands = [\"init\", \"plan\"]\n execute = [\"sh\", \"-c\", \"echo role $AWS_SECRET_ACCESS_KEY $TF_VAR_settings\"]\n}";
    let rest = r#"
iam_role = "arn:aws:iam::123456789012:role/deploy"
dependency "vault" { config_path = "../vault" }
inputs = {
  v        = upper(yamldecode(sops_decrypt_file("../../secrets.yaml")).password)
  settings = { url = "db://${dependency.vault.outputs.token}@host", size = "quite-plain" }
  extra    = replace(get_env("EXTRA"), "-", "_")
}"#;
    let more = "variable \"extra\" {}\nvariable \"settings\" { type = map(string) }\nresource \"terraform_data\" \"more\" { input = [upper(var.settings.url), var.settings.size, var.extra] }";
    let repository = repository(
        "tg-secrets",
        &[
            ("secrets.yaml", &encrypted),
            ("live/vault/terragrunt.hcl", ""),
            ("live/vault/main.tf", vault),
            ("live/s/terragrunt.hcl", &unit_with(hook, rest)),
            ("live/s/more.tf", more),
        ],
    );
    space.put_secret("age", json!({"one.agekey": key}));
    space.put_secret("aws", json!({"AWS_ENDPOINT_URL": sts.url, "AWS_REGION": "eu-west-1", "EXTRA": "fr0m-the-environment", "AWS_ACCESS_KEY_ID": "own", "AWS_SECRET_ACCESS_KEY": "own-s3cret"}));
    space.stack("vault", auto(&repository, "vault"));
    let mut spec = auto(&repository, "s");
    (spec["decryption"], spec["envFrom"]) =
        (json!({"secretRef": {"name": "age"}}), json!([{"secretRef": {"name": "aws"}}]));
    spec["outputs"] = json!({"secret": {"name": "out"}});
    space.stack("s", spec);
    space.ready_after("s", 1);
    assert_eq!(space.secret("out")["o"], "FR0M-SOPS-FILE>s");

    let log = space.furrow(&["logs", "s", "--run", "1"]).ok();
    let shown = [
        log.clone(),
        space.furrow(&["diff", "s", "--run", "1"]).ok(),
        space.kubectl(&["get", "stacks,runs,events", "-o", "json"]).ok(),
    ]
    .concat();
    assert_has(&log, "role ");
    assert_has(&shown, "quite-plain");
    for secret in ["fr0m-sops-file", "fr0m-an-output", "fr0m_the_environment", "assumed-s3cret"] {
        assert!(!shown.to_lowercase().contains(secret), "{secret} is in:\n{shown}");
    }
    assert!(!sts.requests().is_empty());
}

#[test]
fn a_checkout_with_a_new_dependency_is_previewed_with_that_units_outputs() {
    let plain = unit("inputs = { v = 1 }");
    let repository = repository(
        "tg-preview",
        &[("live/a/terragrunt.hcl", &plain), ("live/b/terragrunt.hcl", &plain)],
    );
    let space = Space::new("tg-preview");
    space.apply(&live_set(&repository, json!({"approval": "Auto"})));
    await_output(&space, "live-a", "1>a");
    await_output(&space, "live-b", "1>b");
    fs::write(repository.folder.join("live/b/terragrunt.hcl"), after("a")).unwrap();
    let shown =
        space.client("furrow", &["preview", "live-b"]).current_dir(&repository.folder).run().ok();
    assert_has(&shown, "1>a>b");
    assert_eq!(space.get("stack", "live-b")["status"]["record"]["units"], Value::Null);
}

#[test]
fn a_zip_that_a_hook_packs_again_for_the_apply_is_the_one_that_was_planned() {
    let hook = r#"terraform {
  before_hook "pack" {
    commands = ["plan", "apply"]
    execute  = ["sh", "-c", "date +%N >${get_terragrunt_dir()}/f.zip"]
  }
}
inputs = { f = "${get_terragrunt_dir()}/f.zip" }"#;
    let module =
        "variable \"f\" {}\nresource \"terraform_data\" \"f\" { input = filesha256(var.f) }\n";
    let repository =
        repository("tg-zip", &[("live/f/terragrunt.hcl", hook), ("live/f/main.tf", module)]);
    let space = Space::new("tg-zip");
    space.stack("f", repository.spec(json!({"path": "live/f"})));
    space.approve("f");
    crate::harness::until_eq(|| space.phases("f").remove(0), "Applied");
}
