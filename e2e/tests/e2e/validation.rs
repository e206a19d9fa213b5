use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::{
    Cluster, ECHO, Repository, Run, Space, assert_has, chart, command, inline, message,
};

fn git(git: Value) -> Value {
    json!({"source": {"git": git}})
}

#[test]
fn the_api_server_and_furrow_validate_refuse_the_same_specs_by_the_fields_name() {
    let space = Space::new("validation");
    let (url, key) = ("https://example.com/infra.git", json!({"name": "a", "key": "b"}));
    let with = |rest: Value| inline(ECHO, rest);
    for (field, spec) in [
        ("source", json!({})),
        ("source", json!({"source": {}})),
        ("source", json!({"source": {"git": {"url": url}, "inline": {"main.tf": ""}}})),
        ("source.inline", json!({"source": {"inline": {}}})),
        ("source.git", git(json!({"url": url, "branch": "a", "tag": "b"}))),
        ("source.git.url", git(json!({"url": ""}))),
        ("source.git.url", git(json!({"url": "https://user:password@example.com/a"}))),
        ("source.git.commit", git(json!({"url": url, "commit": "abc123"}))),
        ("source.git.interval", git(json!({"url": url, "interval": "5 minutes"}))),
        ("path", with(json!({"path": "a/../../b"}))),
        ("path", with(json!({"path": "/etc"}))),
        ("engine.name", with(json!({"engine": {"name": "tofu"}}))),
        ("engine.version", with(json!({"engine": {"version": "latest"}}))),
        ("engine.cliConfig", with(json!({"engine": {"cliConfig": {}}}))),
        ("state.name", with(json!({"state": {"name": "Upper"}}))),
        ("backend.type", with(json!({"backend": {"type": "S 3"}}))),
        ("backend.config[0]", with(json!({"backend": {"config": [{"name": "key"}]}}))),
        ("approval", with(json!({"approval": "auto"}))),
        ("approvePlan", with(json!({"approvePlan": "auto"}))),
        ("driftInterval", with(json!({"driftInterval": "0s"}))),
        ("driftIntervals", with(json!({"driftIntervals": "1m"}))),
        ("vars[0]", with(json!({"vars": [{"name": "v"}]}))),
        (
            "vars[0]",
            with(json!({"vars": [{"name": "v", "value": 1, "valueFrom": {"secretKeyRef": key}}]})),
        ),
        ("vars[0].valueFrom", with(json!({"vars": [{"name": "v", "valueFrom": {}}]}))),
        ("vars[1]", with(json!({"vars": [{"name": "v", "value": 1}, {"name": "v", "value": 2}]}))),
        ("varsFrom[0]", with(json!({"varsFrom": [{}]}))),
        ("envFrom[0].secretRef.name", with(json!({"envFrom": [{"secretRef": {"name": "../a"}}]}))),
        ("env[0].name", with(json!({"env": [{"name": "TF_CLI_ARGS_apply"}]}))),
        ("env[0].name", with(json!({"env": [{"name": "A=B"}]}))),
        (
            "env[0]",
            with(json!({"env": [{"name": "A", "value": "1", "valueFrom": {"secretKeyRef": key}}]})),
        ),
        ("workspace", with(json!({"workspace": "../a"}))),
        ("parallelism", with(json!({"parallelism": 0}))),
        ("historyLimit", with(json!({"historyLimit": 101}))),
        ("retry.limit", with(json!({"retry": {"limit": -1}}))),
        ("outputs.secret.name", with(json!({"outputs": {"secret": {"name": "Upper"}}}))),
        (
            "outputs.secret.keys[0]",
            with(json!({"outputs": {"secret": {"name": "a", "keys": [{"name": "k"}]}}})),
        ),
        ("cluster", with(json!({"cluster": {"endpoint": {"secretKeyRef": key}}}))),
        ("dependsOn[0].name", with(json!({"dependsOn": [{"name": "Upper"}]}))),
        ("rotation.resources", with(json!({"rotation": {"resources": []}}))),
        ("vault.address", with(json!({"vault": {"address": "vault:8200", "role": "a"}}))),
        (
            "source.oci",
            json!({"source": {"oci": {"url": "oci://example.com/a", "tag": "a", "semver": "1.x"}}}),
        ),
        ("source.oci.url", json!({"source": {"oci": {"url": "example.com/a"}}})),
        (
            "source.oci.digest",
            json!({"source": {"oci": {"url": "oci://example.com/a", "digest": "abc"}}}),
        ),
        (
            "source.bucket.endpoint",
            json!({"source": {"bucket": {"name": "abc", "endpoint": "ftp://a"}}}),
        ),
        ("pullRequests.forge", with(json!({"pullRequests": {"forge": "Bitbucket"}}))),
        (
            "pullRequests.name",
            json!({"source": {"git": {"url": url}}, "pullRequests": {"name": "a/b"}}),
        ),
        ("source.helm", json!({"source": {"helm": {"repository": url, "chart": "a"}}})),
    ] {
        refuse(&space, field, Space::manifest("s", spec));
    }
    let with = |rest: Value| chart("", rest);
    for (field, spec) in [
        (
            "source.helm.repository",
            json!({"source": {"helm": {"repository": "stable", "chart": "a"}}}),
        ),
        (
            "source.helm.chart",
            json!({"source": {"helm": {"repository": url, "chart": "stable/a"}}}),
        ),
        ("vars", with(json!({"vars": []}))),
        ("releaseName", with(json!({"releaseName": "a".repeat(54)}))),
        ("targetNamespace", with(json!({"targetNamespace": "a.b"}))),
        ("values", with(json!({"values": ["a"]}))),
        ("valuesFrom[0]", with(json!({"valuesFrom": [{}]}))),
        ("set[0]", with(json!({"set": [{"path": "a"}]}))),
        ("ignore[0].fields", with(json!({"ignore": [{"fields": []}]}))),
        ("dependsOn[0].kind", with(json!({"dependsOn": [{"kind": "HelmRelease", "name": "a"}]}))),
    ] {
        refuse(&space, field, Space::release_manifest("r", spec));
    }
}

#[track_caller]
fn refuse(space: &Space, field: &str, manifest: Value) {
    let manifest = manifest.to_string();
    assert_has(
        &space
            .client("kubectl", &["create", "--dry-run=server", "-f", "-"])
            .feed(&manifest)
            .refused(),
        field,
    );
    let refusal = command("furrow").args(["validate", "-f", "-"]).feed(&manifest).refused();
    assert_has(refusal.lines().next().unwrap(), field);
}

#[test]
fn the_examples_are_valid() {
    let space = Space::new("examples");
    for example in
        ["hello/stack.yaml", "inline.yaml", "password/stack.yaml", "release/release.yaml"]
    {
        let file = xtask::root().join("examples").join(example);
        space.client("kubectl", &["create", "--dry-run=server", "-f"]).arg(&file).run().ok();
        assert_has(&command("furrow").args(["validate", "-f"]).arg(&file).run().ok(), "is valid");
    }
}

#[test]
fn the_example_with_no_repository_is_applied_from_a_kustomize_overlay() {
    let patch = "apiVersion: furrow.dev/v1\nkind: Stack\nmetadata: {name: inline}\nspec: {vars: [{name: ports, value: [8443]}]}\n";
    let files = [
        ("base/kustomization.yaml", "resources: [stack.yaml]"),
        ("base/stack.yaml", &crate::harness::shipped("examples/inline.yaml")),
        (
            "prod/kustomization.yaml",
            "resources: [../base]\nnamePrefix: prod-\npatches: [{path: ports.yaml}]",
        ),
        ("prod/ports.yaml", patch),
        ("broken/kustomization.yaml", "resources: [absent.yaml]"),
    ];
    let folder = Repository::new("kustomize", &files).folder;
    let furrow = |args: &[&str]| command("furrow").args(args).current_dir(&folder).run();
    assert_has(
        &furrow(&["validate", "-f", "prod/kustomization.yaml"]).ok(),
        "stack/prod-inline is valid",
    );
    assert_has(&furrow(&["apply", "-f", "prod", "--yes"]).ok(), "0.0.0.0:8443");
    assert_has(&furrow(&["validate", "-f", "broken"]).refused(), "absent.yaml");
}

#[test]
#[ignore = "long"]
fn an_object_that_is_too_deep_or_unreadable_stops_no_other_even_at_a_restart() {
    let mut cluster = Cluster::own("too-deep", &[]);
    let space = Space::within(&cluster, "too-deep");
    let deep = r#"{"a":"#.repeat(300) + "1" + &"}".repeat(300);
    let stack =
        Space::manifest("deep", inline(ECHO, json!({"vars": [{"name": "v", "value": "DEEP"}]})));
    let release = Space::release_manifest("chart", chart("", json!({"values": "DEEP"})));
    for object in [stack, release] {
        let text = object.to_string().replace(r#""DEEP""#, &deep);
        space.client("kubectl", &["create", "-f", "-"]).feed(&text).ok();
    }
    space.stack("late", inline(ECHO, json!({"suspend": true})));
    space.wait_for("late", "Suspended");
    spoil(&space, "stack/late", json!({"record": {"rotated": LATE}}));
    space.edit("late", json!({"dependsOn": [{"name": "sound"}]}));
    cluster.restart(Signal::TERM, &[]);
    space.stack("sound", inline(ECHO, json!({"approval": "Auto"})));
    space.ready("sound");
    cluster.restart(Signal::TERM, &["--no-controller"]);
    let _controller = cluster.controller("own", &cluster.kubeconfig());
    space.set_v("sound", "second");
    space.ready_after("sound", 2);
    for (name, field) in [("deep", "spec.vars"), ("chart", "spec.values")] {
        let words = crate::harness::until(|| {
            let found = space.furrow(&["get", name, "-o", "json"]).json();
            Some(message(&found).to_owned())
                .filter(|words| !words.is_empty())
                .ok_or(found["status"].to_string())
        });
        assert_has(&words, &format!("{field}: is nested over 64 levels"));
    }
    let listed = space.furrow(&["get"]);
    assert_has(&listed.stderr, "too-deep/late can't be read");
    assert_eq!(listed.ok().lines().count(), 4);
    assert_has(message(&space.wait_for("late", "InvalidSpec")), "too-deep/late can't be read");

    space.edit("sound", json!({"onDelete": "Destroy"}));
    space.kubectl(&["delete", "stack", "sound", "--wait=false"]).ok();
    assert_has(message(&space.wait_for("sound", "AwaitingDependants")), "late");
    a_set_writes_its_other_stacks_and_dismisses_none(&space);
    a_request_is_served_beside_one_that_is_unreadable_or_refused(&space);
}

fn a_request_is_served_beside_one_that_is_unreadable_or_refused(space: &Space) {
    let inputs = json!({"is": "one"});
    space.define(
        "echo",
        json!({"type": "word", "driver": "Echo", "criteria": [{}], "inputs": inputs}),
    );
    for name in ["first", "second", "third"] {
        space.request(name, json!({"type": "word"}));
        space.requested(name, "InvalidSpec");
    }
    let rule = json!({"apiGroups": ["furrow.dev"], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["resourcerequests/status"]});
    let refusal =
        json!({"expression": "object.metadata.name != 'first'", "message": "not the first"});
    for (kind, spec) in [
        (
            "ValidatingAdmissionPolicy",
            json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [refusal]}),
        ),
        (
            "ValidatingAdmissionPolicyBinding",
            json!({"policyName": "first", "validationActions": ["Deny"]}),
        ),
    ] {
        space.apply(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "first"}, "spec": spec}));
    }
    crate::harness::until(|| {
        let patch = r#"{"status": {"secret": "other"}}"#;
        let tried = space.kubectl(&[
            "patch",
            "resourcerequest/first",
            "--subresource=status",
            "--type=merge",
            "--dry-run=server",
            "-p",
            patch,
        ]);
        if tried.stderr.contains("not the first") { Ok(()) } else { Err(tried.stderr.clone()) }
    });
    let late = json!({"type": "Ready", "status": "False", "reason": "Late", "message": "", "lastTransitionTime": LATE});
    spoil(space, "resourcerequest/second", json!({"conditions": [late]}));
    space.serve_from(space, ["shop", "live", "production"]);
    for name in ["second", "third"] {
        space.requested(name, "Provisioned");
    }
}

fn a_set_writes_its_other_stacks_and_dismisses_none(space: &Space) {
    let set = |environments: Value, limit: u32| {
        let template =
            json!({"spec": inline(ECHO, json!({"suspend": true, "historyLimit": limit}))});
        let spec = json!({"template": template, "environments": environments});
        space.apply(&json!({"apiVersion": "furrow.dev/v1", "kind": "StackSet", "metadata": {"name": "app"}, "spec": spec}));
    };
    set(json!([{"name": "a"}, {"name": "b"}, {"name": "c"}]), 5);
    for name in ["app-a", "app-c"] {
        space.wait_for(name, "Suspended");
    }
    spoil(space, "stack/app-a", json!({"record": {"rotated": LATE}}));
    set(json!([{"name": "a"}, {"name": "b"}]), 6);
    assert_has(message(&space.wait_for("stackset/app", "InvalidSpec")), "app-a can't be read");
    assert_eq!(space.get("stack", "app-b")["spec"]["historyLimit"], 6);
    assert!(space.get("stack", "app-c")["metadata"]["deletionTimestamp"].is_null());
}

/// The API server takes this time, and Furrow can't read it.
const LATE: &str = "9999-12-31T23:59:59Z";

#[track_caller]
fn spoil(space: &Space, object: &str, status: Value) {
    let patch = json!({"status": status}).to_string();
    space.kubectl(&["patch", object, "--subresource=status", "--type=merge", "-p", &patch]).ok();
}
