{{- /* The rights are written once, in rbac.yaml, which also applies without Helm. */}}
{{- $all := .Files.Get "rbac.yaml" | replace "namespace: automat}" (printf "namespace: %q}" .Release.Namespace) }}
{{- range splitList "\n---\n" $all }}
{{- $object := fromYaml . }}
{{- if and (eq $object.kind "Role") (eq $object.metadata.name "automat-portal") }}
{{- $names := $.Values.portal.readableSecrets }}
{{- $_ := set $object "rules" (ternary list (list (set (first $object.rules) "resourceNames" $names)) (empty $names)) }}
{{- end }}
{{- if eq $object.kind "ServiceAccount" }}
{{- with (get $.Values (trimPrefix "automat-" $object.metadata.name)).serviceAccountAnnotations }}
{{- $_ := set $object.metadata "annotations" . }}
{{- end }}
{{- end }}
{{- if and (ne $object.kind "Namespace") (or $.Values.controller.enabled (ne $object.metadata.name "automat-controller")) }}
---
{{ toYaml $object }}
{{- end }}
{{- end }}
{{- if .Values.gitOnlyPolicy }}
---
{{ .Files.Get "git-only.yaml" | replace "serviceaccount:automat:" (printf "serviceaccount:%s:" .Release.Namespace) }}
{{- end }}
