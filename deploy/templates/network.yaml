{{- with .Values.ingress }}
{{- if .enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: automat
  annotations: {{ toJson .annotations }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .tlsSecretName }}
  tls: [{secretName: {{ quote . }}, hosts: [{{ include "automat.host" $ }}]}]
  {{- end }}
  rules:
    - host: {{ include "automat.host" $ }}
      http:
        paths:
          - path: {{ include "automat.path" $ }}
            pathType: Prefix
            backend: {service: {name: automat, port: {name: http}}}
{{- end }}
{{- end }}
{{- if .Values.httpRoute.enabled }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata: {name: automat}
spec:
  parentRefs: {{ .Values.httpRoute.parentRefs | default nil | required "httpRoute.parentRefs must name a Gateway" | toJson }}
  hostnames: [{{ include "automat.host" . }}]
  rules:
    - matches: [{path: {type: PathPrefix, value: {{ include "automat.path" . }}}}]
      backendRefs: [{name: automat, port: 80}]
      # Streams stay open.
      timeouts: {request: 0s}
{{- end }}
{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- range $component := list "portal" "controller" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: automat-{{ $component }}}
spec:
  podSelector:
    matchLabels: {{ include "automat.labels" $component }}
  policyTypes: [Ingress{{ if $.Values.networkPolicy.egress }}, Egress{{ end }}]
  egress: {{ toJson $.Values.networkPolicy.egress }}
  {{- if eq $component "portal" }}
  ingress: [{ports: [{port: http}], from: {{ toJson $.Values.networkPolicy.from }}}]
  {{- end }}
{{- end }}
{{- end }}
{{- end }}
