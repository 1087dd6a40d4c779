# The Opstree Redis operator.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: redis
spec:
  title: Redis
  description: A single Redis server with a password, as a cache or a small store.
  category: Databases
  icon: database
  target: {apiVersion: redis.redis.opstreelabs.in/v1beta2, kind: Redis}
  fields:
    - name: memory
      enum: [256Mi, 1Gi, 4Gi]
      default: 256Mi
      from: >-
        [object.spec.kubernetesConfig.resources].map(r, r.?limits.?memory.hasValue() ? r.limits.memory : r.requests.memory)
          .map(size, (['256Mi', '1Gi', '4Gi'].filter(choice, quantity(choice) == quantity(size)) + [size])[0])[0]
    - name: persistent
      default: false
      title: Keep the data across restarts
      immutable: true
      from: object.spec.?storage.?volumeClaimTemplate.?spec.?resources.?requests.hasValue()
  set:
    - {path: spec.kubernetesConfig.image, value: "quay.io/opstree/redis:v7.0.15"}
    - {path: spec.kubernetesConfig.redisSecret, expr: "{'name': name + '-auth', 'key': 'password'}"}
    - {path: spec.kubernetesConfig.resources, expr: "{'requests': {'cpu': '100m', 'memory': inputs.memory}, 'limits': {'memory': inputs.memory}}"}
    - {path: spec.podSecurityContext, value: {runAsUser: 1000, fsGroup: 1000}}
    - path: spec.storage.volumeClaimTemplate.spec
      expr: "inputs.persistent ? {'accessModes': ['ReadWriteOnce'], 'resources': {'requests': {'storage': '10Gi'}}} : null"
  generatedSecrets:
    - {name: auth, keys: [password]}
  presets:
    - {title: Cache, inputs: {memory: 1Gi, persistent: false}}
    - {title: Store, inputs: {memory: 4Gi, persistent: true}}
  cautions:
    - when: operation == 'adopt' && !object.spec.kubernetesConfig.?resources.?limits.?memory.hasValue()
      message: The server has had no memory limit so far, and gets one. Check that its data fits.
    - when: operation == 'adopt' && !has(object.spec.kubernetesConfig.redisSecret)
      message: The server has had no password so far, and gets one. Its clients must then send it.
  cost: {monthly: "{'256Mi': 5, '1Gi': 15, '4Gi': 50}[inputs.memory]"}
  outputs:
    - {name: host, expr: "name + '.' + team.namespace + '.svc'"}
    - {name: port, expr: "6379"}
  credentials: {secret: name + '-auth', keys: [password]}
  health:
    suspended: object.metadata.annotations['redis.opstreelabs.in/skip-reconcile'] == 'true'
    # The kind has no status of its own.
    child: {apiVersion: apps/v1, kind: StatefulSet, name: name}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-redis-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [redis.redis.opstreelabs.in], resources: [redis], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-redis
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [redis.redis.opstreelabs.in], resources: [redis], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, create]}
