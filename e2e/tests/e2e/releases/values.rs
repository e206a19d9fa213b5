use std::fs;

use serde_json::{Value, json};

use super::APP;
use crate::harness::{Run, Space, age_key, assert_has, chart, command, inline, message, scratch};

/// Every value as JSON, and some as a template prints them.
const ALL: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data:
  v: {{ toJson .Values | quote }}
  large: "{{ .Values.large }}"
  text: |
    {{- .Values.pem | default "" | trim | nindent 4 }}
---
"#;

fn given(space: &Space) -> Value {
    serde_json::from_str(space.setting().as_str().unwrap()).unwrap()
}

#[test]
fn values_reach_the_chart_unchanged_from_every_source_and_in_order() {
    let space = Space::new("chart-values");
    let pem = "-----BEGIN CERTIFICATE-----\nAB,CD=\n-----END CERTIFICATE-----\n";
    space.stack(
        "giver",
        inline(
            r#"output "o" { value = { list = ["007", 7, true], big = 12345678901234567891 } }"#,
            json!({"approval": "Auto"}),
        ),
    );
    space.put_config_map(
        "given",
        json!({"doc": "\u{feff}order: {b: from, c: from}\r\n", "zeros": "007", "pem": pem}),
    );
    let key = |key: &str| json!({"configMapKeyRef": {"name": "given", "key": key}});
    let spec = json!({
        "approval": "Auto",
        "source": {"inline": {"prod.yaml": "order: {a: file, b: file}\nold: on\n", "values.yaml": "order: {own: chart, a: chart}"}},
        "valuesFiles": ["prod.yaml"],
        "valuesFrom": [key("doc")],
        "values": {"order": {"c": "inline", "d": "inline"}, "comma": "a,b", "word": "true", "large": 10_000_000, "with.dot": 1},
        "set": [
            {"path": "order.d", "value": "set"},
            {"path": r#"notes["example.com/a"]"#, "valueFrom": key("zeros")},
            {"path": "pem", "valueFrom": key("pem")},
            {"path": "typed[0]", "valueFrom": {"stackOutput": {"name": "giver", "output": "o"}}},
        ],
    });
    space.release(chart(ALL, spec));
    space.ready(APP);
    let expected = json!({
        "order": {"own": "chart", "a": "file", "b": "from", "c": "inline", "d": "set"},
        "old": true, "comma": "a,b", "word": "true", "large": 10_000_000, "with.dot": 1,
        "notes": {"example.com/a": "007"}, "pem": pem,
        "typed": [{"list": ["007", 7, true], "big": "12345678901234567891"}],
    });
    assert_eq!(given(&space), expected);
    let data = &space.get("configmap", "app")["data"];
    assert_eq!([&data["large"], &data["text"]], ["10000000", pem]);

    space.put_config_map("given", json!({"doc": "- a list", "zeros": "", "pem": ""}));
    assert_has(message(&space.wait_for(APP, "InvalidInput")), "spec.valuesFrom[0] is not a map");
}

#[test]
fn secrets_are_masked_wherever_they_land() {
    let (space, folder) = (Space::new("chart-secrets"), scratch("chart-secrets"));
    let (key, recipient) = age_key();
    fs::write(folder.join("s.yaml"), "sealed: s3cr3t-sops\nopen_unencrypted: in-the-clear\n")
        .unwrap();
    let sealed = command("sops")
        .args(["--encrypt", "--age", &recipient])
        .arg(folder.join("s.yaml"))
        .run()
        .ok();
    let secret = |one: &str| json!({"a.agekey": key, "doc": "whole: s3cr3t-doc", "one": one});
    space.put_secret("given", secret("s3cr3t-old"));
    let key = |key: &str| json!({"secretKeyRef": {"name": "given", "key": key}});
    let templates = ALL.to_owned()
        + r#"
apiVersion: v1
kind: Secret
metadata:
  name: made
  annotations: {copy: s3cr3t-chart, encoded: {{ b64enc (print "user:" .Values.one) }}}
stringData: {own: s3cr3t-chart, short: ab}
{{ if .Values.refuse }}{{ fail .Values.one }}{{ end }}
"#;
    let spec = json!({
        "source": {"inline": {"s.yaml": sealed}},
        "valuesFiles": ["s.yaml"],
        "decryption": {"secretRef": {"name": "given"}},
        "valuesFrom": [key("doc")],
        "set": [{"path": "one", "valueFrom": key("one")}],
    });
    space.release(chart(&templates, spec));
    let mut shown = space.planned().join("\n");
    assert_has(&shown, "+ data.short = (sensitive)");
    assert_has(&shown, "in-the-clear");
    space.approve(APP);
    space.ready(APP);
    assert_eq!(
        ["sealed", "whole", "one"].map(|name| given(&space)[name].clone()),
        ["s3cr3t-sops", "s3cr3t-doc", "s3cr3t-old"]
    );

    space.put_secret("given", secret("s3cr3t-new"));
    shown += &space.planned().join("\n");
    space.edit(APP, json!({"values": {"refuse": true}}));
    assert_has(message(&space.wait_for(APP, "PlanFailed")), "(sensitive)");
    space.announced("PlanFailed");
    shown += &space.kubectl(&["get", "events,runs", "-o", "json"]).ok();
    shown += &json!([
        space.get("release", "app")["status"],
        space.list("configmaps", "furrow.dev/subject-uid")
    ])
    .to_string();
    // The second is the base64 of "user:s3cr3t".
    assert!(!shown.contains("s3cr3t") && !shown.contains("dXNlcjpzM2NyM3"), "{shown}");
}
