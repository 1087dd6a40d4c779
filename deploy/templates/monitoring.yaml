{{- if .Values.monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: automat
  labels: {{ toJson .Values.monitoring.labels }}
spec:
  selector:
    matchLabels: {{ include "automat.labels" "portal" }}
  endpoints: [{port: http}]
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: automat
  labels: {{ toJson .Values.monitoring.labels }}
spec: {{ .Files.Get "alerts.yaml" | fromYaml | toJson }}
{{- end }}
