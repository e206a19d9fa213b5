//! Installing, upgrading and removing the chart.

use serde_json::json;
use xtask::image;

use crate::harness::{ECHO, Pods, Run, Space, assert_has, inline, shipped, until_eq, yaml};

const DATABASE: &str = r#"
variable "size" { type = number }
variable "seed" { sensitive = true }
resource "random_pet" "name" { keepers = { seed = var.seed } }
output "size" { value = var.size }
"#;

/// Serves a repository with this module from a pod, and returns its address.
fn serve(space: &Space, path: &str, module: &str) -> String {
    let script = format!(
        r#"cd /tmp; git init -q infra.git; cd infra.git; mkdir -p {path}; echo "$MODULE" >{path}/main.tf
           git add .; git -c user.name=Tester -c user.email=tester@example.com commit -qm Start
           exec git daemon --export-all --base-path=/tmp"#
    );
    let security = json!({
        "runAsNonRoot": true, "runAsUser": 65532, "allowPrivilegeEscalation": false,
        "capabilities": {"drop": ["ALL"]}, "seccompProfile": {"type": "RuntimeDefault"},
    });
    let container = json!({
        "name": "git", "image": image::FURROW, "command": ["sh", "-ec", script], "securityContext": security,
        "env": [{"name": "MODULE", "value": module}], "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
        "readinessProbe": {"tcpSocket": {"port": 9418}, "periodSeconds": 1},
    });
    let spec = json!({"containers": [container], "volumes": [{"name": "tmp", "emptyDir": {}}]});
    format!("git://{}/infra.git", space.start_pod("git", spec))
}

#[test]
fn the_readmes_example_becomes_ready_under_the_charts_own_rights() {
    let pods = Pods::shared();
    let (space, readme) = (pods.space("shop"), shipped("README.md"));
    let mut stack =
        yaml(readme.split("```yaml\n").nth(1).unwrap().split("```").next().unwrap()).remove(0);
    stack["spec"]["source"]["git"]["url"] =
        serve(&space, stack["spec"]["path"].as_str().unwrap(), DATABASE).into();
    stack["spec"]["source"]["git"]["interval"] = "5s".into();
    space.put_secret("database-seed", json!({"seed": "a-seed-of-the-test"}));
    space.apply(&stack);
    space.ready_after("database", 1);
    assert_eq!(space.secret("database")["size"], "20");
    assert_has(&space.furrow(&["state", "pull", "database"]).ok(), "random_pet");

    // Plans are watched under a pod's own limits too, so a commit elsewhere plans nothing.
    let planned = space.ready("database")["status"]["plannedRevision"].take();
    let commit = "cd /tmp/infra.git; echo Hello >README; git add .; \
                  git -c user.name=Tester -c user.email=tester@example.com commit -qm Greet";
    space.exec("git", commit).ok();
    assert_eq!(space.wake_to_new_revision("database")["status"]["plannedRevision"], planned);

    let tools = space.exec(
        &space.runners()[0],
        "helm version && sops --version --disable-version-check && ssh -G host",
    );
    assert_has(&tools.ok(), "user furrow");
    let may_create = |kind: &str| {
        let account = "--as=system:serviceaccount:furrow-system:furrow";
        pods.kubectl(&["auth", "can-i", "create", kind, account]).code
    };
    // Any error gives the code of a no, so one answer must be a yes.
    assert_eq!(
        ["jobs", "pods", "runnerprofiles", "rolebindings"].map(may_create),
        [0, 1, 1, 1].map(Some)
    );
    assert_eq!(
        pods.kubectl(&["get", "poddisruptionbudgets", "-o", "name"]).ok(),
        "poddisruptionbudget.policy/furrow\n"
    );

    space.edit("database", json!({"onDelete": "Destroy", "approval": "Auto"}));
    space.kubectl(&["delete", "stack", "database", "--timeout=180s"]).ok();
    assert!(space.secret("database").is_empty());
}

#[test]
fn the_kinds_outlast_the_chart_and_a_single_namespace_install_takes_over() {
    let pods = Pods::alone();
    let (space, other) = (pods.space("single"), pods.space("single-not-served"));
    space.stack("a", inline(ECHO, json!({"approval": "Auto"})));
    space.ready_after("a", 1);
    pods.uninstall();
    let column = "/spec/versions/0/additionalPrinterColumns/0/name";
    let patch = json!([{"op": "replace", "path": column, "value": "Old"}]).to_string();
    pods.kubectl(&["patch", "crd", "stacks.furrow.dev", "--type=json", "-p", &patch]).ok();

    let authority = rcgen::generate_simple_self_signed(["ca.test".into()]).unwrap().cert.pem();
    let values = json!({
        "watchNamespace": "single",
        "privateCA": authority,
        "proxy": {"https": "http://127.0.0.1:1"},
        "runners": {"route": "port-forward", "maxPerNamespace": 1, "podTemplate": {"spec": {"containers": [
            {"name": "runner", "env": [{"name": "FROM_OPERATOR", "value": "yes"}]},
        ]}}},
    });
    pods.install(&["--set-json", &values.to_string()]);
    assert_eq!(space.get("crd", "stacks.furrow.dev").pointer(column).unwrap(), "Ready");
    assert_eq!(
        pods.kubectl(&["get", "clusterroles", "-l", "app.kubernetes.io/name=furrow", "-o", "name"])
            .ok(),
        ""
    );

    other.stack("a", inline(ECHO, json!({})));
    let line = authority.lines().nth(1).unwrap();
    let hook = format!(
        r#"grep -qF '{line}' "$SSL_CERT_FILE"; test "$FROM_OPERATOR" = yes; test "$HTTPS_PROXY" = http://127.0.0.1:1
           case $NO_PROXY in "$KUBERNETES_SERVICE_HOST",*) ;; *) exit 1 ;; esac"#
    );
    space.edit(
        "a",
        json!({"hooks": {"beforePlan": hook}, "vars": [{"name": "v", "value": "second"}]}),
    );
    space.stack("b", inline(ECHO, json!({"approval": "Auto"})));
    space.ready_after("a", 2);
    space.ready_after("b", 1);
    until_eq(|| space.runners().len(), 1);
    assert_eq!(other.get("stack", "a")["status"]["observedGeneration"], -1);

    let foreign = json!({"name": "x", "key": "x", "namespace": other.name});
    space.edit("b", json!({"vars": [{"name": "v", "valueFrom": {"secretKeyRef": foreign}}]}));
    space.wait_for("b", "ReferenceRefused");
    space.kubectl(&["delete", "stack", "b", "--timeout=180s"]).ok();
    pods.install(&[]);
    other.pending("a");
}

#[test]
fn the_plain_manifests_are_accepted() {
    let pods = Pods::shared();
    let mut apply = pods.command("kubectl");
    apply.args(["apply", "--server-side", "--force-conflicts", "--dry-run=server", "-f", "-"]);
    assert_has(&apply.feed(&shipped("deploy/furrow.yaml")).ok(), "deployment.apps/furrow");
}
