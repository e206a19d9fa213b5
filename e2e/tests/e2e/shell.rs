use serde_json::{Value, json};

use crate::harness::{ECHO, ENGINES, Process, Run, Space, assert_has, inline, scratch, until_eq};

#[test]
fn a_shell_has_the_stacks_folder_variables_and_lock_and_its_state_is_stored() {
    let space = Space::new("shell");
    for (engine, name) in ENGINES {
        let spec =
            json!({"engine": {"name": engine}, "vars": [{"name": "v", "value": "it's given"}]});
        space.stack(name, inline(ECHO, spec));
        space.pending(name);
        space.furrow(&["suspend", name]).ok();
        let script = format!(
            "kubectl -n shell get lease -o yaml; {name} apply -auto-approve -no-color; exit 3"
        );
        let output = space.client("furrow", &["shell", name]).feed(&script);
        assert_eq!(output.code, Some(3), "{}", output.stderr);
        assert_has(&output.stdout, &format!("holderIdentity: {name}-"));
        space.furrow(&["resume", name]).ok();
        assert_eq!(space.ready(name)["status"]["outputs"]["o"], "it's given");
        assert_eq!(space.phases(name), ["Superseded", "Applied"]);
        assert_has(&space.furrow(&["history", name]).ok(), "shell");
    }

    let log = scratch("shell").join("log");
    let mut open = Process::start(
        &mut space
            .client("furrow", &["shell", "tofu", "--", "sh", "-c", "echo in; exec sleep 600"]),
        &log,
    );
    until_eq(|| std::fs::read_to_string(&log).unwrap(), "in\n");
    assert_has(&space.furrow(&["shell", "tofu", "--", "true"]).refused(), "under way");
    space.furrow(&["cancel", "tofu"]).ok();
    assert_eq!(open.wait(), Some(1));
    until_eq(|| space.lock_holder("tofu"), Value::Null);
}

#[test]
fn a_shell_needs_a_right_of_its_own_and_an_errand_carries_its_askers_name() {
    let space = Space::new("shell-rights");
    space.stack("s", inline(ECHO, json!({"approval": "Auto"})));
    space.ready("s");
    let grant = |name: &str, resources: &[&str]| {
        let rules =
            json!([{"apiGroups": ["", "furrow.dev"], "resources": resources, "verbs": ["*"]}]);
        space.apply(&json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "Role", "metadata": {"name": name}, "rules": rules}));
        space
            .kubectl(&[
                "create",
                "rolebinding",
                name,
                "--role",
                name,
                "--serviceaccount=shell-rights:editor",
            ])
            .ok();
    };
    grant("edit", &["stacks", "runs", "secrets"]);
    let editor = |program: &str, args: &[&str]| {
        space.client(program, args).env("KUBECONFIG", space.account("editor")).run()
    };
    assert_has(&editor("furrow", &["state", "pull", "s"]).ok(), "terraform_data");
    assert_has(&editor("furrow", &["shell", "s", "--", "true"]).refused(), "stacks/shell");
    assert_has(
        &editor("kubectl", &["annotate", "stack", "s", "errand.furrow.dev/push-1=admin"]).refused(),
        "your own name",
    );
    grant("shell", &["stacks/shell"]);
    until_eq(|| editor("furrow", &["shell", "s", "--", "true"]).code, Some(0));
    assert_has(&space.furrow(&["history", "s"]).ok(), "system:serviceaccount:shell-rights:editor");
}
