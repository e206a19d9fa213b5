use std::fs;

use serde_json::json;

use crate::approvals::outlast_max_plan_age;
use crate::harness::{Cluster, ECHO, Run, Space, assert_has, inline, message, scratch, until};

#[test]
#[ignore = "long"]
fn a_provider_and_outputs_are_aimed_at_a_cluster_that_another_stack_describes() {
    let (space, cluster) = (Space::new("aimed"), Cluster::elsewhere());
    let far = Space::within(cluster, "far");
    far.as_user("deployer", "edit");
    let (server, authority) = far.server();
    let maker = format!(
        "output \"endpoint\" {{ value = {:?} }}\noutput \"ca\" {{ value = base64encode({authority:?}) }}\n",
        server.trim_start_matches("https://")
    );
    space.stack("maker", inline(&maker, json!({"approval": "Auto"})));
    space.put_secret("access", json!({"token": far.token("deployer", &[]) + "\n"}));
    let output = |name: &str| json!({"stackOutput": {"name": "maker", "output": name}});
    let reference = json!({
        "endpoint": output("endpoint"),
        "certificateAuthority": output("ca"),
        "token": {"secretKeyRef": {"name": "access", "key": "token"}},
    });
    let module = ECHO.to_owned()
        + r#"
resource "kubernetes_config_map_v1" "made" {
  metadata {
    name      = "made"
    namespace = "far"
  }
}
"#;
    let outputs = json!({"secret": {"name": "sent", "namespace": "far", "cluster": reference}});
    space.stack(
        "s",
        inline(&module, json!({"cluster": reference, "outputs": outputs, "onDelete": "Destroy"})),
    );
    let id = space.pending("s");

    // The token of the plan is withdrawn, and the apply gets the next.
    far.kubectl(&["delete", "serviceaccount", "deployer"]).ok();
    far.as_user("second", "edit");
    far.kubectl(&["delete", "rolebinding", "deployer"]).ok();
    space.put_secret("access", json!({"token": far.token("second", &[])}));
    assert_eq!(space.approve("s"), id);
    space.ready("s");
    assert!(!far.get("configmap", "made").is_null());
    assert_eq!(far.secret("sent")["o"], "first");

    space.kubectl(&["delete", "stack", "s", "--wait=false"]).ok();
    space.furrow(&["approve", "s", "--plan", &space.pending("s")]).ok();
    space.kubectl(&["wait", "--for=delete", "--timeout=170s", "stack/s"]).ok();
    assert!(far.get("configmap", "made").is_null() && far.get("secret", "sent").is_null());
}

#[test]
fn a_kubeconfig_that_would_run_a_command_is_refused() {
    let space = Space::new("exec-config");
    let mut config = space.kubectl(&["config", "view", "-o", "json"]).json();
    config["users"][0]["user"] = json!({"exec": {"command": "true"}});
    space.put_secret("access", json!({"config": config.to_string()}));
    let cluster = json!({"kubeconfig": {"secretKeyRef": {"name": "access", "key": "config"}}});
    space.stack("s", inline(ECHO, json!({"cluster": cluster})));
    assert_has(message(&space.wait_for("s", "InvalidInput")), r#"has "exec""#);
}

#[test]
fn a_provider_set_up_from_its_own_module_applies_and_destroys_after_the_plans_token_has_ended() {
    let (space, file) = (Space::new("own-provider"), scratch("own-provider").join("token"));
    space.as_user("module", "edit");
    // No token lasts under ten minutes, but one ends with the Secret that it is bound to.
    let issue = |name: &str| {
        space.put_secret(name, json!({}));
        fs::write(
            &file,
            space.token("module", &["--bound-object-kind=Secret", "--bound-object-name", name]),
        )
        .unwrap();
    };
    let replace = |old: &str, new: &str| {
        let mut config = space.kubectl(&["config", "view", "--raw", "-o", "json"]).json();
        config["users"][0]["user"] = json!({"token": fs::read_to_string(&file).unwrap()});
        fs::write(file.with_file_name("config"), config.to_string()).unwrap();
        space.kubectl(&["delete", "secret", old]).ok();
        until(|| {
            let tried = space
                .client("kubectl", &["get", "configmaps"])
                .env("KUBECONFIG", file.with_file_name("config"))
                .run();
            tried.stderr.contains("logged in").then_some(()).ok_or("the token still works".into())
        });
        issue(new);
        outlast_max_plan_age(&space, "s");
    };
    issue("one");
    let (server, authority) = space.server();
    let module = format!(
        r#"
resource "terraform_data" "cluster" {{ input = {{ endpoint = {server:?}, ca = {authority:?} }} }}
data "local_sensitive_file" "token" {{ filename = {file:?} }}
provider "kubernetes" {{
  host                   = terraform_data.cluster.output.endpoint
  cluster_ca_certificate = terraform_data.cluster.output.ca
  token                  = data.local_sensitive_file.token.content
}}
resource "kubernetes_config_map_v1" "made" {{
  metadata {{
    name      = "made"
    namespace = "own-provider"
  }}
  depends_on = [terraform_data.cluster]
}}
"#
    );
    space.stack("s", inline(&module, json!({"maxPlanAge": "1s", "onDelete": "Destroy"})));
    let id = space.pending("s");
    replace("one", "two");
    assert_eq!(space.approve("s"), id);
    space.ready_after("s", 1);
    assert_eq!(space.phases("s"), ["Applied"]);
    assert!(!space.get("configmap", "made").is_null());

    space.kubectl(&["delete", "stack", "s", "--wait=false"]).ok();
    let id = space.pending("s");
    replace("two", "three");
    space.furrow(&["approve", "s", "--plan", &id]).ok();
    space.kubectl(&["wait", "--for=delete", "--timeout=170s", "stack/s"]).ok();
    assert!(space.get("configmap", "made").is_null());
}
