# The Prometheus Operator. Set the line that is marked "chart value" to the labels by which your Alertmanager selects configurations.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: alert-route
spec:
  title: Alert route
  description: Sends the alerts of the team's namespace to Slack, PagerDuty or a webhook.
  category: Observability
  icon: chart
  target: {apiVersion: monitoring.coreos.com/v1alpha1, kind: AlertmanagerConfig}
  fields:
    - name: receiver
      title: Send to
      enum: [slack, pagerduty, webhook]
      default: slack
      from: "[object.spec.receivers[0]].map(r, has(r.slackConfigs) ? 'slack' : has(r.pagerdutyConfigs) ? 'pagerduty' : 'webhook')[0]"
    - name: url
      title: Webhook URL
      secret: true
      required: true
      when: inputs.receiver != 'pagerduty'
      pattern: ^https://[^\s/?#]+\S*$
      maxLength: 2000
      help: It starts with https. For Slack, it is the URL of an incoming webhook.
    - name: routing_key
      title: Integration key
      secret: true
      required: true
      when: inputs.receiver == 'pagerduty'
      pattern: ^[A-Za-z0-9]{32}$
      help: The 32 characters of a PagerDuty integration of the type Events API v2.
    - name: severity
      title: Lowest severity
      enum: [any, warning, critical]
      default: warning
      from: >-
        (object.spec.route.?matchers.orValue([]).filter(m, m.name == 'severity').map(m, m.value.split('|')[0]) + ['any'])[0]
    - name: service
      pattern: ^[A-Za-z0-9]([-._A-Za-z0-9]{0,61}[A-Za-z0-9])?$
      help: Sends only the alerts whose label service has this value, such as the name of a service monitoring.
      from: object.spec.route.matchers.filter(m, m.name == 'service')[0].value
    - {name: repeat, title: Repeat after, path: spec.route.repeatInterval, enum: [1h, 4h, 12h, 24h], default: 4h, help: While the alert still fires.}
  set:
    - path: metadata.labels
      value: {} # chart value: labels
    - {path: spec.route.receiver, value: team}
    - {path: spec.route.groupBy, value: [alertname, service]}
    # Other routes, such as the platform's, still get the alert.
    - {path: spec.route.continue, value: true}
    # The operator adds the namespace itself, but not if its matcher strategy is None.
    - path: spec.route.matchers
      expr: >-
        [{'name': 'namespace', 'matchType': '=', 'value': team.namespace}]
          + {'any': [], 'warning': [{'name': 'severity', 'matchType': '=~', 'value': 'warning|critical'}],
             'critical': [{'name': 'severity', 'matchType': '=', 'value': 'critical'}]}[inputs.severity]
          + (has(inputs.service) ? [{'name': 'service', 'matchType': '=', 'value': inputs.service}] : [])
    - path: spec.receivers
      expr: >-
        [inputs.receiver == 'pagerduty'
          ? {'name': 'team', 'pagerdutyConfigs': [{'sendResolved': true, 'routingKey': {'name': secrets.routing_key.name, 'key': secrets.routing_key.key}}]}
          : inputs.receiver == 'slack'
          ? {'name': 'team', 'slackConfigs': [{'sendResolved': true, 'apiURL': {'name': secrets.url.name, 'key': secrets.url.key}}]}
          : {'name': 'team', 'webhookConfigs': [{'sendResolved': true, 'urlSecret': {'name': secrets.url.name, 'key': secrets.url.key}}]}]
  presets:
    - {title: Chat, inputs: {receiver: slack, severity: warning, repeat: 12h}}
    - {title: Pages someone, inputs: {receiver: pagerduty, severity: critical, repeat: 1h}}
  outputs:
    - {name: matchers, expr: "object.spec.route.matchers.map(m, m.name + m.matchType + json(m.value)).join(', ')"}
  health:
    failed: object.status.bindings.exists(b, b.conditions.exists(c, c.type == 'Accepted' && c.status == 'False'))
    # The operator writes a status only with its feature gate for that.
    ready: "true"
    reason: >-
      (object.?status.?bindings.orValue([]).map(b, b.conditions).flatten().filter(c, c.status == 'False').map(c, c.message)
        + ['It is in place. Fire a test alert to see whether it arrives.'])[0]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-alert-route-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [monitoring.coreos.com], resources: [alertmanagerconfigs], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-alert-route
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [monitoring.coreos.com], resources: [alertmanagerconfigs], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, create, patch]}
