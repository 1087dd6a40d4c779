{{- /*
Gives an offering's file with its settings. The file is a plain manifest, in which a line that ends with the comment
"chart value: KEY" has the default just before that comment. A value is written as JSON, which is a literal in YAML and in CEL.
*/}}
{{- define "automat.offering" }}
{{- $marked := `("[^"]*"|\{\}) (#|//) chart value: \w+$` }}
{{- range $line := splitList "\n" .file }}
{{- $found := regexFind $marked $line }}
{{- $key := regexFind `\w+$` $found }}
{{- if hasKey $.settings $key }}
{{- /* JSON leaves U+0085 as it is, and YAML would end the line there. */}}
{{- $literal := get $.settings $key | toJson | replace "\u0085" `\u0085` }}
{{- $line = print (trimSuffix $found $line) $literal (regexFind ` (#|//) chart value: \w+$` $found) }}
{{- else if $.settings.domain }}
{{- $line = replace "TEAM.example.com" (print "TEAM." $.settings.domain) $line }}
{{- end }}
{{ $line }}
{{- end }}
{{- end }}

{{- $offerings := deepCopy .Values.offerings }}
{{- if index $offerings "web-service" }}
{{- $offerings = mergeOverwrite $offerings (dict "database" true "schema-migration" true "web-app" true) }}
{{- end }}
{{- range $name, $isOn := $offerings }}
{{- /* A login needs a database to pick. */}}
{{- if and $isOn (or $offerings.database (ne $name "database-login")) (or $.Values.controller.enabled (not (has $name (list "database" "database-login" "dev-environment" "web-service")))) }}
{{- /* An upgrade with --reuse-values has no settings. */}}
{{- $settings := get ($.Values.offeringSettings | default dict) $name | default dict }}
---
{{- include "automat.offering" (dict "file" ($.Files.Get (printf "offerings/%s.yaml" $name)) "settings" $settings) }}
{{- end }}
{{- end }}
