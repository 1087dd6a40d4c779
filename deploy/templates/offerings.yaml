{{- $offerings := deepCopy .Values.offerings }}
{{- if index $offerings "web-service" }}
{{- $offerings = mergeOverwrite $offerings (dict "database" true "schema-migration" true "web-app" true) }}
{{- end }}
{{- range $name, $isOn := $offerings }}
{{- /* A login needs a database to pick. */}}
{{- if and $isOn (or $offerings.database (ne $name "database-login")) (or $.Values.controller.enabled (not (has $name (list "database" "database-login" "dev-environment" "web-service")))) }}
---
{{ $.Files.Get (printf "offerings/%s.yaml" $name) }}
{{- end }}
{{- end }}
