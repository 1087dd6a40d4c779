# What these offerings rendered in release 1, to create resources that today's offerings must not disturb.
postgres-cluster:
  title: PostgreSQL cluster
  target: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster}
  fields:
    - name: version
      title: PostgreSQL version
      enum: ["15", "16", "17", "18"]
      default: "17"
    - {name: replicas, path: spec.instances, default: 1, maximum: 5}
    - {name: storage, path: spec.storage.size, default: 10Gi}
    - {name: schedule, title: Backup schedule, format: cron, default: "0 2 * * *"}
    - {name: retention, path: spec.backup.retentionPolicy, default: 30d}
    - {name: monitoring, default: false, title: Collect metrics}
    - name: image_tag
      section: Image
      pattern: ^[0-9]{2}[.-][-._a-z0-9]{1,60}$
    - name: from_backup
      perStage: true
      path: spec.bootstrap.recovery.backup.name
      section: Restore
      immutable: true
      pick: {apiVersion: postgresql.cnpg.io/v1, kind: Backup, where: item.status.phase == 'completed'}
    - name: point_in_time
      perStage: true
      path: spec.bootstrap.recovery.recoveryTarget.targetTime
      section: Restore
      immutable: true
      format: date-time
      when: has(inputs.from_backup)
  set:
    - path: spec.imageName
      expr: "'ghcr.io/cloudnative-pg/postgresql:' + (inputs.?image_tag.orValue('').startsWith(inputs.version) ? inputs.image_tag : inputs.version)"
    - {path: spec.enableSuperuserAccess, value: false}
    - {path: spec.backup.barmanObjectStore.destinationPath, expr: "'s3://postgres-backups/' + team.namespace"}
    - {path: spec.backup.barmanObjectStore.s3Credentials.inheritFromIAMRole, value: true}
  cost: {monthly: "double(inputs.replicas) * (40.0 + quantity(inputs.storage) / quantity('10Gi'))"}
  companions:
    - name: backups
      skipReadiness: true
      target: {apiVersion: postgresql.cnpg.io/v1, kind: ScheduledBackup}
      set:
        - {path: spec.cluster.name, expr: name}
        - {path: spec.schedule, expr: "(inputs.schedule.startsWith('@') ? '' : '0 ') + inputs.schedule"}
    - name: metrics
      when: inputs.monitoring
      optional: true
      skipReadiness: true
      target: {apiVersion: monitoring.coreos.com/v1, kind: PodMonitor}
      set:
        - {path: spec.selector.matchLabels, expr: "{'cnpg.io/cluster': name}"}
        - {path: spec.podMetricsEndpoints, value: [{port: metrics}]}
redis:
  title: Redis
  target: {apiVersion: redis.redis.opstreelabs.in/v1beta2, kind: Redis}
  fields:
    - name: memory
      enum: [256Mi, 1Gi, 4Gi]
      default: 256Mi
    - name: persistent
      default: false
      title: Keep the data across restarts
      immutable: true
  set:
    - {path: spec.kubernetesConfig.image, value: "quay.io/opstree/redis:v7.0.15"}
    - {path: spec.kubernetesConfig.redisSecret, expr: "{'name': name + '-auth', 'key': 'password'}"}
    - {path: spec.kubernetesConfig.resources, expr: "{'requests': {'cpu': '100m', 'memory': inputs.memory}, 'limits': {'memory': inputs.memory}}"}
    - {path: spec.podSecurityContext, value: {runAsUser: 1000, fsGroup: 1000}}
    - path: spec.storage.volumeClaimTemplate.spec
      expr: "inputs.persistent ? {'accessModes': ['ReadWriteOnce'], 'resources': {'requests': {'storage': '10Gi'}}} : null"
  generatedSecrets:
    - {name: auth, keys: [password]}
  cost: {monthly: "{'256Mi': 5, '1Gi': 15, '4Gi': 50}[inputs.memory]"}
kafka-cluster:
  title: Kafka cluster
  target: {apiVersion: kafka.strimzi.io/v1, kind: Kafka}
  fields:
    - {name: nodes, enum: [1, 3, 5], default: 1, immutable: true}
    - {name: storage, default: 20Gi}
  set:
    - {path: spec.kafka.listeners, value: [{name: tls, port: 9093, type: internal, tls: true, authentication: {type: scram-sha-512}}]}
    - {path: spec.kafka.authorization.type, value: simple}
    - path: spec.kafka.config
      expr: >-
        {'default.replication.factor': math.least(inputs.nodes, 3), 'offsets.topic.replication.factor': math.least(inputs.nodes, 3),
         'transaction.state.log.replication.factor': math.least(inputs.nodes, 3),
         'min.insync.replicas': math.least(inputs.nodes, 2), 'transaction.state.log.min.isr': math.least(inputs.nodes, 2)}
    - {path: spec.entityOperator, value: {topicOperator: {}, userOperator: {}}}
  cost: {monthly: "double(inputs.nodes) * (60.0 + quantity(inputs.storage) / quantity('10Gi'))"}
  companions:
    - name: nodes
      skipReadiness: true
      target: {apiVersion: kafka.strimzi.io/v1, kind: KafkaNodePool}
      set:
        - {path: metadata.labels.strimzi.io/cluster, expr: name}
        - {path: spec.replicas, expr: inputs.nodes}
        - {path: spec.roles, value: [controller, broker]}
        - {path: spec.storage, expr: "{'type': 'persistent-claim', 'size': inputs.storage, 'deleteClaim': true}"}
terraform-module:
  title: Terraform module
  target: {apiVersion: infra.contrib.fluxcd.io/v1alpha2, kind: Terraform}
  fields:
    - {name: environment, perStage: true, enum: [development, staging, production], default: development, immutable: true}
    - {name: zones, title: Availability zones, default: 1, minimum: 1, maximum: 3}
  set:
    - {path: spec.sourceRef, value: {kind: GitRepository, name: modules, namespace: flux-system}}
    - {path: spec.path, value: ./network}
    - {path: spec.serviceAccountName, value: tf-runner}
    - {path: spec.interval, value: 1h}
    - {path: spec.storeReadablePlan, value: human}
    - {path: spec.writeOutputsToSecret.name, expr: name + '-outputs'}
    - {path: spec.vars, expr: "[{'name': 'name', 'value': name}, {'name': 'environment', 'value': inputs.environment}, {'name': 'zones', 'value': inputs.zones}]"}
    - {path: spec.approvePlan, value: ""}
helm-app:
  title: Podinfo
  target: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease}
  fields:
    - {name: replicas, path: spec.values.replicaCount, type: integer, default: 1, minimum: 1, maximum: 5}
    - {name: message, path: spec.values.ui.message, type: string, maxLength: 200}
    - {name: log_level, path: spec.values.logLevel, enum: [debug, info, warn], default: info}
  set:
    - {path: spec.chart.spec, value: {chart: podinfo, version: 6.x, sourceRef: {kind: HelmRepository, name: podinfo, namespace: flux-system}}}
    - {path: spec.serviceAccountName, value: helm-installer}
    - {path: spec.interval, value: 10m}
    - {path: spec.upgrade.remediation.retries, value: 2}
  cost: {monthly: inputs.replicas * 5}
