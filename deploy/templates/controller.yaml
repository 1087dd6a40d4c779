{{- if .Values.controller.enabled }}
{{- $settings := dict "AUTOMAT_PROBE_LISTEN" "0.0.0.0:8080" "AUTOMAT_CLUSTER_URL" .Values.controller.clusterUrl }}
{{ include "automat.deployment" (dict "top" . "component" "controller" "command" "controller" "settings" $settings "secrets" dict "readiness" "/healthz") }}
{{- end }}
