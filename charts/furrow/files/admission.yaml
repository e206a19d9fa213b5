---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: runs.furrow.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - furrow.dev
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      resources:
      - runs
  validations:
  - expression: "(oldObject == null ? [] : oldObject.spec.?approvals.orValue([])).all(one, one in object.spec.?approvals.orValue([])) && object.spec.?approvals.orValue([]).all(one, one in (oldObject == null ? [] : oldObject.spec.?approvals.orValue([])) || (one.by == request.userInfo.username && one.?groups.orValue([]).all(group, group in request.userInfo.groups) && object.?status.?phase.orValue('Waiting') == 'Waiting'))"
    message: >-
      you can only add to spec.approvals, with your own name and groups, while the
      Run waits
    reason: Forbidden
  - expression: "!has(object.spec.decision) || (oldObject != null && has(oldObject.spec.decision)) || object.spec.decision.by == request.userInfo.username"
    messageExpression: "'spec.decision.by must be your own name, ' + request.userInfo.username"
    reason: Forbidden
  - expression: "!has(object.spec.override) || (oldObject != null && has(oldObject.spec.override)) || (object.spec.override.by == request.userInfo.username && authorizer.group('furrow.dev').resource('runs').subresource('override').namespace(request.namespace).name(request.name).check('create').allowed())"
    message: an override needs your own name, and the right to create runs/override
    reason: Forbidden
  - expression: >-
      request.operation != 'CREATE' ||
      authorizer.group('furrow.dev').resource('runs').subresource('status').namespace(request.namespace).check('update').allowed()
    message: only the controller makes Runs
    reason: Forbidden
  - expression: >-
      oldObject == null || (object.metadata.?labels == oldObject.metadata.?labels &&
      object.metadata.?annotations == oldObject.metadata.?annotations &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences) ||
      authorizer.group('furrow.dev').resource('runs').subresource('status').namespace(request.namespace).check('update').allowed()
    message: nothing of a Run can be changed but its decision
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: runs.furrow.dev
spec:
  policyName: runs.furrow.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: stacks.furrow.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - furrow.dev
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      resources:
      - stacks
      - releases
  validations:
  - expression: >-
      object.metadata.?annotations.orValue({}).filter(key,
      key.startsWith('errand.furrow.dev/') && (oldObject == null || oldObject.metadata.?annotations[?key] !=
      object.metadata.?annotations[?key])).all(key, object.metadata.annotations[key] ==
      request.userInfo.username)
    messageExpression: "'a state operation must have your own name, ' + request.userInfo.username"
    reason: Forbidden
  - expression: >-
      object.metadata.?annotations.orValue({}).filter(key,
      key.startsWith('errand.furrow.dev/shell') && (oldObject == null || oldObject.metadata.?annotations[?key] !=
      object.metadata.?annotations[?key])).size() == 0 ||
      authorizer.group('furrow.dev').resource('stacks').subresource('shell').namespace(request.namespace).name(request.name).check('create').allowed()
    message: a shell needs the right to create stacks/shell
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: stacks.furrow.dev
spec:
  policyName: stacks.furrow.dev
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: queries.furrow.dev
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - furrow.dev
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      resources:
      - queries
  validations:
  - expression: >-
      oldObject != null || (object.spec.asker.?username.orValue('') ==
      request.userInfo.?username.orValue('') && object.spec.asker.?uid.orValue('') ==
      request.userInfo.?uid.orValue('') && object.spec.asker.?groups.orValue([]) ==
      request.userInfo.?groups.orValue([]) && object.spec.asker.?extra.orValue({}) ==
      request.userInfo.?extra.orValue({}))
    message: spec.asker must be yourself
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: queries.furrow.dev
spec:
  policyName: queries.furrow.dev
  validationActions:
  - Deny
