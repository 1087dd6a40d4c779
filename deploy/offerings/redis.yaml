# The Opstree Redis operator. Set the line that is marked "chart value".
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
    - name: when_full
      title: When the memory is full
      enum: [evict, refuse]
      help: Evict the least recently used keys, or refuse writes. If this is not set, a server that keeps its data refuses, and any other evicts.
  set:
    - path: spec.kubernetesConfig.image
      value: "quay.io/opstree/redis:v7.0.15" # chart value: image
    # Adding the configuration restarts the server. So an existing one gets it on request, or when new memory restarts it anyway.
    - path: spec.redisConfig.additionalRedisConfig
      expr: >-
        has(inputs.when_full) || !has(object.spec) || object.spec.?redisConfig.?additionalRedisConfig
          .orValue(previous.?memory.orValue(inputs.memory) != inputs.memory ? name + '-config' : '') == name + '-config'
        ? name + '-config' : null
    - {path: spec.kubernetesConfig.redisSecret, expr: "{'name': name + '-auth', 'key': 'password'}"}
    - {path: spec.kubernetesConfig.resources, expr: "{'requests': {'cpu': '100m', 'memory': inputs.memory}, 'limits': {'memory': inputs.memory}}"}
    # Redis reads its configuration only at the start, so a new policy must change the pod.
    - {path: spec.env, expr: "has(inputs.when_full) ? [{'name': 'WHEN_FULL', 'value': inputs.when_full}] : null"}
    - {path: spec.podSecurityContext, value: {runAsUser: 1000, fsGroup: 1000}}
    - path: spec.storage.volumeClaimTemplate.spec
      expr: "inputs.persistent ? {'accessModes': ['ReadWriteOnce'], 'resources': {'requests': {'storage': '10Gi'}}} : null"
  companions:
    - name: config
      when: >-
        has(inputs.when_full) || !has(object.spec) || object.spec.?redisConfig.?additionalRedisConfig
          .orValue(previous.?memory.orValue(inputs.memory) != inputs.memory ? name + '-config' : '') == name + '-config'
      target: {apiVersion: v1, kind: ConfigMap}
      set:
        # A quarter of the limit is left for buffers, fragmentation and saving.
        - path: data["redis-additional.conf"]
          expr: >-
            'maxmemory ' + string(int(quantity(inputs.memory)) / 4 * 3) + '\nmaxmemory-policy '
              + (inputs.?when_full.orValue(inputs.persistent ? 'refuse' : 'evict') == 'evict' ? 'allkeys-lru' : 'noeviction') + '\n'
  generatedSecrets:
    - {name: auth, keys: [password]}
  presets:
    - {title: Cache, inputs: {memory: 1Gi, persistent: false}}
    - {title: Store, inputs: {memory: 4Gi, persistent: true}}
  cautions:
    - when: has(object.spec) && (previous.memory != inputs.memory || previous.?when_full.orValue('') != inputs.?when_full.orValue(''))
      message: The server restarts, and loses its data unless it keeps that across restarts. The data can use three quarters of the memory.
    - when: operation == 'adopt' && !object.spec.kubernetesConfig.?resources.?limits.?memory.hasValue()
      message: The server has had no memory limit so far, and gets one. Check that its data fits.
    - when: operation == 'adopt' && !has(object.spec.kubernetesConfig.redisSecret)
      message: The server has had no password so far, and gets one. Its clients must then send it.
  cost: {monthly: "{'256Mi': 5, '1Gi': 15, '4Gi': 50}[inputs.memory]"}
  outputs:
    - {name: host, expr: "name + '.' + team.namespace + '.svc'"}
    - {name: port, expr: "6379"}
  notes:
    - when: "!has(object.spec.redisConfig)"
      expr: "'This server has no maxmemory, so it is killed when its memory is full. To fix that, change it and choose what happens then.'"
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
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-redis
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [redis.redis.opstreelabs.in], resources: [redis], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [apps], resources: [statefulsets], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, create]}
