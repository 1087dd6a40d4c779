# The Prometheus Operator. Set the lines that are marked "chart value" to the labels by which your Prometheus selects monitors and rules.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: service-monitoring
spec:
  title: Service monitoring
  description: Collects the metrics of a service in the team's namespace, and alerts when it is down.
  category: Observability
  icon: chart
  target: {apiVersion: monitoring.coreos.com/v1, kind: ServiceMonitor}
  fields:
    - name: app
      path: spec.selector.matchLabels["app.kubernetes.io/name"]
      required: true
      pattern: ^[A-Za-z0-9]([-._A-Za-z0-9]{0,61}[A-Za-z0-9])?$
      help: The value of the Service's label app.kubernetes.io/name.
    - {name: port, path: "spec.endpoints[0].port", default: metrics, help: The name of the Service's port.}
    - {name: path, path: "spec.endpoints[0].path", default: /metrics, pattern: ^/, help: ""}
    - {name: interval, path: "spec.endpoints[0].interval", enum: [15s, 30s, 60s], default: 30s, help: ""}
    - {name: alert, default: true, title: Alert when it is down}
    - {name: after, enum: [1m, 5m, 15m], default: 5m, when: inputs.alert}
    - {name: severity, enum: [warning, critical], default: warning, when: inputs.alert}
  set:
    - path: metadata.labels
      value: {} # chart value: labels
    - {path: spec.sampleLimit, value: 50000}
    - {path: "spec.endpoints[0].relabelings", expr: "[{'targetLabel': 'job', 'replacement': name}]"}
  presets:
    - {title: Pages someone, inputs: {interval: 15s, alert: true, after: 1m, severity: critical}}
    - {title: Metrics only, inputs: {alert: false}}
  companions:
    - name: alerts
      when: inputs.alert
      skipReadiness: true
      target: {apiVersion: monitoring.coreos.com/v1, kind: PrometheusRule}
      set:
        - path: metadata.labels
          value: {} # chart value: labels
        # Only names go into the query, and a name cannot hold a quote.
        # The result of this absent() has no labels, and an alert route needs the namespace.
        - path: spec.groups
          expr: >-
            [{'name': name, 'rules': [{'alert': 'ServiceDown', 'for': inputs.after,
              'expr': 'absent(up{namespace="' + team.namespace + '", job="' + name + '"} == 1)',
              'labels': {'severity': inputs.severity, 'namespace': team.namespace, 'team': team.name, 'service': name}}]}]
  outputs:
    - {name: query, expr: "'up{namespace=\"' + team.namespace + '\", job=\"' + name + '\"}'"}
  health:
    failed: object.status.bindings.exists(b, b.conditions.exists(c, c.type == 'Accepted' && c.status == 'False'))
    # The operator writes a status only with its feature gate for that.
    ready: "true"
    reason: >-
      (object.?status.?bindings.orValue([]).map(b, b.conditions).flatten().filter(c, c.status == 'False').map(c, c.message)
        + ['It is in place. Run the query to see whether Prometheus collects it.'])[0]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-service-monitoring-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [monitoring.coreos.com], resources: [servicemonitors, prometheusrules], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-service-monitoring
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [monitoring.coreos.com], resources: [servicemonitors, prometheusrules], verbs: [get, list, create, patch, delete]}
