//! What a cluster needs before it can serve the kinds.

use kube::CustomResourceExt;
use serde_json::{Value, json};

use crate::{Run, Stack};

/// The CustomResourceDefinitions, generated from the types.
pub fn crds() -> Vec<Value> {
    let mut run = json!(Run::crd());
    // This rule reads both spec and status, so it belongs to neither type.
    run["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["x-kubernetes-validations"] = json!([{
        "rule": "has(oldSelf.spec.decision) || !has(self.spec.decision) || \
                 (!self.spec.plan.reportOnly && (!has(oldSelf.status) || oldSelf.status.phase == 'Waiting'))",
        "message": "this Run does not wait for a decision: it has started, ended or been superseded",
    }]);
    vec![json!(Stack::crd()), run]
}

/// The admission policy, and its binding, that make a Run's decision trustworthy.
pub fn admission_policy() -> Vec<Value> {
    let name = "runs.furrow.dev";
    let policy = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicy",
        "metadata": {"name": name},
        "spec": {
            "failurePolicy": "Fail",
            "matchConstraints": {"resourceRules": [{
                "apiGroups": ["furrow.dev"],
                "apiVersions": ["*"],
                "operations": ["CREATE", "UPDATE"],
                "resources": ["runs"],
            }]},
            "validations": [
                {
                    "expression": "!has(object.spec.decision) || \
                                   (oldObject != null && has(oldObject.spec.decision)) || \
                                   object.spec.decision.by == request.userInfo.username",
                    "messageExpression": "'spec.decision.by must be your own name, ' + request.userInfo.username",
                    "reason": "Forbidden",
                },
                {
                    "expression": "request.operation != 'CREATE' || \
                                   authorizer.group('furrow.dev').resource('runs').subresource('status')\
                                   .namespace(request.namespace).check('update').allowed()",
                    "message": "only the controller makes Runs",
                    "reason": "Forbidden",
                },
            ],
        },
    });
    let binding = json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingAdmissionPolicyBinding",
        "metadata": {"name": name},
        "spec": {"policyName": name, "validationActions": ["Deny"]},
    });
    vec![policy, binding]
}
