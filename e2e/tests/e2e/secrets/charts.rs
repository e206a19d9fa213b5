//! Secrets are followed through a chart's templates.

use serde_json::{Value, json};

use super::modules::assert_lacks;
use crate::harness::{Space, assert_has, chart, message};

const APP: &str = "release/app";

fn set_from_secret(names: &[&str]) -> Value {
    let set = |name: &&str| json!({"path": name, "valueFrom": {"secretKeyRef": {"name": "in", "key": name}}});
    names.iter().map(set).collect()
}

#[test]
fn what_a_chart_makes_of_a_secret_is_hidden_in_new_values_old_values_names_and_errors() {
    let space = Space::new("chart-derived");
    let templates = r#"
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data:
  upper: {{ .Values.password | upper }}
  cut: {{ .Values.password | trunc 21 }}
  url: pg://{{ .Values.user | title }}@{{ .Values.host }}/db
  file: |
    host={{ .Values.host }}
    key={{ .Values.password | sha1sum }}
  port: "5432"
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ .Values.user | trunc 9 }}}
{{ if eq .Values.host "refuse" }}{{ fail (printf "no good: %s" (upper .Values.password)) }}{{ end }}
{{ if and (eq .Values.host "picky") (hasPrefix "sec" .Values.password) }}{{ fail (printf "this one is weak: %s" (swapcase .Values.password)) }}{{ end }}
"#;
    let put = |password: &str| {
        space.put_secret("in", json!({"password": password, "user": "quartermaster"}))
    };
    let secrets = ["first-long", "second-long", "quarterma"];
    put("first-long-password-0123456789");
    space.release(chart(
        templates,
        json!({"set": set_from_secret(&["password", "user"]), "values": {"host": "db1"}}),
    ));
    let mut shown = space.planned().join("\n");
    for public in [
        "+ data.upper = \"(sensitive)\" # from the value password (Secret \"in\")\n",
        "+ data.url = \"pg://(sensitive)@db1/db\" # from the value user (Secret \"in\")\n",
        "+ host=db1\n+ key=(sensitive)",
        "+ data.port = \"5432\"",
        "+ ServiceAccount/(sensitive ",
    ] {
        assert_has(&shown, public);
    }
    space.approve(APP);
    space.ready(APP);
    shown += &space.furrow(&["logs", "app"]).ok();

    put("second-long-password-0123456789");
    for (host, words) in
        [("refuse", "no good: (sensitive)"), ("picky", "this one is weak: (sensitive)")]
    {
        space.edit(APP, json!({"values": {"host": host}}));
        let failed = space.wait_for(APP, "PlanFailed");
        assert_has(message(&failed), words);
        shown += &(failed["status"].to_string() + &space.furrow(&["logs", "app"]).ok());
    }

    // Nothing is secret any more, and what was is still live.
    space.edit(
        APP,
        json!({"set": null, "values": {"host": "db2", "password": "none", "user": "plain"}}),
    );
    let diff = space.planned().join("\n");
    assert_has(&diff, "~ data.upper = \"(sensitive)\" -> \"NONE\" # was from the value password");
    assert_has(&diff, "- host=db1");
    assert_lacks(
        &(shown + &diff + &space.kubectl(&["get", "events,runs", "-o", "json"]).ok()),
        &secrets,
    );
}

#[test]
fn every_value_is_hidden_if_the_chart_takes_only_the_real_secret() {
    let space = Space::new("chart-blind");
    let templates = r#"
{{ if ne (sha1sum .Values.password | trunc 8) "f3bbbd66" }}{{ fail "wrong password" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data: {cut: {{ .Values.password | trunc 4 | upper }}}
"#;
    space.put_secret("in", json!({"password": "hunter2"}));
    space.release(chart(templates, json!({"set": set_from_secret(&["password"])})));
    let diff = space.planned().join("\n");
    for public in ["+ ConfigMap/app", "+ data.cut = \"(sensitive)\"", "Every value is hidden"] {
        assert_has(&diff, public);
    }
    assert_lacks(&diff, &["hunt"]);
}
