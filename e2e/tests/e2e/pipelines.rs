//! Several Stacks and Releases from one command, with no Furrow in any cluster.

mod checks;
mod comments;
mod saved;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{
    ECHO, Gate, Postgres, Process, Repository, Run, Space, assert_has, command, inline, need,
    scratch, shipped,
};

const FAILING: &str =
    "resource \"terraform_data\" \"t\" {\n provisioner \"local-exec\" { command = \"false\" }\n}";

fn list(objects: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string()
}

/// Writes `all.json` in a new folder, and returns the folder.
fn folder_with(name: &str, objects: &[Value]) -> PathBuf {
    let folder = scratch(name);
    fs::write(folder.join("all.json"), list(objects)).unwrap();
    folder
}

fn furrow(folder: &Path, args: &[&str]) -> Command {
    let mut furrow = command("furrow");
    furrow.current_dir(folder).args(args).args(["-f", "all.json"]);
    furrow
}

/// The exit code, and each `name:outcome` in the order of the work.
fn outcomes(command: &mut Command) -> String {
    let output = command.args(["-o", "json"]).run();
    let report: Value = serde_json::from_str(&output.stdout).expect(&output.stderr);
    eprintln!("{}", output.stderr);
    let results = report["results"].as_array().unwrap().iter();
    let words = results.map(|one| format!(" {}:{}", one["name"], one["outcome"]).replace('"', ""));
    format!("{}{}", output.code.unwrap(), words.collect::<String>())
}

fn reads(name: &str) -> Value {
    json!({"vars": [{"name": "v", "valueFrom": {"stackOutput": {"name": name, "output": "o"}}}]})
}

fn set(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "furrow.dev/v1", "kind": "StackSet", "metadata": {"name": name}, "spec": spec})
}

#[test]
fn the_example_runs_a_module_and_its_chart_for_one_environment_in_jobs_that_keep_nothing() {
    let postgres = Postgres::start("pipeline");
    let space = Space::new("pipeline");
    let files =
        ["module/main.tf", "chart/Chart.yaml", "chart/values.yaml", "chart/templates/api.yaml"];
    let mut files =
        Vec::from(files.map(|name| (name, shipped(&format!("examples/release/{name}")))));
    files.push(("furrow.yaml", shipped("examples/pipeline/furrow.yaml")));
    let repository = Repository::new(
        "pipeline",
        &Vec::from_iter(files.iter().map(|(name, text)| (*name, &**text))),
    );
    repository.git(&["remote", "add", "origin", "git@example.com:infra.git"]).ok();
    let job = |args: &[&str]| {
        let _ = fs::remove_dir_all(repository.folder.join(".furrow"));
        let mut job = space.client("furrow", args);
        job.current_dir(&repository.folder).envs([("CI", "true"), ("STATE_URL", &postgres.url)]);
        job.args([
            "-f",
            "furrow.yaml",
            "--env",
            "staging",
            "--working-tree",
            "--secret",
            "state/url=STATE_URL",
        ]);
        outcomes(&mut job)
    };
    let (plan, apply) = (["plan", "--detailed-exitcode"], ["apply", "--yes"]);

    assert_eq!(job(&plan), "2 database-staging:Planned api-staging:Waiting");
    assert_eq!(job(&apply), "0 database-staging:Applied api-staging:Applied");
    let env = |index: usize| {
        space.get("deployment", "api-staging")["spec"]["template"]["spec"]["containers"][0]["env"]
            [index]["value"]
            .clone()
    };
    assert_eq!([env(0), env(1)], ["db.staging.example.com", "5432"]);
    assert_eq!(space.secret("api-staging")["PGPASSWORD"].len(), 24);
    assert_eq!(job(&apply), "0 database-staging:Unchanged api-staging:Unchanged");

    // A change that leaves the outputs alone does not hold up the chart's plan.
    let module = repository.folder.join("module/main.tf");
    fs::write(&module, format!("{}\nresource \"terraform_data\" \"more\" {{}}\n", files[0].1))
        .unwrap();
    assert_eq!(job(&plan), "2 database-staging:Planned api-staging:Unchanged");
    fs::write(&module, files[0].1.replace("5432", "6432")).unwrap();
    assert_eq!(job(&plan), "2 database-staging:Planned api-staging:Waiting");
    assert_eq!(job(&apply), "0 database-staging:Applied api-staging:Applied");
    assert_eq!(env(1), "6432");
    assert_eq!(repository.git(&["status", "--short"]).ok(), " M module/main.tf\n");
}

#[test]
fn a_failure_holds_what_depends_on_it_and_later_stages_and_nothing_else() {
    let environments =
        json!([{"name": "prod"}, {"name": "dev", "spec": inline(FAILING, json!({}))}]);
    let template = json!({"spec": inline(ECHO, json!({}))});
    let folder = folder_with(
        "pipeline-order",
        &[
            Space::manifest("reader", inline(ECHO, reads("app-prod"))),
            Space::manifest("alone", inline(ECHO, json!({}))),
            set(
                "app",
                json!({"template": template, "environments": environments, "promotion": {"order": ["dev", "prod"]}}),
            ),
        ],
    );
    let run = |args: &[&str]| outcomes(&mut furrow(&folder, args));
    assert_eq!(
        run(&["apply", "--yes"]),
        "1 alone:Applied app-dev:Failed app-prod:Waiting reader:Waiting"
    );
    // What was not asked for is not applied.
    assert_eq!(run(&["apply", "--yes", "reader"]), "1 app-prod:Planned reader:Waiting");
    assert_eq!(
        run(&["apply", "--yes", "--env", "prod"]),
        "0 alone:Unchanged app-prod:Applied reader:Applied"
    );
    assert_has(&furrow(&folder, &["plan", "--env", "test"]).run().refused(), "dev, prod");
}

#[test]
fn only_what_has_changed_and_its_readers_are_planned() {
    let source = json!({"git": {"url": "."}});
    let mut reader = reads("tf-a");
    (reader["source"], reader["path"]) = (source.clone(), "reader".into());
    let all = list(&[
        Space::manifest("reader", reader),
        set(
            "tf",
            json!({"template": {"spec": {"source": source}}, "folders": {"pattern": "tf/*"}}),
        ),
    ]);
    let files = [
        ("all.json", &*all),
        ("reader/main.tf", ECHO),
        ("tf/a/main.tf", ECHO),
        ("tf/b/main.tf", ECHO),
    ];
    let repository = Repository::new("pipeline-changed", &files);
    let since = |revision: &str| {
        furrow(&repository.folder, &["plan", "--working-tree", "--changed-since", revision])
    };

    fs::write(repository.folder.join("README.md"), "").unwrap();
    assert_eq!(outcomes(&mut since("main")), "0");
    fs::write(repository.folder.join("tf/a/é new.tf"), "").unwrap();
    assert_eq!(outcomes(&mut since("main")), "0 tf-a:Planned reader:Waiting");
    repository.commit(&[]);
    fs::remove_file(repository.folder.join("tf/a/é new.tf")).unwrap();
    assert_eq!(outcomes(&mut since("main")), "0 tf-a:Planned reader:Waiting");
    repository.commit(&[(".gitignore", "all.json")]);
    assert_eq!(outcomes(&mut since("main")), "0");
    repository.git(&["rm", "--cached", "all.json"]).ok();
    repository.commit(&[]);
    assert_eq!(
        outcomes(&mut since("main")),
        "0 tf-a:Planned reader:Waiting tf-b:Planned",
        "Git does not see the manifest"
    );
    assert_has(&since("origin/main").run().refused(), "no revision \"origin/main\"");
}

#[test]
fn what_cant_work_is_refused_by_its_cause_before_anything_is_applied() {
    let stack = |name: &str, rest: Value| Space::manifest(name, inline(ECHO, rest));
    let elsewhere =
        Space::manifest("s", json!({"source": {"git": {"url": "http://127.0.0.1:1/other.git"}}}));
    let repository = Repository::new(
        "pipeline-refused",
        &[("main.tf", ECHO), (".gitignore", "*.tfstate"), ("terraform.tfstate", "{}")],
    );
    let on = |name: &str, branch: &str| {
        Space::manifest(name, json!({"source": {"git": {"url": ".", "branch": branch}}}))
    };
    for (objects, flags, cause) in [
        (
            vec![stack("a", reads("b")), stack("b", reads("a"))],
            &[][..],
            "\"a\" needs \"b\" needs \"a\"",
        ),
        (vec![stack("a", reads("b"))], &[], "Give its file with -f"),
        (vec![stack("a", json!({}))], &[], "--local-state"),
        (vec![stack("a", json!({}))], &["--secret", "s/k=UNSET"], "--secret s/k is not set"),
        (vec![stack("a", json!({}))], &["--comment"], "neither GitHub Actions nor GitLab CI"),
        (
            vec![on("a", "main"), on("b", "staging")],
            &["--working-tree"],
            "in place of several branches: main, staging",
        ),
        (
            vec![on("a", "main")],
            &["--working-tree", "--local-state"],
            "terraform.tfstate, which Furrow does not use",
        ),
        (vec![elsewhere], &["--working-tree"], "no source follows a branch of this repository"),
    ] {
        fs::write(repository.folder.join("all.json"), list(&objects)).unwrap();
        let refused = furrow(&repository.folder, &["apply", "--yes"])
            .args(flags)
            .env("CI", "true")
            .run()
            .refused();
        assert_has(&refused, cause);
        assert!(!repository.folder.join(".furrow/default/a/default.tfstate").exists());
    }
    let folder = folder_with("pipeline-local", &[stack("a", json!({}))]);
    assert_eq!(
        outcomes(furrow(&folder, &["apply", "--yes", "--local-state"]).env("CI", "true")),
        "0 a:Applied"
    );
}

#[test]
fn a_report_has_no_secret_of_the_environment_and_tells_of_a_mistake_in_the_files() {
    let module = FAILING.replace("false", "echo [$STATE] [$GITHUB_TOKEN]; false");
    let folder =
        folder_with("pipeline-report", &[Space::manifest("s", inline(&module, json!({})))]);
    let mut apply =
        furrow(&folder, &["apply", "--yes", "-o", "markdown", "--secret", "unused/url=STATE"]);
    apply.envs([("STATE", "postgres://hunter22"), ("GITHUB_TOKEN", "hunter23")]);
    let output = apply.run();
    assert_has(&output.stdout, "[(sensitive)] [(sensitive)]");
    assert!(!(output.stdout + &output.stderr).contains("hunter2"));
    fs::write(folder.join("all.json"), "{").unwrap();
    assert_has(&apply.run().stdout, "| `the manifests` | Failed |");
}

#[test]
fn an_interrupt_keeps_the_state_and_starts_nothing_more() {
    let gate = Gate::new("pipeline-interrupted");
    let stacks = [("first", &*gate.module), ("second", ECHO)];
    let stacks = stacks.map(|(name, module)| Space::manifest(name, inline(module, json!({}))));
    let folder = folder_with("pipeline-interrupted", &stacks);
    let mut apply = Process::start(&mut furrow(&folder, &["apply", "--yes"]), &folder.join("log"));
    gate.entered();
    assert_eq!(apply.end(Signal::TERM), Some(1));
    assert!(!folder.join(".furrow/default/second").exists());
    gate.open();
    assert_eq!(
        outcomes(&mut furrow(&folder, &["apply", "--yes"])),
        "0 first:Applied second:Applied"
    );
    assert_eq!(gate.made(), 1);
}

#[test]
fn the_workflow_passes_actionlint_and_the_action_passes_its_inputs_as_text() {
    let action = shipped("action.yml");
    let workflow =
        shipped("examples/pipeline/github.yml").replace("OWNER/furrow@v0.1.0", "./furrow");
    let stack = list(&[Space::manifest("s", inline(ECHO, json!({})))]);
    let files = [
        ("furrow/action.yml", &*action),
        (".github/workflows/infra.yml", &workflow),
        ("a $(b).json", &stack),
    ];
    let folder = Repository::new("pipeline-action", &files).folder;
    need("actionlint");
    command("actionlint").current_dir(&folder).run().ok();

    let steps = &crate::harness::yaml(&action)[0]["runs"]["steps"];
    let script = steps.as_array().unwrap().last().unwrap()["run"].as_str().unwrap();
    let inputs =
        [("COMMAND", "plan"), ("FILES", "a $(b).json\n"), ("ARGS", "--detailed-exitcode\n")];
    let mut step = command("bash");
    step.current_dir(&folder)
        .args(["-eo", "pipefail", "-c", script])
        .envs(inputs)
        .env("GITHUB_STEP_SUMMARY", "summary");
    assert_eq!(step.run().code, Some(2));
    assert_has(
        &fs::read_to_string(folder.join("summary")).unwrap(),
        "| `stack/s` | Planned | 1 to create",
    );
}
