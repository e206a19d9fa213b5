//! A StackSet and its outputs, with the rights that the chart gives.

use serde_json::json;

use crate::harness::{ECHO, Pods, inline, sleeper, until_eq};

#[test]
fn a_sets_stack_feeds_a_config_map_and_its_workload_comes_back_with_the_new_value() {
    let pods = Pods::shared();
    let space = pods.space("fed");
    let mut pod = sleeper();
    pod["containers"][0]["envFrom"] = json!([{"configMapRef": {"name": "dev"}}]);
    let labels = json!({"app": "web"});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    space.apply(&json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": spec}));
    let (editor, outputs) = (
        space.as_user("editor", "furrow-editor"),
        json!({"configMap": {"name": "${environment.name}", "restart": [{"name": "web"}]}}),
    );
    for (value, versions) in [("one", 1), ("two", 2)] {
        let spec = inline(
            ECHO,
            json!({"approval": "Auto", "outputs": outputs, "vars": [{"name": "v", "value": value}]}),
        );
        let spec =
            json!({"template": {"spec": spec}, "environments": [{"name": "dev"}], "promotion": {}});
        editor.apply(&json!({"apiVersion": "furrow.dev/v1", "kind": "StackSet", "metadata": {"name": "app"}, "spec": spec}));
        until_eq(|| space.exec("deployment/web", "echo -n $o").stdout, value);
        assert_eq!(space.list("replicasets", "app=web").len(), versions);
    }
    editor.kubectl(&["delete", "stackset", "app", "--timeout=170s"]).ok();
}
