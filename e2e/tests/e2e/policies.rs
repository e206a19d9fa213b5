//! Rules over plans.

use std::fs;

use serde_json::{Value, json};

use crate::harness::{
    ECHO, Gitea, Run, SETTINGS, Space, assert_has, chart, command, condition, inline, message,
    scratch, shipped, until_eq,
};
use crate::pull_requests::module;

const REPLACED: &str = r#"
variable "v" { default = "first" }
resource "terraform_data" "database" { triggers_replace = var.v }
"#;

fn rule(expression: &str, effect: &str) -> Value {
    json!({"rules": [{"name": "r", "expression": expression, "effect": effect}]})
}

#[test]
fn no_route_applies_a_plan_that_the_operators_rule_denies() {
    let space = Space::new("denied");
    let example =
        shipped("examples/policies/databases.yaml").replace("aws_db_instance", "terraform_data");
    let example = format!("{example}  namespaces: [denied]\n");
    space.home().client("kubectl", &["apply", "-f", "-"]).feed(&example).ok();
    space.stack("s", inline(REPLACED, json!({"approval": "Auto", "onDelete": "Destroy"})));
    space.ready_after("s", 1);

    // A tenant's Policy of the same name only adds to the operator's.
    space.policy("databases", rule("true", "Deny"));
    space.set_v("s", "second");
    let words = "The rule databases/keep denies the plan: A database is never deleted or replaced (terraform_data.database)";
    let stack = space.wait_for("s", "PolicyDenied");
    assert_has(message(&stack), words);
    assert_eq!(condition(&stack, "Stalled")["status"], "True");
    assert_has(&space.furrow(&["diff", "s"]).ok(), words);

    let run = space.runs("s").pop().unwrap();
    let (id, name) =
        (run["spec"]["plan"]["id"].as_str().unwrap(), run["metadata"]["name"].as_str().unwrap());
    assert_has(
        &space.furrow(&["approve", "s", "--plan", id]).refused(),
        "is denied by the rule databases/keep",
    );
    assert_has(
        &space.furrow(&["override", "s", "--reason", "now"]).refused(),
        "no plan of s waits",
    );
    let decision = json!({"spec": {"decision": {"plan": id, "verdict": "Approve", "by": "admin"}}})
        .to_string();
    assert_has(
        &space.kubectl(&["patch", "run", name, "--type=merge", "-p", &decision]).refused(),
        "does not wait",
    );
    space.edit("s", json!({"approvePlan": id}));
    space.wait_for("s", "PolicyDenied");
    space.set_v("s", "first");
    space.ready_after("s", 1);
    space.furrow(&["sync", "s", "--replace", "terraform_data.database"]).ok();
    space.announced("An operation was dropped");
    assert_has(space.ready_after("s", 1)["status"]["warnings"][0].as_str().unwrap(), words);
    space.kubectl(&["delete", "stack", "s", "--wait=false"]).ok();
    until_eq(|| space.phases("s"), ["Applied", "Reported", "Reported", "Reported"]);
    assert_eq!(space.wait_for("s", "PolicyDenied")["status"]["record"]["applies"], 1);

    space.home().kubectl(&["delete", "policy", "databases"]).ok();
    until_eq(|| space.get("stack", "s"), Value::Null);
}

#[test]
fn a_rule_can_demand_a_person_and_one_that_is_new_or_broken_stops_a_waiting_plan() {
    let space = Space::new("demanded");
    space.stack(
        "s",
        inline(
            ECHO,
            json!({"approval": "Auto", "policy": rule("summary.create == 0", "RequireApproval")}),
        ),
    );
    let id = space.pending("s");
    space.edit("s", json!({"approvePlan": id}));
    assert_has(message(&space.wait_for("s", "AwaitingApproval")), "because of the rule r");

    let mut broken = rule("changes[0].after.nothing", "RequireApproval");
    broken["namespaceLabels"] = json!({"demanded": "yes"});
    space.home().policy("demanded", broken);
    assert_has(&space.sync("s"), "waits for approval");
    space.kubectl(&["label", "namespace", "demanded", "demanded=yes"]).ok();
    assert_has(
        message(&space.wait_for("s", "PolicyDenied")),
        "demanded/r can't be evaluated, and so denies the plan: there is no key nothing",
    );
    assert_eq!(space.phases("s"), ["Superseded", "Reported"]);

    space.home().kubectl(&["delete", "policy", "demanded"]).ok();
    space.approve("s");
    space.set_v("s", "second");
    space.ready_after("s", 2);
    let routes = space.runs("s").into_iter().map(|run| run["status"]["approval"]["via"].clone());
    assert_eq!(json!(Vec::from_iter(routes)), json!([null, null, "Run", "Policy"]));
}

#[test]
fn the_operators_rule_for_a_namespace_holds_for_what_that_namespace_requests() {
    let (platform, tenant) = (Space::new("judged-platform"), Space::new("judged-request"));
    tenant.serve_from(&platform, ["shop", "live", "production"]);
    let mut policy = rule("'reviewed' in stack.labels", "Deny");
    policy["namespaces"] = json!(["judged-req*"]);
    tenant.home().policy("requests", policy);
    platform.define("queue", json!({"type": "queue", "driver": "OpenTofu", "criteria": [{}], "approval": "Auto", "inputs": {"script": ECHO}}));
    tenant.request("orders", json!({"type": "queue"}));
    let stack = tenant.stack_of("orders", 0);
    assert_has(message(&platform.wait_for(&stack, "PolicyDenied")), "requests/r denies");
    platform.kubectl(&["label", "stack", &stack, "reviewed=yes"]).ok();
    tenant.requested("orders", "Provisioned");
}

#[test]
fn a_releases_objects_and_changed_fields_are_judged_too() {
    let space = Space::new("judged-release");
    let expression = "!changes.exists(one, one.type == 'ConfigMap' && one.action == 'update' && one.after['data.v'] == 'bad')";
    space.policy("charts", rule(expression, "Deny"));
    space.release(chart(SETTINGS, json!({"approval": "Auto"})));
    space.ready_after("release/app", 1);
    space.edit("release/app", json!({"values": {"v": "bad"}}));
    assert_has(message(&space.wait_for("release/app", "PolicyDenied")), "charts/r denies the plan");
    assert_eq!(space.setting(), "first");
}

#[test]
fn with_no_cluster_the_verdicts_are_shown_and_a_denied_plan_is_not_applied() {
    let folder = scratch("judged-once");
    let furrow = |guards: Value, args: &[&str]| {
        fs::write(
            folder.join("s.json"),
            Space::manifest("s", inline(ECHO, json!({"policy": guards}))).to_string(),
        )
        .unwrap();
        fs::write(folder.join("size.yaml"), shipped("examples/policies/size.yaml")).unwrap();
        command("furrow")
            .current_dir(&folder)
            .args(args)
            .args(["-f", "s.json", "-f", "size.yaml"])
            .run()
    };
    let shown = furrow(rule("false", "RequireApproval"), &["plan"]).ok();
    assert_has(&shown, "The rule size/at-most-20 passes\nThe rule r demands an approval\n");
    assert_has(
        &furrow(rule("false", "Deny"), &["apply", "--yes"]).refused(),
        "The rule r denies the plan",
    );
    let frozen =
        json!({"freezes": [{"from": "2020-01-01", "until": "2999-01-01", "reason": "audit"}]});
    assert_has(&furrow(frozen, &["apply", "--yes"]).refused(), "in a freeze (audit)");
    assert_has(&furrow(json!({}), &["apply", "--yes"]).ok(), "1 to create");

    assert_has(&furrow(rule("1 +", "Deny"), &["validate"]).refused(), "is not CEL");
    let window = json!({"windows": [{"start": "09:00", "end": "17:00", "timeZone": "Berlin"}]});
    assert_has(&furrow(window, &["validate"]).refused(), "such as Europe/Berlin");
}

#[test]
fn a_pull_request_is_told_the_verdicts_and_its_merge_approves_no_denied_plan() {
    let gitea = Gitea::start("judged-pull", &[("db/main.tf", &module("first"))]);
    let space = Space::new("judged-pull");
    gitea.let_in(&space, "owner");
    space.policy("p", rule("summary.update == 0", "Deny"));
    space.stack("db", gitea.spec("db", json!({"pullRequests": {"mergeApproves": true}})));
    space.approve("db");
    space.ready("db");
    let head = gitea.push("writer", "change", &[("db/main.tf", &module("second"))]);
    let pull = gitea.open("writer", "change");
    until_eq(|| gitea.status(&head), "furrow/plan failure");
    gitea.comment(pull, &["The rule p/r denies the plan"]);
    gitea.merge(pull, "merge");
    space.wait_for("db", "PolicyDenied");
    assert_eq!(space.phases("db"), ["Applied", "Reported"]);
}
