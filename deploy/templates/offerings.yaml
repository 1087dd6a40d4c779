{{- range $name, $isOn := .Values.offerings }}
{{- /* A login needs a database to pick. */}}
{{- if and $isOn (or $.Values.offerings.database (ne $name "database-login")) (or $.Values.controller.enabled (not (has $name (list "database" "database-login" "dev-environment")))) }}
---
{{ $.Files.Get (printf "offerings/%s.yaml" $name) }}
{{- end }}
{{- end }}
