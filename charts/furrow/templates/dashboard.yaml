{{- if .Values.dashboard.url }}
{{- $name := printf "%s-dashboard" (include "furrow.name" .) }}
{{- $own := .Values.dashboard }}
{{- if not (and $own.oidc.issuer $own.oidc.clientId $own.oidc.secretName) }}
{{- fail "dashboard.url needs dashboard.oidc.issuer, clientId and secretName" }}
{{- end }}
{{- $url := urlParse $own.url }}
{{- $path := trimSuffix "/" $url.path | default "/" }}
{{- /* Its name is not the controller's, whose pods may reach the runners. */}}
{{- $selector := dict "app.kubernetes.io/name" "furrow-dashboard" "app.kubernetes.io/instance" .Release.Name }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
spec:
  replicas: {{ $own.replicaCount }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) $selector .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- include "furrow.podSettings" . | trim | nindent 6 }}
      containers:
        - name: dashboard
          image: {{ include "furrow.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [furrow, dashboard]
          args:
            - "--address=[::]:8080"
            - --log-format={{ .Values.logFormat }}
            - --session-namespace={{ .Release.Namespace }}
            - --session-life={{ $own.sessionLife }}
            - {{ printf "--url=%s" $own.url | quote }}
            - {{ join "," $own.oidc.scopes | printf "--scopes=%s" | quote }}
            {{- range $field, $value := omit $own.oidc "scopes" "secretName" }}
            - {{ printf "--%s=%s" (kebabcase $field) $value | quote }}
            {{- end }}
            {{- with .Values.watchNamespace }}
            - --watch-namespace={{ . }}
            {{- end }}
          env:
            - {name: FURROW_LOG, value: furrow={{ .Values.logLevel }}}
            - name: FURROW_OIDC_CLIENT_SECRET
              valueFrom: {secretKeyRef: {name: {{ quote $own.oidc.secretName }}, key: clientSecret}}
            {{- with include "furrow.network" . }}
            {{- . | trim | nindent 12 }}
            {{- end }}
          ports: [{name: http, containerPort: 8080}]
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 3
          livenessProbe:
            tcpSocket: {port: http}
          resources: {{ toJson $own.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: authorities, mountPath: /furrow}]
      volumes: [{name: authorities, emptyDir: {}}]
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
spec:
  selector: {{- toYaml $selector | nindent 4 }}
  ports: [{name: http, port: 80, targetPort: http}]
{{- if $own.ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
  annotations: {{ toJson $own.ingress.annotations }}
spec:
  {{- with $own.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with $own.ingress.tlsSecretName }}
  tls: [{hosts: [{{ quote $url.hostname }}], secretName: {{ quote . }}}]
  {{- end }}
  rules:
    - host: {{ quote $url.hostname }}
      http:
        paths:
          - path: {{ quote $path }}
            pathType: Prefix
            backend: {service: {name: {{ $name }}, port: {name: http}}}
{{- end }}
{{- with $own.gateway.parentRefs }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "furrow.labels" $ | nindent 4 }}
spec:
  parentRefs: {{ toJson . }}
  hostnames: [{{ quote $url.hostname }}]
  rules:
    - matches: [{path: {type: PathPrefix, value: {{ quote $path }}}}]
      backendRefs: [{name: {{ $name }}, port: 80}]
{{- end }}
{{- end }}
