//! Other systems' objects under the chart, with its rights and with real pods.

use serde_json::{Value, json};

use crate::flux::sources::{install_kinds, publish};
use crate::galleybytes::module;
use crate::harness::{Pods, Space, assert_has, message, need, sleeper, until, until_eq};

const GATED: &str = r#"
variable "round" {}
resource "terraform_data" "gated" {
  triggers_replace = var.round
  provisioner "local-exec" { command = "touch /tmp/entered; until test -e /tmp/open; do sleep 0.1; done; rm /tmp/open /tmp/entered" }
}
output "seen" { value = "${path.cwd} ${file("/home/runner/.tool/key")} ${file("/tmp/from-init")}" }
"#;

#[test]
#[ignore = "long"]
fn both_systems_objects_run_in_pods_as_their_specs_shape_them() {
    need("flux");
    let pods = Pods::alone();
    pods.install(&["--set", "compat.flux=true,compat.galleybytes=true"]);
    flux(&pods);
    galleybytes(&pods);
    pods.install(&[]);
}

/// Serves the module as source-controller does.
fn serve(space: &Space) {
    let mut server = sleeper();
    server["containers"][0]["env"] = json!([{"name": "CODE", "value": GATED}]);
    server["containers"][0]["volumeMounts"] = json!([{"name": "a", "mountPath": "/a"}]);
    server["volumes"] = json!([{"name": "a", "emptyDir": {}}]);
    let address = space.start_pod("server", server);
    let script = "cd /a; echo \"$CODE\" >main.tf; tar czf a.tar.gz main.tf; httpd -p 9090 </dev/null >log 2>&1; sha256sum a.tar.gz";
    let digest = format!("sha256:{:.64}", space.exec("server", script).ok());
    let spec = json!({"interval": "1m", "url": "https://127.0.0.1:1/a"});
    space.apply(&json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": "GitRepository", "metadata": {"name": "source"}, "spec": spec}));
    let (url, revision) =
        (format!("http://{address}:9090/a.tar.gz"), format!("main@sha1:{}", "a".repeat(40)));
    publish(
        space,
        "gitrepository",
        json!({"url": url, "path": "a", "revision": revision, "digest": digest, "lastUpdateTime": "2026-01-01T00:00:00Z"}),
    );
}

/// The pod whose apply is at the gate.
fn entered(space: &Space) -> String {
    until(|| {
        let mut runners = space.runners().into_iter();
        runners
            .find(|pod| space.exec(pod, "test -e /tmp/entered").code == Some(0))
            .ok_or(space.get("stack", "app").to_string())
    })
}

fn flux(pods: &Pods) {
    let space = pods.space("front-flux");
    install_kinds(&space);
    serve(&space);
    space.kubectl(&["create", "serviceaccount", "tf-runner"]).ok();
    space.put_secret("inputs", json!({"key": "mapped"}));
    let mut init = sleeper()["containers"][0].take();
    (init["command"], init["volumeMounts"]) = (
        json!(["sh", "-c", "printf first >/tmp/from-init"]),
        json!([{"name": "temp", "mountPath": "/tmp"}]),
    );
    init["securityContext"]
        .as_object_mut()
        .unwrap()
        .extend([("runAsNonRoot".into(), true.into()), ("runAsUser".into(), 1000.into())]);
    let round = |round: u8| json!([{"name": "round", "value": round}]);
    let object = space.flux("app", json!({
        "approvePlan": "auto", "vars": round(1), "writeOutputsToSecret": {"name": "out"}, "storeReadablePlan": "human",
        "fileMappings": [{"secretRef": {"name": "inputs", "key": "key"}, "location": "home", "path": ".tool/key"}],
        "runnerPodTemplate": {"metadata": {"labels": {"team": "a"}}, "spec": {"initContainers": [init]}},
    }));
    let runner = entered(&space);
    let pod = space.get("pod", &runner);
    assert_eq!(
        [&pod["spec"]["serviceAccountName"], &pod["metadata"]["labels"]["team"]],
        ["tf-runner", "a"]
    );
    pods.leader_but(&pods.kill_leader());
    space.exec(&runner, "touch /tmp/open").ok();
    object.ready();
    assert_eq!(space.phases("app"), ["Applied"]);
    assert_eq!(space.secret("out")["seen"], "/tmp/front-flux-app mapped first");

    object.edit(json!({"vars": round(2)}));
    let runner = entered(&space);
    space.exec(&runner, "killall -STOP tofu").ok();
    space.kubectl(&["delete", "pod", &runner, "--force", "--grace-period=0", "--wait=false"]).ok();
    assert_has(message(&object.wait_for("ResourcesInDoubt")), "was deleted");
    until_eq(|| space.lock_holder("app"), Value::Null);
    object.delete();
    object.gone();
    until_eq(|| space.list("runnerprofiles", "").len(), 0);
}

fn galleybytes(pods: &Pods) {
    let space = pods.space("front-galley");
    pods.claim(&space);
    let code = |word: &str| {
        format!(
            r#"
resource "terraform_data" "a" {{}}
output "id" {{ value = "${{terraform_data.a.id}} {word}" }}
"#
        )
    };
    // Refused for its plugin, until it stands as the operator would have left it.
    let spec = json!({"plugins": {"a": {}}, "writeOutputsToStatus": true, "keepLatestPodsOnly": true, "taskOptions": [{"for": ["preinit"], "script": {"inline": "touch ~/tool"}}, {"for": ["preapply"], "script": {"inline": "test -e ~/tool"}}], "credentials": [{"aws": {"irsa": "a-role"}}]});
    let object = space.galley("app", module(&code("one"), spec));
    object.wait_for("InvalidSpec");
    object.leave_as(
        &["finalizer.tf.galleybytes.com"],
        json!({"podNamePrefix": "data", "lastCompletedGeneration": 1}),
    );
    space.patch("pvc", "data", json!({"metadata": {"ownerReferences": [object.owner()]}}));
    for (generation, id) in [(9, "lost"), (10, "kept")] {
        let resource = json!({"mode": "managed", "type": "terraform_data", "name": "a", "provider": "provider[\"terraform.io/builtin/terraform\"]", "instances": [{"schema_version": 0, "attributes": {"id": id}}]});
        let (state, folder) = (
            json!({"version": 4, "serial": 1, "lineage": id, "resources": [resource]}),
            format!("/volumes/front-galley/generations/{generation}/main"),
        );
        pods.on_node(&format!("mkdir -p {folder}; echo '{state}' >{folder}/terraform.tfstate; touch -d '2026-01-{generation:02} 00:00' {folder}/terraform.tfstate"));
    }
    object.edit(json!({"plugins": null}));
    assert_eq!(object.ready()["status"]["outputs"]["id"], "kept one");
    assert_has(
        &space.kubectl(&["logs", "-l", "terraform.galleybytes.com/name=app", "--tail=-1"]).ok(),
        "Apply complete!",
    );
    assert_eq!(space.get("pod", &space.runners()[0])["spec"]["serviceAccountName"], "tf-data-v1");
    assert_eq!(
        space.get("serviceaccount", "tf-data-v1")["metadata"]["annotations"]["eks.amazonaws.com/role-arn"],
        "a-role"
    );
    object.edit(module(&code("two"), json!({})));
    object.wait(|object| {
        object["status"]["outputs"]["id"] == "kept two" && object["status"]["phase"] == "completed"
    });

    // The operator has run again, after the object was handed back to it.
    let resource = json!({"mode": "managed", "type": "terraform_data", "name": "a", "provider": "provider[\"terraform.io/builtin/terraform\"]", "instances": [{"schema_version": 0, "attributes": {"id": "newer"}}]});
    let state = json!({"version": 4, "serial": 100, "lineage": "kept", "resources": [resource]});
    pods.on_node(&format!(
        "cd /volumes/front-galley/generations/10/main; sleep 1; echo '{state}' >terraform.tfstate"
    ));
    object.edit(module(&code("three"), json!({})));
    object.wait(|object| {
        object["status"]["outputs"]["id"] == "newer three"
            && object["status"]["phase"] == "completed"
    });

    object.delete();
    object.gone();
    let state = pods.on_node("cat /volumes/front-galley/front-galley/state/app/terraform.tfstate");
    let state: Value = serde_json::from_str(&state).unwrap();
    assert_eq!([&state["lineage"], &state["resources"]], [&json!("kept"), &json!([])]);
    assert_eq!(space.get("pvc", "data")["metadata"]["ownerReferences"], Value::Null);
}
