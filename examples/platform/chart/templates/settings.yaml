# A real chart would add the workload that reads these.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
data:
  BUCKET: {{ quote .Values.bucket }}
  PGHOST: {{ quote .Values.postgres.host }}
  ROLE: {{ quote .Values.role }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
stringData:
  PGPASSWORD: {{ quote .Values.postgres.password }}
