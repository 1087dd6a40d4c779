{{/* Takes the component's name. */}}
{{- define "automat.labels" -}}
{app.kubernetes.io/name: automat, app.kubernetes.io/component: {{ . }}}
{{- end }}

{{- define "automat.host" -}}
{{ (urlParse .Values.url).host | splitList ":" | first | quote }}
{{- end }}

{{- define "automat.path" -}}
{{ (urlParse .Values.url).path | trimSuffix "/" | default "/" | quote }}
{{- end }}

{{/* Takes the chart as `top`, and the `component`, its `command`, `settings`, `secrets` and `readiness` path. */}}
{{- define "automat.deployment" -}}
{{- $values := .top.Values }}
{{- $own := get $values .component }}
{{- $labels := include "automat.labels" .component }}
{{- $settings := merge (deepCopy $own.env) .settings (dict "AUTOMAT_NAMESPACE" .top.Release.Namespace "AUTOMAT_LOG_FORMAT" "json" "HOME" "/tmp") }}
{{- if $values.authoritiesConfigMap }}
{{- $_ := set $settings "SSL_CERT_DIR" "/etc/ssl/certs:/etc/automat/authorities" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: automat-{{ .component }}
  labels: {{ $labels }}
spec:
  replicas: {{ $own.replicas }}
  {{- /* Changing the type to Recreate would fail on a Deployment that has the defaults of a rolling update. */}}
  {{- if and $own.volumes (eq .component "controller") }}
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}}
  {{- else }}
  strategy: {rollingUpdate: {maxSurge: 25%, maxUnavailable: 0}}
  {{- end }}
  selector:
    matchLabels: {{ $labels }}
  template:
    metadata:
      labels: {{ merge (fromYaml $labels) (default dict $own.podLabels) | toJson }}
      annotations: {{ default dict $own.podAnnotations | toJson }}
    spec:
      serviceAccountName: automat-{{ .component }}
      enableServiceLinks: false
      imagePullSecrets: {{ toJson $values.image.pullSecrets }}
      nodeSelector: {{ toJson $own.nodeSelector }}
      tolerations: {{ toJson $own.tolerations }}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {{ $labels }}}}
      securityContext: {{ mergeOverwrite (dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault")) (default dict $own.podSecurityContext) | toJson }}
      containers:
        - name: {{ .component }}
          image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default .top.Chart.AppVersion) | quote }}
          args: [{{ .command }}]
          env:
            {{- range $name, $value := $settings }}
            {{- if toString $value }}
            - {name: {{ $name }}, value: {{ ternary $value (toJson $value) (kindIs "string" $value) | quote }}}
            {{- end }}
            {{- end }}
            {{- range $key, $optional := .secrets }}
            - name: AUTOMAT_{{ $key | upper | replace "-" "_" }}
              valueFrom:
                secretKeyRef: {name: {{ quote $values.secretName }}, key: {{ $key }}, optional: {{ $optional }}}
            {{- end }}
          ports: [{name: http, containerPort: 8080}]
          # A migration may take minutes.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 300}
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5}
          readinessProbe: {httpGet: {path: {{ .readiness }}, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          # Lets proxies stop sending before the process stops listening.
          lifecycle: {preStop: {sleep: {seconds: 3}}}
          resources: {{ toJson $own.resources }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if $values.authoritiesConfigMap }}
            - {name: authorities, mountPath: /etc/automat/authorities}
            {{- end }}
            {{- range $own.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with $values.authoritiesConfigMap }}
        - {name: authorities, configMap: {name: {{ quote . }}}}
        {{- end }}
        {{- range $own.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
