# The OpenTelemetry Operator, which runs Jaeger 2 as a collector. Set the line that is marked "chart value".
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: tracing
spec:
  title: Tracing
  description: A Jaeger that takes the team's traces over OTLP. It keeps the latest ones in memory, so a restart loses them.
  category: Observability
  icon: chart
  target: {apiVersion: opentelemetry.io/v1beta1, kind: OpenTelemetryCollector}
  fields:
    - {name: memory, path: spec.resources.limits.memory, type: string, enum: [512Mi, 2Gi, 8Gi], default: 512Mi, help: "It holds 10,000, 40,000 or 160,000 traces."}
  set:
    - path: spec.image
      value: "cr.jaegertracing.io/jaegertracing/jaeger:2.18.0" # chart value: image
    - {path: spec.mode, value: deployment}
    # Each replica would have only some of the traces.
    - {path: spec.replicas, value: 1}
    # The operator's upgrades rewrite the configuration for its own collector's version, not for Jaeger's.
    - {path: spec.upgradeStrategy, value: none}
    - {path: spec.resources.requests, expr: "{'cpu': '100m', 'memory': inputs.memory}"}
    - {path: spec.ports, value: [{name: ui, port: 16686}]}
    - {path: spec.podSecurityContext, value: {runAsNonRoot: true, runAsUser: 10001, seccompProfile: {type: RuntimeDefault}}}
    - {path: spec.securityContext, value: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}
    - {path: spec.config.receivers.otlp.protocols, value: {grpc: {endpoint: "0.0.0.0:4317"}, http: {endpoint: "0.0.0.0:4318"}}}
    - {path: spec.config.processors.memory_limiter, value: {check_interval: 1s, limit_percentage: 85, spike_limit_percentage: 15}}
    - {path: spec.config.processors.batch.timeout, value: 1s}
    - {path: spec.config.exporters.jaeger_storage_exporter.trace_storage, value: recent}
    - {path: spec.config.service.pipelines.traces, value: {receivers: [otlp], processors: [memory_limiter, batch], exporters: [jaeger_storage_exporter]}}
    - {path: spec.config.service.extensions, value: [jaeger_storage, jaeger_query]}
    - {path: spec.config.extensions.jaeger_query, value: {storage: {traces: recent}, http: {endpoint: "0.0.0.0:16686"}}}
    - path: spec.config.extensions.jaeger_storage.backends.recent.memory.max_traces
      expr: "{'512Mi': 10000, '2Gi': 40000, '8Gi': 160000}[inputs.memory]"
  presets:
    - {title: Development, inputs: {memory: 512Mi}}
    - {title: Busy service, inputs: {memory: 2Gi}}
  rules:
    - {expr: "name.matches('^[a-z]')", field: name, message: "The name starts with a letter, because its Service needs that."}
  cautions:
    - when: previous.memory != inputs.memory
      message: Jaeger restarts, and loses the traces that it has.
  cost: {monthly: "{'512Mi': 5, '2Gi': 17, '8Gi': 65}[inputs.memory]"}
  companions:
    # Jaeger has no sign-in, so only the team's own pods may reach it.
    - name: access
      target: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy}
      set:
        - path: spec.podSelector.matchLabels
          expr: "{'app.kubernetes.io/managed-by': 'opentelemetry-operator', 'app.kubernetes.io/name': name + '-collector'}"
        - {path: spec.policyTypes, value: [Ingress]}
        - path: spec.ingress
          expr: >-
            [{'from': [{'namespaceSelector': {'matchExpressions': [
              {'key': 'kubernetes.io/metadata.name', 'operator': 'In', 'values': [team.namespace] + team.applicationNamespaces}]}}]}]
  outputs:
    - {name: otlp_grpc, expr: "name + '-collector.' + team.namespace + '.svc:4317'"}
    - {name: otlp_http, expr: "'http://' + name + '-collector.' + team.namespace + '.svc:4318'"}
  notes:
    - title: For a container
      expr: >-
        {'env': [{'name': 'OTEL_EXPORTER_OTLP_TRACES_ENDPOINT', 'value': 'http://' + name + '-collector.' + team.namespace + '.svc:4318/v1/traces'},
                 {'name': 'OTEL_EXPORTER_OTLP_TRACES_PROTOCOL', 'value': 'http/protobuf'}]}
    - title: To see the traces
      expr: "'Run kubectl port-forward --namespace ' + team.namespace + ' service/' + name + '-collector 16686, and open http://localhost:16686.'"
  health:
    suspended: object.spec.managementState == 'unmanaged'
    progressing: object.status.observedGeneration != object.metadata.generation
    # The operator's own status only counts replicas.
    child: {apiVersion: apps/v1, kind: Deployment, name: name + '-collector'}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-tracing-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [opentelemetry.io], resources: [opentelemetrycollectors], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-tracing
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [opentelemetry.io], resources: [opentelemetrycollectors], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list]}
