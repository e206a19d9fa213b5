//! After an apply, the change in the live objects is the diff, whichever way Helm applies.

use std::collections::BTreeMap;
use std::fs;

use serde_json::{Value, json};

use crate::harness::{Run, Space, assert_alike, assert_has, chart, chart_folder, patched, scratch};

/// Each value is one object.
const TEMPLATE: &str = "{{ range .Values.objects }}---\n{{ toJson . }}\n{{ end }}";
const KINDS: &str = "deployments,services,configmaps,roles,gitrepositories";

fn object(version: &str, kind: &str, name: &str, mut rest: Value) -> Value {
    (rest["apiVersion"], rest["kind"], rest["metadata"]["name"]) =
        (version.into(), kind.into(), name.into());
    rest
}

fn first_objects() -> Value {
    let env = json!([{"name": "A", "value": "1"}, {"name": "MODE", "value": "safe"}, {"name": "B", "value": "2"}]);
    let container = json!({"name": "web", "image": "example.com/web:1", "args": ["-a", "-b"], "env": env, "ports": [{"containerPort": 80}]});
    let pod = json!({
        "containers": [container, {"name": "side", "image": "example.com/side:1"}],
        "volumes": [{"name": "files", "emptyDir": {}}],
        "tolerations": [{"key": "a", "operator": "Exists"}, {"key": "b", "operator": "Exists"}],
    });
    let labels = json!({"app": "web"});
    let spec = json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    let rule = |kind: &str| json!({"apiGroups": [""], "resources": [kind], "verbs": ["get"]});
    json!([
        object("apps/v1", "Deployment", "web", json!({"spec": spec})),
        object(
            "v1",
            "Service",
            "web",
            json!({"spec": {"clusterIP": "None", "ports": [{"name": "a", "port": 80}, {"name": "b", "port": 81}]}})
        ),
        object(
            "v1",
            "ConfigMap",
            "files",
            json!({"data": {"a.yaml": "db:\n  host: a\n  port: 1\n", "b": "text", "c": "{\"on\":true}"}})
        ),
        object(
            "rbac.authorization.k8s.io/v1",
            "Role",
            "reader",
            json!({"rules": [rule("pods"), rule("services")]})
        ),
        object(
            "source.toolkit.fluxcd.io/v1",
            "GitRepository",
            "custom",
            json!({"spec": {"interval": "1h", "url": "https://example.com/a", "ref": {"branch": "a"}}})
        ),
        object("v1", "ConfigMap", "going", json!({"data": {"a": "b"}})),
    ])
}

fn edit(objects: &mut Value) {
    let pod = &mut objects[0]["spec"]["template"]["spec"];
    pod["containers"].as_array_mut().unwrap().pop();
    pod["containers"][0]["env"] = json!([{"name": "MODE", "value": "open"}, {"name": "C", "value": "3"}, {"name": "A", "value": "1"}]);
    (pod["containers"][0]["args"], pod["containers"][0]["ports"]) =
        (json!(["-b", "-c"]), json!([{"containerPort": 8080}]));
    pod["volumes"] = json!([{"name": "files", "configMap": {"name": "files"}}]);
    pod["tolerations"].as_array_mut().unwrap().remove(0);
    objects[1]["spec"]["ports"] = json!([{"name": "b", "port": 81, "targetPort": 8080}]);
    objects[2]["data"] = json!({"a.yaml": "db:\n  host: b\n  port: 1\n", "c": "{\"on\":false}"});
    objects[3]["rules"]
        .as_array_mut()
        .unwrap()
        .insert(0, json!({"apiGroups": [""], "resources": ["secrets"], "verbs": ["list"]}));
    objects[4]["spec"]["ref"] = json!({"tag": "v1"});
    objects.as_array_mut().unwrap().pop();
}

/// A release that plain Helm has installed, and that `furrow apply` takes on.
struct Adopted {
    space: Space,
    folder: std::path::PathBuf,
}

impl Adopted {
    fn install(name: &str, objects: &Value, is_server_side: bool) -> Self {
        let (space, folder) = (Space::new(name), chart_folder(name, TEMPLATE));
        let flags =
            [format!("--server-side={is_server_side}"), format!("--set-json=objects={objects}")];
        space.client("helm", &["install", "app", folder.to_str().unwrap()]).args(flags).run().ok();
        Self { space, folder: scratch(name) }
    }

    fn live(&self) -> BTreeMap<String, Value> {
        let list = self.space.kubectl(&["get", KINDS, "-o", "json"]).json();
        let named = |object: &Value| {
            let mut object = object.clone();
            object["status"].take();
            for key in ["resourceVersion", "generation", "managedFields"] {
                object["metadata"][key].take();
            }
            // The Deployment's controller counts in this one.
            object["metadata"]["annotations"]["deployment.kubernetes.io/revision"].take();
            (
                format!(
                    "{}/{}",
                    object["kind"].as_str().unwrap(),
                    object["metadata"]["name"].as_str().unwrap()
                ),
                object,
            )
        };
        list["items"].as_array().unwrap().iter().map(named).collect()
    }

    /// Applies the chart with these objects, holds the diff against the cluster, and returns it as text.
    #[track_caller]
    fn apply(&self, objects: &Value) -> String {
        let spec = chart(TEMPLATE, json!({"wait": false, "values": {"objects": objects}}));
        fs::write(self.folder.join("app.json"), Space::release_manifest("app", spec).to_string())
            .unwrap();
        let mut told = self.live();
        let mut apply =
            self.space.client("furrow", &["apply", "-f", "app.json", "--yes", "-o", "json"]);
        let output = apply.current_dir(&self.folder).run();
        let text = output.stderr.clone();
        for entry in output.json()["results"][0]["diff"]["changes"].as_array().into_iter().flatten()
        {
            let address = entry["address"].as_str().unwrap();
            let old = told.remove(address).unwrap();
            told.extend(
                (entry["action"] != "Delete")
                    .then(|| (address.into(), patched(&old, &entry["fields"]))),
            );
        }
        assert_alike(&json!(told), &json!(self.live()), &text);
        text
    }
}

fn compare(name: &str, is_server_side: bool) {
    let mut objects = first_objects();
    let release = Adopted::install(name, &objects, is_server_side);
    assert_has(&release.apply(&objects), "No changes");
    let drift = || {
        release
            .space
            .kubectl(&["set", "env", "deployment/web", "-c", "web", "A=edited", "OTHERS=kept"])
            .ok();
        release.space.patch("gitrepository", "custom", json!({"spec": {"interval": "2h"}}));
    };
    drift();
    assert_has(&release.apply(&objects), "2 to update");
    drift();
    edit(&mut objects);
    let diff = release.apply(&objects);
    assert_has(&diff, "5 to update, 1 to delete");
    assert_has(&diff, r#"~ data["a.yaml"].db.host = "a" -> "b""#);
    assert!(!diff.contains("services"), "a new rule shifts no other:\n{diff}");
}

#[test]
fn under_server_side_apply() {
    compare("compared-server", true);
}

#[test]
fn under_client_side_apply() {
    compare("compared-client", false);
}

#[test]
fn a_variable_that_is_set_twice_is_no_drift_and_the_diff_shows_what_dropping_one_does() {
    let mut objects = json!([first_objects()[0]]);
    let env = "/0/spec/template/spec/containers/0/env";
    objects
        .pointer_mut(env)
        .unwrap()
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "MODE", "value": "fast"}));
    let release = Adopted::install("compared-twice", &objects, false);
    assert_has(&release.apply(&objects), "No changes");
    objects.pointer_mut(env).unwrap().as_array_mut().unwrap().pop();
    let diff = release.apply(&objects);
    // Helm's patch deletes both, and the next plan brings one back.
    assert!(diff.contains("\"safe\"") && diff.contains("\"fast\""), "{diff}");
    assert_has(
        &release.apply(&objects),
        "+ spec.template.spec.containers[web].env[MODE].value = \"safe\"",
    );
}
