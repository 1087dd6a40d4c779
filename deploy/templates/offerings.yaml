{{- range $name, $isOn := .Values.offerings }}
{{- if and $isOn (or $.Values.controller.enabled (not (has $name (list "database" "database-login" "dev-environment")))) }}
---
{{ $.Files.Get (printf "offerings/%s.yaml" $name) }}
{{- end }}
{{- end }}
