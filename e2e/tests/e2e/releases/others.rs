//! A Release beside other controllers: autoscalers, those that fill fields in, and admission.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::APP;
use crate::harness::{Response, SETTINGS, Space, Tls, WebServer, assert_has, chart, chart_folder};

const SHARED: &str = r#"
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: {{ .Values.replicas | default 2 }}
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: web
        image: example.com/web:1
        env: [{name: A, value: a}, {name: B, value: b}]
        livenessProbe: {httpGet: {port: 80}}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: web}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}
  maxReplicas: 9
---
apiVersion: v1
kind: Secret
metadata: {name: tls}
type: kubernetes.io/tls
data: {tls.crt: "", tls.key: ""}
---
apiVersion: v1
kind: Secret
metadata: {name: plain}
stringData:
  filled: ""
  {{- if not .Values.v }}
  dropped: secret-value
  {{- end }}
"#;

fn replicas(space: &Space) -> Value {
    space.get("deployment", "web")["spec"]["replicas"].clone()
}

fn shares_fields(space: &Space, applies: i64) {
    space.release(chart(&[SETTINGS, SHARED].concat(), json!({"approval": "Auto", "wait": false})));
    space.ready_after(APP, applies);
    space.kubectl(&["scale", "deployment/web", "--replicas=7"]).ok();
    space.patch(
        "secret",
        "tls",
        json!({"stringData": {"tls.crt": "certificate", "tls.key": "key"}}),
    );
    space.patch("secret", "plain", json!({"stringData": {"filled": "later"}}));
    assert_eq!(space.sync(APP), "No drift\n");

    space.edit(APP, json!({"values": {"v": "second"}}));
    space.ready_after(APP, applies + 1);
    assert_eq!((replicas(space), &*space.secret("tls")["tls.key"]), (json!(7), "key"));
    assert_eq!(space.secret("plain"), [("filled".into(), "later".into())].into());
    assert_has(
        &space.furrow(&["diff", "app", "--run", &(applies + 1).to_string()]).ok(),
        "data.dropped",
    );

    space.edit(APP, json!({"values": {"replicas": 3}}));
    space.ready_after(APP, applies + 2);
    assert_eq!(replicas(space), 3);
}

#[test]
fn autoscaled_replicas_and_filled_fields_stay_until_the_chart_changes_them() {
    shares_fields(&Space::new("shared-fields"), 1);
}

#[test]
fn they_also_stay_in_a_release_that_helm_applies_on_the_clients_side() {
    let (space, folder) =
        (Space::new("shared-client"), chart_folder("shared-client", &[SETTINGS, SHARED].concat()));
    space.helm(&["install", "app", folder.to_str().unwrap(), "--server-side=false"]).ok();
    shares_fields(&space, 0);
}

#[test]
fn a_field_that_comes_back_after_two_repairs_is_reported_and_left_whoever_sets_it() {
    let space = Space::new("contested");
    let unscaled = SHARED.replace("kind: Deployment, name: web", "kind: Deployment, name: other");
    space.release(chart(
        &[SETTINGS, &unscaled].concat(),
        json!({"approval": "Auto", "wait": false}),
    ));
    space.ready_after(APP, 1);
    for (round, expected) in [(2, 2), (3, 2), (3, 7)] {
        let scale = [
            "patch",
            "deployment/web",
            "--field-manager=kube-controller-manager",
            "-p",
            r#"{"spec": {"replicas": 7, "template": {"spec": {"containers": [
                {"name": "web", "livenessProbe": null, "env": [{"name": "A", "$patch": "delete"}]}
            ]}}}}"#,
        ];
        space.kubectl(&scale).ok();
        space.sync(APP);
        space.ready_after(APP, round);
        assert_eq!(replicas(&space), expected);
    }
    space.patch("configmap", "app", json!({"data": {"v": "by hand"}}));
    space.kubectl(&["set", "image", "deployment/web", "web=example.com/web:edited"]).ok();
    space.sync(APP);
    let warnings = space.ready_after(APP, 4)["status"]["warnings"].to_string();
    for field in ["Deployment/web spec.replicas", "env[A]", "livenessProbe"] {
        assert_has(&warnings, field);
    }
    assert_eq!((replicas(&space), space.setting()), (json!(7), json!("first")));
}

#[test]
fn what_admission_adds_is_no_drift_and_outlasts_an_upgrade() {
    let space = Space::new("admitted");
    let server = WebServer::start(Tls::On, |request| {
        let review = &request.json()["request"];
        let patch = match review["operation"].as_str() {
            Some("CREATE") => {
                json!([{"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "mirror.test/web:1"}])
            }
            _ => {
                json!([{"op": "add", "path": "/metadata/annotations/seen", "value": review["uid"]}])
            }
        };
        let response = json!({"uid": review["uid"], "allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(patch.to_string())});
        Response::json(
            200,
            json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
        )
    });
    let hook = json!({
        "name": "admitted.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None", "failurePolicy": "Ignore", "timeoutSeconds": 30,
        "clientConfig": {"url": server.url, "caBundle": STANDARD.encode(&server.certificate)},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": space.name}},
        "rules": [{"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["CREATE", "UPDATE"], "resources": ["deployments"]}],
    });
    space.apply(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration", "metadata": {"name": "admitted"}, "webhooks": [hook]}));
    let image = || {
        space.get("deployment", "web")["spec"]["template"]["spec"]["containers"][0]["image"].clone()
    };
    space.release(chart(&[SETTINGS, SHARED].concat(), json!({"approval": "Auto", "wait": false})));
    assert_eq!(space.ready_after(APP, 1)["status"]["warnings"], Value::Null);
    space.edit(APP, json!({"values": {"replicas": 3}}));
    space.ready_after(APP, 2);
    assert_eq!((image(), replicas(&space)), (json!("mirror.test/web:1"), json!(3)));
}
