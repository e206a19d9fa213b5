//! A runner that can't start, or runs out of memory, says why in the status.

use serde_json::{Value, json};

use crate::harness::{
    ECHO, PodGate, Pods, Space, assert_has, condition, inline, message, until_eq,
};

/// Waits for the Stack `a` to name the cause under this profile.
#[track_caller]
fn assert_named(space: &Space, profile: Value, reason: &str, cause: &str) {
    space.profile("default", profile);
    space.wait("a", |stack| {
        condition(stack, "Ready")["reason"] == reason && message(stack).contains(cause)
    });
}

#[test]
fn each_obstacle_is_named_and_the_stack_goes_on_once_it_is_gone() {
    let pods = Pods::shared();
    let space = pods.space("obstacles");
    space.stack(
        "a",
        inline(ECHO, json!({"approval": "Auto", "runnerProfile": {"name": "default"}})),
    );
    assert_has(message(&space.wait_for("a", "InputNotFound")), "RunnerProfile");
    let template = |spec| json!({"podTemplate": {"spec": spec}});
    // Nothing is pulled: no test reaches for a registry.
    let absent =
        json!({"name": "runner", "image": "furrow.test/absent:1", "imagePullPolicy": "Never"});
    let unmounted = json!({
        "volumes": [{"name": "x", "secret": {"secretName": "nowhere"}}],
        "containers": [{"name": "runner", "volumeMounts": [{"name": "x", "mountPath": "/x"}]}],
    });
    for (profile, cause) in [
        (template(json!({"containers": [absent]})), "furrow.test/absent:1"),
        (json!({"resources": {"requests": {"cpu": 9999}}}), "Unschedulable: 0/"),
        (template(unmounted), "secret \"nowhere\" not found"),
        (template(json!({"hostNetwork": true})), "violates PodSecurity"),
        (template(json!({"nodeSelectr": {}})), "nodeSelectr"),
        (json!({"serviceAccountName": "late"}), "serviceaccount \"late\" not found"),
    ] {
        assert_named(&space, profile, "RunnerPending", cause);
    }
    space.account("late");
    space.ready_after("a", 1);
    until_eq(|| space.list("jobs", "furrow.dev/runner").len(), 1);
}

#[test]
fn a_quota_is_named_and_idle_runners_make_room_in_it() {
    let pods = Pods::shared();
    let space = pods.space("quota");
    space.kubectl(&["create", "quota", "pods", "--hard=pods=0"]).ok();
    space.stack("a", inline(ECHO, json!({"approval": "Auto"})));
    assert_named(&space, json!({}), "RunnerPending", "exceeded quota");
    space.patch("quota", "pods", json!({"spec": {"hard": {"pods": 1}}}));
    space.ready_after("a", 1);
    space.stack("b", inline(ECHO, json!({"approval": "Auto"})));
    space.ready_after("b", 1);
}

#[test]
fn a_plan_that_runs_out_of_memory_says_so_whichever_process_is_killed() {
    let pods = Pods::shared();
    let space = pods.space("oom");
    space.profile(
        "default",
        json!({"resources": {"requests": {"memory": "8Mi"}, "limits": {"memory": "150Mi"}}}),
    );
    for (name, hook) in [("largest", "tail /dev/zero"), ("runner", PodGate::GLUTTON)] {
        space.stack(
            name,
            inline(ECHO, json!({"hooks": {"beforePlan": hook}, "retry": {"interval": "1h"}})),
        );
        assert_has(message(&space.wait_for(name, "OutOfMemory")), "OOMKilled");
    }
}
