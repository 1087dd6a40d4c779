# Istio. The platform team runs the Gateway, with its certificate. Set the lines that are marked "chart value", and the
# domain in the two texts that name it.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: istio-route
spec:
  title: Istio route
  description: Publishes one of the team's services at the gateway, and can send a share of the requests to a canary.
  category: Networking
  icon: stream
  target: {apiVersion: networking.istio.io/v1, kind: VirtualService}
  fields:
    - name: host
      title: Host name
      required: true
      perStage: true
      pattern: ^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?(\.[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?)+$
      maxLength: 253
      help: "NAME.TEAM.example.com. In a stage before the team's last one, it is NAME.STAGE.TEAM.example.com."
      from: object.spec.hosts[0]
    # Istio looks up a name without a dot in the route's own namespace. An ExternalName could lead anywhere.
    - name: service
      required: true
      pick: &services {apiVersion: v1, kind: Service, where: item.spec.type != 'ExternalName'}
      from: object.spec.http[0].route[0].destination.host
    - {name: port, default: 80, minimum: 1, maximum: 65535, help: The service's port., from: "object.spec.http[0].route[0].destination.port.number"}
    - {name: path, path: "spec.http[0].match[0].uri.prefix", title: Path prefix, default: /, pattern: "^/[-._~/A-Za-z0-9]*$", maxLength: 200, help: ""}
    - {name: timeout, path: "spec.http[0].timeout", enum: [5s, 15s, 60s, 300s], default: 15s, help: For each request.}
    - name: canary
      section: Canary
      perStage: true
      help: Another service with the same port.
      pick: *services
      from: object.spec.http[0].route[1].destination.host
    - name: canary_percent
      title: Percentage of requests
      section: Canary
      perStage: true
      when: has(inputs.canary)
      default: 10
      minimum: 0
      maximum: 100
      from: object.spec.http[0].route[1].weight
  set:
    - {path: spec.hosts, expr: "[inputs.host]"}
    # Without these two, the route would apply to every sidecar in the mesh.
    - path: spec.gateways
      expr: |-
        [
          "istio-ingress" // chart value: gatewayNamespace
          + '/' +
          "public" // chart value: gatewayName
        ]
    - path: spec.exportTo
      value:
        - "istio-ingress" # chart value: gatewayNamespace
    - path: spec.http[0].route
      expr: >-
        [{'destination': {'host': inputs.service, 'port': {'number': inputs.port}}, 'weight': 100 - inputs.?canary_percent.orValue(0)}]
          + (has(inputs.canary) ? [{'destination': {'host': inputs.canary, 'port': {'number': inputs.port}}, 'weight': inputs.canary_percent}] : [])
  presets:
    - {title: Website, inputs: {path: /, timeout: 15s}}
    - {title: Slow API, inputs: {path: /api/, timeout: 300s}}
  rules:
    # Dots separate the parts, and no part has one. So no two teams or stages can arrive at the same host name.
    - expr: |-
        (operation == 'update' && inputs.host == previous.?host.orValue(''))
        || (!team.name.contains('.') && inputs.host == inputs.host.split('.')[0] + '.'
          + (stage == null || stage == team.stages[size(team.stages) - 1].name ? '' : stage + '.') + team.name + '.' +
          "example.com" // chart value: domain
        )
      field: host
      message: "Use NAME.TEAM.example.com with your own team's name, or NAME.STAGE.TEAM.example.com in a stage before the last one."
    - {expr: "inputs.?canary.orValue('') != inputs.service", field: canary, message: Choose another service as the canary.}
  cautions:
    - when: operation == 'update' && previous.host != inputs.host
      message: The service is no longer reachable under its old host name.
  outputs:
    - {name: url, expr: "'https://' + object.spec.hosts[0] + object.spec.http[0].match[0].uri.prefix"}
  health:
    failed: object.status.validationMessages.exists(m, m.level == 'ERROR')
    # Istio writes a status only if its analysis is switched on.
    ready: "true"
    reason: >-
      (object.?status.?validationMessages.orValue([]).filter(m, m.level == 'ERROR').map(m, 'Istio reports ' + m.type.code + '.')
        + ['It is in place. Open the URL to see whether the gateway serves it.'])[0]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-istio-route-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [networking.istio.io], resources: [virtualservices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-istio-route
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [networking.istio.io], resources: [virtualservices], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [""], resources: [services], verbs: [list]}
