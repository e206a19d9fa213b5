//! What a cluster needs before it can serve the kinds.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::names::{MOVES_COLUMN, STATE_OPERATION};
use crate::{
    Policy, Release, ResourceDefinition, ResourceRequest, Run, RunnerProfile, Stack, StackSet,
};

/// The `observedGeneration` of an object that no controller has seen.
pub(crate) const UNOBSERVED: i64 = -1;

/// What the admission policy says to a Query that is made in another's name.
pub const NOT_THE_ASKER: &str = "spec.asker must be yourself";

/// The CustomResourceDefinitions, generated from the types.
pub fn crds() -> Vec<Value> {
    let mut run = json!(Run::crd());
    // This rule reads both spec and status, so it belongs to neither type.
    run["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["x-kubernetes-validations"] = json!([{
        "rule": "has(oldSelf.spec.decision) || !has(self.spec.decision) || \
                 (!self.spec.plan.reportOnly && (!has(oldSelf.status) || oldSelf.status.phase == 'Waiting'))",
        "message": "this Run does not wait for a decision: it has started, ended or been superseded",
    }, {
        "rule": "has(oldSelf.spec.override) || !has(self.spec.override) || !has(oldSelf.status) || oldSelf.status.phase == 'Waiting'",
        "message": "this Run does not wait, so there is nothing to override",
    }]);
    let mut stack = with_unobserved_status(json!(Stack::crd()));
    let moves = json!({"name": MOVES_COLUMN, "type": "string", "jsonPath": ".spec.moves[0].stack", "priority": 1});
    if let Some(columns) = stack["spec"]["versions"][0]["additionalPrinterColumns"].as_array_mut() {
        columns.push(moves);
    }
    vec![
        stack,
        run,
        json!(RunnerProfile::crd()),
        with_unobserved_status(json!(StackSet::crd())),
        with_unobserved_status(json!(Release::crd())),
        json!(ResourceDefinition::crd()),
        with_unobserved_status(json!(ResourceRequest::crd())),
        json!(Policy::crd()),
        json!(crate::Query::crd()),
    ]
}

/// Gives new objects a status that says that no controller has seen them. Flux, Helm and other users of
/// kstatus count an object with no status as healthy.
fn with_unobserved_status(mut crd: Value) -> Value {
    let schema = &mut crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    schema["properties"]["status"]["default"] = json!({"observedGeneration": UNOBSERVED});
    crd
}

/// The admission policies, and their bindings, that make it certain who has decided on a Run, and who
/// asks for a state operation or makes a Query.
pub fn admission_policy() -> Vec<Value> {
    let is_controller = "authorizer.group('furrow.dev').resource('runs').subresource('status')\
                         .namespace(request.namespace).check('update').allowed()";
    let unchanged = ["labels", "annotations", "finalizers", "ownerReferences"]
        .map(|field| format!("object.metadata.?{field} == oldObject.metadata.?{field}"));
    let (new, old) = (
        "object.spec.?approvals.orValue([])",
        "(oldObject == null ? [] : oldObject.spec.?approvals.orValue([]))",
    );
    let runs = json!([
        {
            "expression": format!(
                "{old}.all(one, one in {new}) && {new}.all(one, one in {old} || (one.by == request.userInfo.username && \
                 one.?groups.orValue([]).all(group, group in request.userInfo.groups) && \
                 object.?status.?phase.orValue('Waiting') == 'Waiting'))"
            ),
            "message": "you can only add to spec.approvals, with your own name and groups, while the Run waits",
            "reason": "Forbidden",
        },
        {
            "expression": "!has(object.spec.decision) || \
                           (oldObject != null && has(oldObject.spec.decision)) || \
                           object.spec.decision.by == request.userInfo.username",
            "messageExpression": "'spec.decision.by must be your own name, ' + request.userInfo.username",
            "reason": "Forbidden",
        },
        {
            "expression": "!has(object.spec.override) || (oldObject != null && has(oldObject.spec.override)) || \
                           (object.spec.override.by == request.userInfo.username && \
                           authorizer.group('furrow.dev').resource('runs').subresource('override')\
                           .namespace(request.namespace).name(request.name).check('create').allowed())",
            "message": "an override needs your own name, and the right to create runs/override",
            "reason": "Forbidden",
        },
        {
            "expression": format!("request.operation != 'CREATE' || {is_controller}"),
            "message": "only the controller makes Runs",
            "reason": "Forbidden",
        },
        {
            "expression": format!("oldObject == null || ({}) || {is_controller}", unchanged.join(" && ")),
            "message": "nothing of a Run can be changed but its decision",
            "reason": "Forbidden",
        },
    ]);
    let new_state_operations = |kind: &str| {
        format!(
            "object.metadata.?annotations.orValue({{}}).filter(key, key.startsWith('{STATE_OPERATION}{kind}') && \
             (oldObject == null || oldObject.metadata.?annotations[?key] != object.metadata.?annotations[?key]))"
        )
    };
    let stacks = json!([
        {
            "expression": format!("{}.all(key, object.metadata.annotations[key] == request.userInfo.username)", new_state_operations("")),
            "messageExpression": "'a state operation must have your own name, ' + request.userInfo.username",
            "reason": "Forbidden",
        },
        {
            "expression": format!(
                "{}.size() == 0 || authorizer.group('furrow.dev').resource('stacks').subresource('shell')\
                 .namespace(request.namespace).name(request.name).check('create').allowed()",
                new_state_operations("shell")
            ),
            "message": "a shell needs the right to create stacks/shell",
            "reason": "Forbidden",
        },
    ]);
    let same = [("username", "''"), ("uid", "''"), ("groups", "[]"), ("extra", "{}")].map(|(field, none)| {
        format!("object.spec.asker.?{field}.orValue({none}) == request.userInfo.?{field}.orValue({none})")
    });
    let queries = json!([{
        "expression": format!("oldObject != null || ({})", same.join(" && ")),
        "message": NOT_THE_ASKER,
        "reason": "Forbidden",
    }]);
    [
        policy(&["runs"], runs),
        policy(&["stacks", "releases"], stacks),
        policy(&["queries"], queries),
    ]
    .concat()
}

fn policy(resources: &[&str], validations: Value) -> [Value; 2] {
    let name = format!("{}.furrow.dev", resources[0]);
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let rule = json!({"apiGroups": ["furrow.dev"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": resources});
    let spec = json!({"failurePolicy": "Fail", "matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    [object("ValidatingAdmissionPolicy", spec), object("ValidatingAdmissionPolicyBinding", binding)]
}
