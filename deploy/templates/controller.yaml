{{- if .Values.controller.enabled }}
{{- $settings := dict "AUTOMAT_PROBE_LISTEN" "0.0.0.0:8080" }}
{{ include "automat.deployment" (dict "top" . "component" "controller" "command" "controller" "settings" $settings "secrets" dict "readiness" "/healthz") }}
{{- end }}
