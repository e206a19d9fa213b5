{{- /* Not in crds/, which Helm never upgrades. Deleting a CRD deletes every object of its kind. */}}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Delete=false,Prune=false" }}
{{- $others := .Values.compat.installCRDs }}
{{- range $file, $wanted := dict "crds" true "flux" (and $others .Values.compat.flux) "galleybytes" (and $others .Values.compat.galleybytes) }}
{{- if and $wanted $.Values.crds.install }}
{{- range rest (splitList "---\n" (printf "files/%s.yaml" $file | $.Files.Get)) }}
{{- $crd := fromYaml . }}
{{- $_ := set $crd.metadata "annotations" $keep }}
---
{{ toYaml $crd }}
{{- end }}
{{- end }}
{{- end }}
