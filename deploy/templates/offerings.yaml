{{- range $name, $isOn := .Values.offerings }}
{{- if $isOn }}
---
{{ $.Files.Get (printf "offerings/%s.yaml" $name) }}
{{- end }}
{{- end }}
