{{- $branding := default dict .Values.branding }}
{{- $settings := dict
  "AUTOMAT_LISTEN" "0.0.0.0:8080"
  "AUTOMAT_URL" .Values.url
  "AUTOMAT_OIDC_ISSUER" .Values.oidc.issuer
  "AUTOMAT_OIDC_CLIENT_ID" .Values.oidc.clientId
  "AUTOMAT_BRAND_NAME" ($branding.name | default "")
  "AUTOMAT_LOGO_URL" ($branding.logoUrl | default "")
  "AUTOMAT_ACCENT_COLOR" ($branding.accentColor | default "")
  "AUTOMAT_HELP_URL" ($branding.helpUrl | default "")
  "AUTOMAT_ADMIN_GROUPS" (join "," .Values.adminGroups)
  "AUTOMAT_AUDITOR_GROUPS" (join "," .Values.auditorGroups) }}
{{- /* Each key of the Secret, and whether it may be left out. */}}
{{- $secrets := dict "database-url" false "audit-key" false "migration-database-url" true "oidc-client-secret" true "secret-key" true "smtp-url" true }}
{{- $labels := include "automat.labels" "portal" }}
{{ include "automat.deployment" (dict "top" . "component" "portal" "command" "serve" "settings" $settings "secrets" $secrets "readiness" "/readyz") }}
---
apiVersion: v1
kind: Service
metadata:
  name: automat
  labels: {{ $labels }}
spec:
  selector: {{ $labels }}
  ports: [{name: http, port: 80, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: automat-portal}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{ $labels }}
