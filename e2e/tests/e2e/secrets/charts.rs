//! Secrets are followed through a chart's templates.

use serde_json::{Value, json};

use super::modules::assert_lacks;
use crate::harness::{Run, Space, assert_has, chart, message, scratch};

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

#[test]
fn a_word_that_switches_the_chart_is_shown_although_it_is_in_a_secret_document() {
    let space = Space::new("chart-switch");
    let templates = r#"
{{ if ne .Values.architecture "standalone" }}{{ fail "no such architecture" }}{{ end }}
{{ if eq .Values.password "weak" }}{{ end }}
apiVersion: v1
kind: ConfigMap
metadata: {name: app}
data: {mode: {{ .Values.architecture }}, key: {{ .Values.password | upper }}}
---
apiVersion: v1
kind: Secret
metadata: {name: app}
stringData: {fixed: constant, key: {{ .Values.password }}}
"#;
    space.put_secret("in", json!({"values.yaml": "{architecture: standalone, password: weak}"}));
    let document = json!({"secretKeyRef": {"name": "in", "key": "values.yaml"}});
    space.release(chart(templates, json!({"valuesFrom": [document]})));
    let diff = space.planned().join("\n");
    for public in ["+ data.mode = \"standalone\"", "+ data.key = \"(sensitive)\" # from"] {
        assert_has(&diff, public);
    }
    assert_lacks(&diff, &["weak", "was from"]);
}

#[test]
fn an_old_secret_of_a_release_stays_hidden_on_a_fresh_machine_after_its_reference_is_removed() {
    let space = Space::new("chart-fresh");
    let templates = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: app}\ndata: {key: {{ .Values.password | upper }}}";
    let on_a_fresh_machine = |name: &str, command: &[&str], spec: Value| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "in"}, "stringData": {"password": "still-live"}});
        let release = Space::release_manifest("app", chart(templates, spec));
        let file = scratch(&format!("chart-fresh-{name}")).join("all.yaml");
        std::fs::write(&file, format!("{secret}\n---\n{release}")).unwrap();
        space.client("furrow", command).arg("-f").arg(&file).run().stdout
    };
    let plain = |password: &str| json!({"values": {"password": password}});
    on_a_fresh_machine(
        "first",
        &["apply", "--yes"],
        json!({"set": set_from_secret(&["password"])}),
    );
    let removal = on_a_fresh_machine("second", &["apply", "--yes"], plain("plain"));
    assert_has(&removal, "~ data.key = \"(sensitive)\" -> \"PLAIN\"");
    assert_lacks(&removal, &["still-live"]);
    let later = on_a_fresh_machine("third", &["plan"], plain("other"));
    assert_has(&later, "~ data.key = \"PLAIN\" -> \"OTHER\"");
}
