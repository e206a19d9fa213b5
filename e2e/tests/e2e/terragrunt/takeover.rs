//! Units whose state is on S3, beside plain Terragrunt.

use super::*;
use crate::harness::processes::{kill, parent};

fn root_on_s3(prefix: &str, generates: bool) -> String {
    let generate = if generates {
        "generate = { path = \"backend.tf\", if_exists = \"overwrite\" }"
    } else {
        ""
    };
    format!(
        r#"
remote_state {{
  backend = "s3"
  {generate}
  config = {{
    bucket = "state", key = "{prefix}/${{path_relative_to_include()}}", region = "us-east-1", use_lockfile = true, use_path_style = true
    skip_credentials_validation = true, skip_requesting_account_id = true, skip_metadata_api_check = true
  }}
}}
inputs = {{ name = basename(get_terragrunt_dir()) }}
"#
    )
}

fn keys() -> [(&'static str, &'static str); 3] {
    [
        ("AWS_ACCESS_KEY_ID", S3::KEY),
        ("AWS_SECRET_ACCESS_KEY", S3::SECRET),
        ("AWS_ENDPOINT_URL_S3", &S3::shared().endpoint),
    ]
}

fn on_s3(space: &Space, repository: &Repository, name: &str, engine: &str) -> Value {
    space.put_secret("keys", json!(std::collections::BTreeMap::from(keys())));
    let rest = json!({"path": format!("live/{name}"), "approval": "Auto", "engine": {"name": engine}, "retry": {"interval": "1s"}, "envFrom": [{"secretRef": {"name": "keys"}}]});
    repository.spec(rest)
}

#[test]
#[ignore = "long"]
fn a_repository_is_taken_over_with_no_change_and_plain_terragrunt_still_works_on_it() {
    for ((engine, program), generates) in ENGINES.into_iter().zip([true, false]) {
        let name = format!("tg-s3-{program}");
        let backend = if generates { "" } else { "terraform {\n backend \"s3\" {}\n}" };
        let modules = Repository::new(
            &format!("{name}-modules"),
            &[("link/main.tf", LINK), ("link/backend.tf", backend)],
        );
        let remote = |text: String| {
            text.replace(
                "../../modules//link",
                &format!("git::file://{}//link?ref=main", modules.folder.display()),
            )
        };
        let repository = Repository::new(
            &name,
            &[
                ("root.hcl", &root_on_s3(&name, generates)),
                (".gitignore", ".terra*"),
                ("live/a/terragrunt.hcl", &remote(unit("inputs = { v = 1 }"))),
                ("live/b/terragrunt.hcl", &remote(after("a"))),
            ],
        );
        let plain = |unit: &str, args: &[&str]| {
            let mut terragrunt = command("terragrunt");
            terragrunt
                .args(["run", "--non-interactive", "--tf-path", program, "--"])
                .args(args)
                .envs(keys());
            terragrunt.current_dir(repository.folder.join("live").join(unit)).run().ok()
        };
        ["a", "b"].iter().for_each(|unit| _ = plain(unit, &["apply", "-auto-approve"]));

        // No Stack has the dependency yet, so its outputs come from its state.
        let space = Space::new(&name);
        for (unit, output) in [("b", "1>a>b"), ("a", "1>a")] {
            space.stack(unit, on_s3(&space, &repository, unit, engine));
            assert_eq!(await_output(&space, unit, output)["status"]["state"]["backend"], "s3");
        }
        assert_eq!((space.runs("a").len(), space.runs("b").len()), (0, 0));
        repository.commit(&[("live/a/terragrunt.hcl", &remote(unit("inputs = { v = 2 }")))]);
        await_output(&space, "b", "2>a>b");
        assert_has(&plain("b", &["plan", "-detailed-exitcode"]), "No changes");
        assert_has(&space.furrow(&["state", "pull", "b"]).ok(), "terraform_data");
    }
}

#[test]
#[ignore = "long"]
fn a_kill_of_the_engine_or_of_its_runner_in_mid_apply_loses_nothing() {
    let cluster = Cluster::own("tg-killed-up", &[]);
    for (engine, program) in ENGINES {
        for (victim, has_backend) in [("engine", true), ("runner", false), ("runner", true)] {
            let name = format!("tg-killed-{program}-{victim}-{has_backend}");
            let (space, gate) = (Space::within(&cluster, &name), Gate::new(&name));
            let root = if has_backend { root_on_s3(&name, true) } else { ROOT.into() };
            let repository = repository(
                &name,
                &[
                    ("root.hcl", &root),
                    ("live/s/terragrunt.hcl", &unit("inputs = { v = 1 }")),
                    ("live/s/gate.tf", &gate.module),
                ],
            );
            let mut spec = on_s3(&space, &repository, "s", engine);
            // If another resource ended meanwhile, Terraform would write the gated one into its state too.
            spec["parallelism"] = 1.into();
            space.stack("s", spec);
            let running = gate.entered();
            assert!((victim == "engine" || kill(parent(running))) && kill(running));
            gate.open();
            space.wait_for("s", "ResourcesInDoubt");
            space.furrow(&["recover", "s", "--create-rest"]).ok();
            await_output(&space, "s", "1>s");
            assert_eq!(gate.made(), 1, "{name}");
        }
    }
}
