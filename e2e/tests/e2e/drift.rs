use serde_json::{Value, json};

use crate::harness::{Space, assert_has, condition, inline, message, scratch};

/// A module that makes the ConfigMap `made` in the namespace, with `v` as its text.
pub fn config_map_module(space: &Space) -> String {
    let namespace = &space.name;
    format!(
        r#"
variable "v" {{ default = "from Git" }}
resource "kubernetes_config_map_v1" "made" {{
  metadata {{
    name      = "made"
    namespace = "{namespace}"
  }}
  data = {{ text = var.v }}
}}
"#
    )
}

pub fn edit_by_hand(space: &Space) {
    space.patch("configmap", "made", json!({"data": {"text": "by hand"}}));
}

pub fn text(space: &Space) -> Value {
    space.get("configmap", "made")["data"]["text"].clone()
}

#[test]
fn under_manual_drift_is_offered_as_a_plan() {
    let space = Space::new("drift-manual");
    let spec = json!({"engine": {"name": "Terraform"}, "driftInterval": "2s"});
    space.stack("s", inline(&config_map_module(&space), spec));
    space.approve("s");
    space.ready("s");
    edit_by_hand(&space);
    assert_has(message(&space.wait_for("s", "AwaitingApproval")), "Drift found");
    assert_has(&space.furrow(&["diff", "s"]).ok(), r#"~ data.text = "by hand" -> "from Git""#);
    assert_eq!(text(&space), "by hand");
    space.approve("s");
    assert_eq!(text(&space), "from Git");
}

#[test]
fn under_report_drift_is_only_shown_and_a_changed_input_still_applies() {
    let space = Space::new("drift-report");
    let spec = json!({"approval": "Auto", "drift": "Report", "driftInterval": "2s"});
    space.stack("s", inline(&config_map_module(&space), spec));
    space.ready("s");
    edit_by_hand(&space);
    let stack = space.wait_for("s", "DriftDetected");
    assert_eq!(
        (&condition(&stack, "Ready")["status"], &stack["status"]["pendingPlan"]),
        (&json!("False"), &Value::Null)
    );
    assert_has(&space.furrow(&["diff", "s"]).ok(), r#""by hand" -> "from Git""#);

    space.sync("s");
    assert_eq!(space.phases("s"), ["Applied", "Reported"]);
    let id = space.runs("s")[1]["spec"]["plan"]["id"].clone();
    assert_has(
        &space.furrow(&["approve", "s", "--plan", id.as_str().unwrap()]).refused(),
        "only a report",
    );
    assert_eq!(text(&space), "by hand");

    space.set_v("s", "new");
    space.ready_after("s", 2);
    assert_eq!(text(&space), "new");
}

#[test]
fn a_slow_repair_whose_last_state_equals_its_first_is_applied_once() {
    let (space, folder) = (Space::new("drift-slow"), scratch("drift-slow"));
    let (a, b) = (folder.join("a"), folder.join("b"));
    // The pause lets the state with one file be stored. Terraform gives the last the same serial.
    let module = format!(
        r#"
resource "local_file" "a" {{
  content  = "a"
  filename = {a:?}
}}
resource "local_file" "b" {{
  content  = local_file.a.content
  filename = {b:?}
  provisioner "local-exec" {{ command = "sleep 3" }}
}}"#
    );
    space.stack("s", inline(&module, json!({"approval": "Auto", "engine": {"name": "Terraform"}})));
    space.ready("s");
    std::fs::remove_dir_all(&folder).unwrap();
    assert_eq!(space.sync("s"), "No drift\n");
    assert_eq!(space.phases("s"), ["Applied", "Applied"]);
}
