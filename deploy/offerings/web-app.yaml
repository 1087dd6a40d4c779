# It needs no operator. Whoever may request it can run any image in the team's namespace.
# Set the lines that are marked "chart value". Without a domain, a team can use any host name, including another team's.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: web-app
spec:
  title: Web app
  description: Runs a container image as a web application, with an optional public URL and database.
  category: Applications
  icon: box
  target: {apiVersion: apps/v1, kind: Deployment}
  runsCode: true
  fields:
    - name: image
      path: spec.template.spec.containers[0].image
      type: string
      required: true
      pattern: ^\S+$
      help: With its tag, such as registry.example.com/shop:1.4.
    - name: port
      path: spec.template.spec.containers[0].ports[0].containerPort
      type: integer
      default: 8080
      minimum: 1
      maximum: 65535
      help: The port on which it serves HTTP. The app also gets it as the variable PORT.
    - {name: replicas, path: spec.replicas, type: integer, default: 1, minimum: 1, maximum: 10, help: ""}
    - name: memory
      path: spec.template.spec.containers[0].resources.limits.memory
      type: string
      enum: [128Mi, 256Mi, 512Mi, 1Gi, 2Gi]
      default: 256Mi
      help: For each replica.
    - name: env
      title: Variables
      type: object
      itemType: string
      help: Its environment variables. Everyone who sees the resource sees these, so put no password here.
      from: >-
        [object.spec.template.spec.containers[0]].map(app, app.env
          .filter(v, !has(v.valueFrom) && (v.name != 'PORT' || v.value != string(app.ports[0].containerPort)))
          .filter(v, !v.?value.orValue('').startsWith('redis://:$(REDIS_PASSWORD)@'))
          .map(v, {'name': v.name, 'value': v.?value.orValue('').replace('$$', '$')})).filter(pairs, size(pairs) > 0)[0]
    - name: database
      help: One of the team's databases. The app gets its URI as the variable DATABASE_URL.
      pick: {offering: database}
      from: >-
        object.spec.template.spec.containers[0].env.filter(v, v.name == 'DATABASE_URL').map(v, v.valueFrom.secretKeyRef.name)
          .filter(secret, secret.endsWith('-credentials')).map(secret, secret.substring(0, size(secret) - 12))[0]
    - name: cache
      help: One of the team's Redis servers. The app gets its URL as the variable REDIS_URL.
      pick: {offering: redis}
      from: >-
        object.spec.template.spec.containers[0].env.filter(v, v.name == 'REDIS_PASSWORD').map(v, v.valueFrom.secretKeyRef.name)
          .filter(secret, secret.endsWith('-auth')).map(secret, secret.substring(0, size(secret) - 5))[0]
    - name: host
      perStage: true
      title: Public host name
      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)+$
      maxLength: 253
      help: Adds an Ingress for this name, such as shop.example.com. Without one, the app is reachable only inside the cluster.
    - name: certificate
      when: has(inputs.host)
      help: One of the team's certificates, for that name. Without one, the Ingress has no TLS.
      pick: {offering: certificate}
  rules:
    - {expr: "name.matches('^[a-z]')", message: "The name of a web app starts with a letter, because its Service needs that."}
    - expr: "inputs.?env.orValue({}).all(key, key.matches('^[A-Za-z_][-.A-Za-z0-9_]*$'))"
      field: env
      message: A variable's name has letters, digits, _, - and ., and starts with a letter or _.
    - expr: "!has(inputs.database) || !('DATABASE_URL' in inputs.?env.orValue({}))"
      field: env
      message: DATABASE_URL comes from the database that you picked. Remove one of the two.
    - expr: "!has(inputs.cache) || inputs.?env.orValue({}).all(key, !(key in ['REDIS_URL', 'REDIS_PASSWORD']))"
      field: env
      message: REDIS_URL and REDIS_PASSWORD come from the cache that you picked. Remove them, or the cache.
    - expr: |-
        !has(inputs.host) || (operation == 'update' && inputs.host == previous.?host.orValue('')) || [
          "" // chart value: domain
        ].all(domain, domain == '' || ('.' + inputs.host).endsWith('.' + team.name + '.' + domain))
      field: host
      message: The host name must be under the team's own domain, which is the team's name followed by the platform's domain.
  set:
    - {path: spec.selector.matchLabels, expr: "{'app.kubernetes.io/name': 'web-app', 'app.kubernetes.io/instance': name}"}
    - {path: spec.template.metadata.labels, expr: "{'app.kubernetes.io/name': 'web-app', 'app.kubernetes.io/instance': name}"}
    - {path: spec.progressDeadlineSeconds, value: 300}
    - {path: spec.template.spec.automountServiceAccountToken, value: false}
    - {path: spec.template.spec.enableServiceLinks, value: false}
    - {path: spec.template.spec.securityContext.seccompProfile.type, value: RuntimeDefault}
    - {path: "spec.template.spec.containers[0].name", value: app}
    - {path: "spec.template.spec.containers[0].ports[0].name", value: http}
    - {path: "spec.template.spec.containers[0].readinessProbe", value: {tcpSocket: {port: http}, periodSeconds: 3}}
    - {path: "spec.template.spec.containers[0].resources.requests", expr: "{'cpu': '50m', 'memory': inputs.memory}"}
    - {path: "spec.template.spec.containers[0].securityContext.allowPrivilegeEscalation", value: false}
    # Kubernetes expands $(NAME) in a value, and reads $$ as one $.
    - path: spec.template.spec.containers[0].env
      expr: >-
        ('PORT' in inputs.?env.orValue({}) ? [] : [{'name': 'PORT', 'value': string(inputs.port)}])
          + inputs.?env.orValue({}).map(key, key).sort().map(key, {'name': key, 'value': inputs.env[key].replace('$', '$$')})
          + (has(inputs.database) ? [{'name': 'DATABASE_URL', 'valueFrom': {'secretKeyRef': {'name': inputs.database + '-credentials', 'key': 'uri'}}}] : [])
          + (has(inputs.cache) ? [
              {'name': 'REDIS_PASSWORD', 'valueFrom': {'secretKeyRef': {'name': inputs.cache + '-auth', 'key': 'password'}}},
              {'name': 'REDIS_URL', 'value': 'redis://:$(REDIS_PASSWORD)@' + inputs.cache + '.' + team.namespace + '.svc:6379'}] : [])
  companions:
    - name: http
      target: {apiVersion: v1, kind: Service}
      set:
        - {path: spec.selector, expr: "{'app.kubernetes.io/name': 'web-app', 'app.kubernetes.io/instance': name}"}
        # The offering service-monitoring selects a Service by this label.
        - {path: 'metadata.labels["app.kubernetes.io/name"]', expr: name}
        - {path: spec.ports, value: [{name: http, port: 80, targetPort: http}]}
    - name: public
      when: has(inputs.host)
      target: {apiVersion: networking.k8s.io/v1, kind: Ingress}
      # Many ingress controllers never report an address.
      skipReadiness: true
      set:
        # Without one, it gets the cluster's default class.
        - path: spec.ingressClassName
          expr: |-
            [
              "" // chart value: ingressClassName
            ].map(class, class == '' ? null : class)[0]
        - path: spec.rules
          expr: >-
            [{'host': inputs.host, 'http': {'paths': [
              {'path': '/', 'pathType': 'Prefix', 'backend': {'service': {'name': name + '-http', 'port': {'name': 'http'}}}}]}}]
        - {path: spec.tls, expr: "has(inputs.certificate) ? [{'hosts': [inputs.host], 'secretName': inputs.certificate + '-tls'}] : null"}
  cautions:
    - when: operation == 'update' && has(previous.host) && previous.host != inputs.?host.orValue('')
      message: The app is no longer reachable under its old host name.
  cost:
    monthly: "inputs.replicas * {'128Mi': 2, '256Mi': 3, '512Mi': 5, '1Gi': 9, '2Gi': 17}[inputs.memory]"
  outputs:
    # A Deployment that was made elsewhere has neither the Service nor the Ingress.
    - name: url
      expr: >-
        'automat.internal/resource' in object.metadata.labels
          ? (has(inputs.certificate) ? 'https://' : 'http://') + inputs.?host.orValue(name + '-http.' + team.namespace + '.svc') : null
  health:
    # Kubernetes has a deadline only for a rollout, so an app that goes down later would stay progressing for ever.
    degraded: >-
      object.status.observedGeneration == object.metadata.generation && object.spec.replicas > 0 && !has(object.status.availableReplicas)
      && object.status.conditions.exists(c, c.reason == 'NewReplicaSetAvailable')
  actions:
    - name: restart
      description: Replaces the pods one by one, so that they read a rotated database password, for example.
      patch:
        set: [{path: 'spec.template.metadata.annotations["kubectl.kubernetes.io/restartedAt"]', expr: request.time}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-web-app-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [list, watch]}
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-web-app
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [""], resources: [services], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list, create, patch, delete]}
