{{- if .Values.dashboard.url }}
{{- $name := printf "%s-dashboard" (include "furrow.name" .) }}
{{- $index := dict "apiGroups" (list "furrow.dev") "resources" (list "stacks" "releases" "stacksets" "resourcerequests") "verbs" (list "list" "watch") }}
{{- $acting := dict "apiGroups" (list "") "resources" (list "users" "groups") "verbs" (list "impersonate") }}
{{- $sessions := dict "apiGroups" (list "") "resources" (list "configmaps") "verbs" (list "get" "list" "watch" "create" "update" "delete" "deletecollection") }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
{{- range $role := list (list "users" "" $acting) (list "index" .Values.watchNamespace $index) (list "sessions" .Release.Namespace $sessions) }}
{{- $namespace := index $role 1 }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $own := printf "%s-%s%s" $name (first $role) (ternary (printf "-%s" $.Release.Namespace) "" (empty $namespace)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ $own }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "furrow.labels" $ | nindent 4 }}
rules: [{{ last $role | toJson }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ $own }}
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "furrow.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $own }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ $.Release.Namespace | quote }}}]
{{- end }}
{{- end }}
