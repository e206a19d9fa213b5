{{- if and .Values.watchNamespace .Values.allowCrossNamespaceRefs }}
{{- fail "watchNamespace leaves no other namespace for allowCrossNamespaceRefs to allow" }}
{{- end }}
{{- $name := include "furrow.name" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-runner
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
data:
  template.yaml: | {{- include "furrow.runnerTemplate" . | nindent 4 }}
{{- range $shard := prepend .Values.shards "" }}
{{- with $ }}
{{- $selector := include "furrow.shardSelector" (list . $shard) | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}{{ with $shard }}-{{ . }}{{ end }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicaCount }}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "furrow.labels" . | fromYaml) $selector .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "furrow.dev/runner-template" (include "furrow.runnerTemplate" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      # The pod's first process then reaps what a git that failed has left.
      shareProcessNamespace: true
      {{- include "furrow.podSettings" . | trim | nindent 6 }}
      {{- if not .Values.affinity }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- toYaml $selector | nindent 20 }}
      {{- end }}
      containers:
        - name: controller
          image: {{ include "furrow.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [furrow, controller]
          args:
            - --dir=/furrow
            - --probe-port=8081
            - --log-format={{ .Values.logFormat }}
            - --store-namespace={{ .Release.Namespace }}
            - {{ include "furrow.image" . | printf "--runner-image=%s" | quote }}
            - --runner-template=/etc/furrow/template.yaml
            {{- with .Values.runners }}
            - --runner-route={{ .route }}
            - --runner-idle-timeout={{ .idleTimeout }}
            - --max-runners={{ int .max }}
            - --max-runners-per-namespace={{ int .maxPerNamespace }}
            {{- end }}
            {{- with $shard }}
            - --shard={{ . }}
            {{- end }}
            {{- if .Values.metrics.enabled }}
            - "--metrics-address=[::]:8082"
            {{- end }}
            {{- if .Values.webhooks.enabled }}
            - "--webhook-address=[::]:8080"
            {{- end }}
            {{- with .Values.watchNamespace }}
            - --watch-namespace={{ . }}
            {{- end }}
            {{- with .Values.platformNamespace }}
            - --platform-namespace={{ . }}
            {{- end }}
            {{- if .Values.allowCrossNamespaceRefs }}
            - --allow-cross-namespace-refs
            {{- end }}
            {{- range $system, $served := pick .Values.compat "flux" "galleybytes" }}
            {{- if $served }}
            - --compat={{ $system }}
            {{- end }}
            {{- end }}
            {{- with .Values.flux.eventsAddress }}
            - {{ printf "--events-addr=%s" . | quote }}
            {{- end }}
            {{- with .Values.dashboard.url }}
            - {{ printf "--dashboard-url=%s" . | quote }}
            {{- end }}
            {{- with .Values.store.bucket }}
            - {{ printf "--store=%s" . | quote }}
            {{- end }}
            {{- range $flag, $value := dict "per-stack" .Values.store.historyPerStack "total" .Values.store.historyTotal }}
            {{- if not (kindIs "invalid" $value) }}
            - --history-{{ $flag }}={{ int64 $value }}
            {{- end }}
            {{- end }}
            {{- range $flag, $value := pick .Values.audit "days" "total" }}
            {{- if not (kindIs "invalid" $value) }}
            - --audit-{{ $flag }}={{ int64 $value }}
            {{- end }}
            {{- end }}
            {{- if .Values.audit.log }}
            - --audit-log
            {{- end }}
          env:
            - {name: FURROW_POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: FURROW_POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            - {name: FURROW_LOG, value: furrow={{ .Values.logLevel }}}
            - {name: HOME, value: /furrow}
            {{- with include "furrow.network" . }}
            {{- . | trim | nindent 12 }}
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          {{- with .Values.envFrom }}
          envFrom: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: probes, containerPort: 8081}
            {{- if .Values.metrics.enabled }}
            - {name: metrics, containerPort: 8082}
            {{- end }}
            {{- if .Values.webhooks.enabled }}
            - {name: webhooks, containerPort: 8080}
            {{- end }}
          startupProbe:
            httpGet: {path: /readyz, port: probes}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: probes}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: probes}
            timeoutSeconds: 5
          resources: {{ include "furrow.resources" .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: cache, mountPath: /furrow}
            - {name: tmp, mountPath: /tmp}
            - {name: runner, mountPath: /etc/furrow, readOnly: true}
      volumes:
        - {name: cache, emptyDir: {}}
        # Git's credentials are there while it runs.
        - {name: tmp, emptyDir: {medium: Memory}}
        - {name: runner, configMap: {name: {{ $name }}-runner}}
{{- if and .Values.podDisruptionBudget.enabled (gt (int .Values.replicaCount) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}{{ with $shard }}-{{ . }}{{ end }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "furrow.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- end }}
{{- end }}
{{- end }}
