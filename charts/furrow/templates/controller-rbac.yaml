{{- $name := include "furrow.name" . }}
{{- $only := .Values.watchNamespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
# In each namespace that it serves.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not $only }}Cluster{{ end }}Role
metadata:
  name: {{ $name }}-controller
  {{- with $only }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
rules:
  # It makes and deletes the Stacks and Releases of StackSets, and the Stacks of requests.
  - {apiGroups: [furrow.dev], resources: [stacks, releases], verbs: [get, list, watch, create, update, patch, delete]}
  - {apiGroups: [furrow.dev], resources: [resourcedefinitions, policies], verbs: [list, watch]}
  # It creates none of these. The dry run of a create tells whether their CRD is being deleted.
  - {apiGroups: [furrow.dev], resources: [stacksets, resourcerequests], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [furrow.dev], resources: [runs], verbs: [get, list, watch, create, delete, deletecollection]}
  - {apiGroups: [furrow.dev], resources: [stacks/status, releases/status, stacksets/status, resourcerequests/status, runs/status], verbs: [update]}
  - {apiGroups: [furrow.dev], resources: [runnerprofiles], verbs: [get, list, watch]}
  # It answers furrow audit, find and preview, with what the asker may see. It creates a Query only as a dry run.
  - {apiGroups: [furrow.dev], resources: [queries], verbs: [list, watch, create, delete]}
  - {apiGroups: [furrow.dev], resources: [queries/status], verbs: [update]}
  - {apiGroups: [authorization.k8s.io], resources: [{{ if $only }}local{{ end }}subjectaccessreviews], verbs: [create]}
  # Inputs, outputs, the copy of each state, errands, and the runners' certificates.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, patch, delete]}
  # Inputs, outputs, diffs and logs.
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
  # The lock of each state.
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  # It reads Events to say why a runner does not start.
  - {apiGroups: [""], resources: [events], verbs: [create, list]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get{{ if not $only }}, list, watch{{ end }}]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list, patch]}
  # Runners are replaced when a service account changes.
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [list, watch]}
  - {apiGroups: [source.toolkit.fluxcd.io], resources: [gitrepositories, buckets, ocirepositories], verbs: [get, list, watch]}
  {{- range $system, $group := dict "flux" "infra.contrib.fluxcd.io" "galleybytes" "tf.galleybytes.com" }}
  {{- if get $.Values.compat $system }}
  # It creates none, as above.
  - {apiGroups: [{{ $group }}], resources: [terraforms], verbs: [get, list, watch, create, patch]}
  - {apiGroups: [{{ $group }}], resources: [terraforms/status], verbs: [update]}
  {{- end }}
  {{- end }}
  {{- if or .Values.compat.flux .Values.compat.galleybytes }}
  # It writes the profile of each Terraform object, and looks for the old controller.
  - {apiGroups: [furrow.dev], resources: [runnerprofiles], verbs: [create, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  {{- end }}
  {{- if .Values.compat.galleybytes }}
  # The account with an object's cloud identity, and the claim with its local state.
  - {apiGroups: [""], resources: [serviceaccounts, persistentvolumeclaims], verbs: [get, create, patch]}
  {{- end }}
  {{- if .Values.rbac.restarts }}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets], verbs: [get, patch]}
  {{- end }}
  {{- if or .Values.rbac.vault .Values.rbac.workloadIdentity }}
  - {apiGroups: [""], resources: [serviceaccounts/token], verbs: [create]}
  {{- end }}
  {{- if eq .Values.runners.route "port-forward" }}
  - {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not $only }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ $name }}-controller
  {{- with $only }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ if not $only }}Cluster{{ end }}Role, name: {{ $name }}-controller}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}]
{{- if and $only (ne $only .Release.Namespace) }}
---
# In its own: the store, the operator's Policies, the leader's Lease, and the list of states that have no Stack.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-store
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [authorization.k8s.io], resources: [localsubjectaccessreviews], verbs: [create]}
  - {apiGroups: [furrow.dev], resources: [policies], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-store
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-store}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ .Release.Namespace | quote }}}]
{{- end }}
{{- with .Values.platformNamespace }}
---
# In the platform's: the profiles that definitions describe.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}-platform
  namespace: {{ quote . }}
  labels: {{- include "furrow.labels" $ | nindent 4 }}
rules:
  - {apiGroups: [furrow.dev], resources: [runnerprofiles], verbs: [create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}-platform
  namespace: {{ quote . }}
  labels: {{- include "furrow.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-platform}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}]
{{- end }}
{{- if .Values.flux.eventsAddress }}
---
# Flux's notification-controller reads the object of an event if any Alert has matchLabels.
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not $only }}Cluster{{ end }}Role
metadata:
  name: {{ $name }}-flux-alerts
  {{- with $only }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
rules:
  - {apiGroups: [furrow.dev], resources: [stacks, releases], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not $only }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ $name }}-flux-alerts
  {{- with $only }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ if not $only }}Cluster{{ end }}Role, name: {{ $name }}-flux-alerts}
subjects: [{kind: ServiceAccount, name: notification-controller, namespace: {{ .Values.flux.namespace | quote }}}]
{{- end }}
