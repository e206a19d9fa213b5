{{- if .Values.rbac.userRoles }}
{{- range $role, $joins := dict "viewer" "view" "approver" "" "overrider" "" "previewer" "" "editor" "edit" "admin" "admin" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not $.Values.watchNamespace }}Cluster{{ end }}Role
metadata:
  name: {{ include "furrow.name" $ }}-{{ $role }}
  {{- with $.Values.watchNamespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "furrow.labels" $ | nindent 4 }}
    {{- if and $joins $.Values.rbac.aggregate (not $.Values.watchNamespace) }}
    rbac.authorization.k8s.io/aggregate-to-{{ $joins }}: "true"
    {{- end }}
rules:
  - {apiGroups: [furrow.dev], resources: [stacks, releases, stacksets, runs, runnerprofiles, resourcedefinitions, resourcerequests, policies], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list]}
  - {apiGroups: [""], resources: [events], verbs: [get, list, watch]}
  # furrow audit and furrow find ask the controller, which answers with what the asker may see.
  - {apiGroups: [furrow.dev], resources: [queries], verbs: [create, get, delete]}
  {{- if has $role (list "previewer" "admin") }}
  - {apiGroups: [furrow.dev], resources: [stacks/preview, releases/preview], verbs: [create]}
  {{- end }}
  {{- if has $role (list "approver" "overrider" "admin") }}
  - {apiGroups: [furrow.dev], resources: [runs], verbs: [patch]}
  {{- end }}
  {{- if eq $role "overrider" }}
  - {apiGroups: [furrow.dev], resources: [runs/override], verbs: [create]}
  {{- end }}
  {{- if has $role (list "editor" "admin") }}
  - {apiGroups: [furrow.dev], resources: [stacks, releases, stacksets, resourcerequests], verbs: [create, update, patch, delete, deletecollection]}
  # furrow state and furrow recover talk to the controller through Secrets.
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, patch, delete]}
  {{- end }}
  {{- if eq $role "admin" }}
  - {apiGroups: [furrow.dev], resources: [runnerprofiles, resourcedefinitions], verbs: [create, update, patch, delete, deletecollection]}
  - {apiGroups: [furrow.dev], resources: [stacks/shell, stacks/redact, releases/redact], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  {{- end }}
{{- end }}
{{- end }}
