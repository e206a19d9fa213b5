//! Requests, with the rights that the chart gives the controller and its users.

use serde_json::json;

use crate::harness::{ECHO, Pods, Run, assert_has, helm, message, until_eq, yaml};

#[test]
fn editors_get_resources_in_pods_that_the_definition_shapes_and_all_goes_with_their_requests() {
    let pods = Pods::shared();
    let platform = pods.space("pod-platform");
    let runner = json!({"podTemplate": {"metadata": {"labels": {"team": "${context.app.id}"}}}});
    let inputs = json!({"script": ECHO, "variables": {"v": "${context.app.id}"}, "runner": runner});
    platform.define("echo", json!({"type": "echo", "driver": "OpenTofu", "criteria": [{}], "approval": "Auto", "inputs": inputs}));
    for app in ["pod-shop", "pod-blog"] {
        let tenant = pods.space(app);
        tenant.serve_from(&platform, [app, "live", "production"]);
        let editor = tenant.as_user("editor", "furrow-editor");
        editor.request("e", json!({"type": "echo"}));
        if app == "pod-shop" {
            assert_has(
                message(&editor.requested("e", "StorageFailed")),
                "the chart's platformNamespace",
            );
            let rendered =
                yaml(&helm("template", &["--set", "platformNamespace=pod-platform"]).run().ok());
            rendered
                .iter()
                .filter(|one| one["metadata"]["namespace"] == "pod-platform")
                .for_each(|one| platform.apply(one));
        }
        assert_eq!(editor.requested("e", "Provisioned")["status"]["outputs"]["o"], app);
        assert_has(&editor.furrow(&["explain", "e"]).ok(), "chosen  echo");
        assert!(!platform.list("pods", &format!("team={app}")).is_empty());
        editor.kubectl(&["delete", "resourcerequest", "e", "--timeout=170s"]).ok();
    }
    until_eq(|| platform.kubectl(&["get", "stacks,runnerprofiles", "-o", "name"]).ok(), "");
}
