{{- define "furrow.name" -}}
{{- ternary .Release.Name (printf "%s-furrow" .Release.Name) (contains "furrow" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{- define "furrow.selector" -}}
app.kubernetes.io/name: furrow
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{/* The pods of one shard. It takes the top context, and the shard's name or "" for the main controller. */}}
{{- define "furrow.shardSelector" -}}
{{ include "furrow.selector" (first .) }}
app.kubernetes.io/component: {{ with last . }}shard-{{ . }}{{ else }}controller{{ end }}
{{- end -}}

{{- define "furrow.labels" -}}
{{ include "furrow.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}

{{- define "furrow.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ if .digest }}@{{ .digest }}{{ else }}:{{ .tag | default $.Chart.AppVersion }}{{ end }}
{{- end -}}
{{- end -}}

{{/* The environment that the controller and the runners share, as the items of a list. */}}
{{- define "furrow.network" -}}
{{- with .Values.proxy }}
{{- if or .http .https }}
{{- /* A pod gets its cloud identity from these. Clients differ on the brackets. */}}
{{- $identity := list "169.254.169.254" "169.254.170.23" "fd00:ec2::23" "[fd00:ec2::23]" "fd00:ec2::254" "[fd00:ec2::254]" "metadata.google.internal" }}
{{- $direct := concat (list "$(KUBERNETES_SERVICE_HOST)" "localhost" "127.0.0.1" ".svc" ".cluster.local") $identity .noProxy | join "," }}
{{- range $name, $value := dict "http_proxy" .http "https_proxy" .https "no_proxy" $direct }}
{{- if $value }}
- {name: {{ $name }}, value: {{ $value | quote }}}
- {name: {{ upper $name }}, value: {{ $value | quote }}}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
{{- with .Values.privateCA }}
- {name: FURROW_AUTHORITIES, value: {{ quote . }}}
{{- range list "SSL_CERT_FILE" "GIT_SSL_CAINFO" "CURL_CA_BUNDLE" "REQUESTS_CA_BUNDLE" }}
- {name: {{ . }}, value: /furrow/authorities.crt}
{{- end }}
{{- end }}
{{- end -}}

{{/* Not empty if the cluster gives each namespace its own range of users. */}}
{{- define "furrow.isOpenShift" -}}
{{- if or .Values.openShift (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}true{{ end -}}
{{- end -}}

{{/* Resources in JSON. With no request for disk, GKE Autopilot would evict the pod at 1Gi. */}}
{{- define "furrow.resources" -}}
{{- $all := deepCopy (default dict .) }}
{{- $requests := default dict $all.requests }}
{{- if not (or (hasKey $requests "ephemeral-storage") (hasKey (default dict $all.limits) "ephemeral-storage")) }}
{{- $_ := set $all "requests" (set $requests "ephemeral-storage" "4Gi") }}
{{- end }}
{{- toJson $all -}}
{{- end -}}

{{/* What the operator gives every runner: patches, each merged over the one before. */}}
{{- define "furrow.runnerTemplate" -}}
spec:
  {{- if include "furrow.isOpenShift" . }}
  securityContext: {runAsUser: null, runAsGroup: null, fsGroup: null}
  {{- end }}
  {{- with .Values.image.pullSecrets }}
  imagePullSecrets:
    {{- range . }}
    - name: {{ quote . }}
    {{- end }}
  {{- end }}
  containers:
    - name: runner
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      resources: {{ include "furrow.resources" .Values.runners.resources }}
      {{- with include "furrow.network" . }}
      env: {{- . | trim | nindent 8 }}
      {{- end }}
{{- with .Values.runners.podTemplate }}
---
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* What the pods of the controller, the dashboard and a backup share. */}}
{{- define "furrow.podSettings" -}}
{{- $context := .Values.podSecurityContext }}
{{- if include "furrow.isOpenShift" . }}{{ $context = omit $context "runAsUser" "runAsGroup" "fsGroup" }}{{ end }}
securityContext: {{- toYaml $context | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- range $field, $value := pick .Values "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}
