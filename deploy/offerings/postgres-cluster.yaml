# CloudNativePG. Set destinationPath and s3Credentials to your own object store.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: postgres-cluster
spec:
  title: PostgreSQL cluster
  description: A dedicated cluster with automatic failover, scheduled backups and recovery to a point in time.
  category: Databases
  icon: database
  target: {apiVersion: postgresql.cnpg.io/v1, kind: Cluster}
  fields:
    - name: version
      title: PostgreSQL version
      enum: ["15", "16", "17", "18"]
      default: "17"
      from: >-
        (has(object.spec.imageName) ? object.spec.imageName : object.status.image).split('/').reverse()[0].split(':')[1].substring(0, 2)
    - {name: replicas, path: spec.instances, default: 1, maximum: 5, help: Three or more survive the loss of a node.}
    - {name: storage, path: spec.storage.size, default: 10Gi, help: For each replica. It can grow later.}
    - {name: schedule, title: Backup schedule, format: cron, default: "0 2 * * *", help: In UTC.}
    - {name: retention, path: spec.backup.retentionPolicy, default: 30d, help: "How long backups are kept, such as 30d, 8w or 6m."}
    - {name: monitoring, default: false, title: Collect metrics}
    - name: image_tag
      section: Image
      pattern: ^[0-9]{2}[.-][-._a-z0-9]{1,60}$
      help: Pins a minor version, such as 17.4. It applies while it begins with the PostgreSQL version.
      from: "[object.spec.imageName.split('/').reverse()[0].split(':')[1]].filter(tag, tag.matches('^[0-9]{2}[.-][-._a-z0-9]+$'))[0]"
    - name: from_backup
      perStage: true
      path: spec.bootstrap.recovery.backup.name
      section: Restore
      immutable: true
      help: Starts as a copy of a backup of the same version.
      pick: {apiVersion: postgresql.cnpg.io/v1, kind: Backup, where: item.status.phase == 'completed'}
    - name: point_in_time
      perStage: true
      path: spec.bootstrap.recovery.recoveryTarget.targetTime
      section: Restore
      immutable: true
      format: date-time
      when: has(inputs.from_backup)
      help: A time after that backup. Without one, everything that was archived is replayed.
  set:
    - path: spec.imageName
      expr: "'ghcr.io/cloudnative-pg/postgresql:' + (inputs.?image_tag.orValue('').startsWith(inputs.version) ? inputs.image_tag : inputs.version)"
    - {path: spec.enableSuperuserAccess, value: false}
    - {path: spec.backup.barmanObjectStore.destinationPath, expr: "'s3://postgres-backups/' + team.namespace"}
    - {path: spec.backup.barmanObjectStore.s3Credentials.inheritFromIAMRole, value: true}
  presets:
    - {title: Development, inputs: {replicas: 1, storage: 10Gi, retention: 7d}}
    - {title: Production, inputs: {replicas: 3, storage: 100Gi, retention: 30d, monitoring: true}}
  rules:
    - {expr: "quantity(inputs.storage) >= quantity('1Gi') && quantity(inputs.storage) <= quantity('2Ti')", field: storage, message: Choose from 1Gi to 2Ti.}
    - {expr: "!has(previous.storage) || quantity(inputs.storage) >= quantity(previous.storage)", field: storage, message: Storage can only grow.}
    # The way out of a failed upgrade is to put the old version back.
    - expr: "!has(previous.version) || inputs.version >= previous.version || object.?status.?phase.orValue('') != 'Cluster in healthy state'"
      field: version
      message: A healthy cluster cannot go back to an older version.
  cautions:
    - when: previous.version != inputs.version
      message: A new major version stops the whole cluster while it upgrades. Take a backup afterwards.
    - when: operation == 'adopt' && !has(previous.version)
      message: The cluster does not say which version it runs. Check the version, since another one stops it for an upgrade.
    - when: operation == 'adopt' && object.spec.?backup.hasValue() && !has(previous.retention)
      message: The cluster has kept its backups for good so far. From now on, those older than the retention are deleted.
    - when: >-
        operation == 'adopt' && object.spec.?backup.?barmanObjectStore.hasValue()
          && !object.spec.backup.barmanObjectStore.?s3Credentials.?inheritFromIAMRole.orValue(false)
      message: The cluster's backups use credentials of their own, and this offering adds an IAM role. CloudNativePG refuses to have both.
  approvals:
    - {when: "inputs.replicas > 3 || quantity(inputs.storage) > quantity('500Gi')", by: team}
  cost: {monthly: "double(inputs.replicas) * (40.0 + quantity(inputs.storage) / quantity('10Gi'))"}
  companions:
    # Neither kind reports whether it is ready.
    - name: backups
      skipReadiness: true
      target: {apiVersion: postgresql.cnpg.io/v1, kind: ScheduledBackup}
      set:
        - {path: spec.cluster.name, expr: name}
        # The operator's schedules begin with seconds.
        - {path: spec.schedule, expr: "(inputs.schedule.startsWith('@') ? '' : '0 ') + inputs.schedule"}
    - name: metrics
      when: inputs.monitoring
      optional: true
      skipReadiness: true
      target: {apiVersion: monitoring.coreos.com/v1, kind: PodMonitor}
      set:
        - {path: spec.selector.matchLabels, expr: "{'cnpg.io/cluster': name}"}
        - {path: spec.podMetricsEndpoints, value: [{port: metrics}]}
  outputs:
    - {name: host, expr: object.status.writeService}
    - {name: read_host, expr: object.status.readService}
    - {name: primary, expr: object.status.currentPrimary}
    - {name: ready_replicas, expr: object.status.readyInstances}
  credentials: {secret: name + '-app', keys: [uri, host, port, dbname, username, password]}
  health:
    # First, since a hibernated cluster still says that it is healthy.
    suspended: >-
      object.metadata.?annotations[?'cnpg.io/reconciliationLoop'].orValue('') == 'disabled'
      || object.status.conditions.exists(c, c.type == 'cnpg.io/hibernation' && c.status == 'True')
    failed: object.status.phase.matches('^(Invalid|Unable to|Cluster (is unrecoverable|has incomplete|cannot))')
    degraded: >-
      object.status.phase in ['Failing over', 'Waiting for user action', 'Cluster upgrade delayed']
      || object.status.conditions.exists(c, c.reason in ['ContinuousArchivingFailing', 'LastBackupFailed'])
    progressing: >-
      object.status.phase != 'Cluster in healthy state'
      || object.metadata.annotations['cnpg.io/hibernation'] == 'on'
    ready: object.status.phase == 'Cluster in healthy state'
    reason: >-
      object.metadata.?annotations[?'cnpg.io/reconciliationLoop'].orValue('') == 'disabled' ? 'The operator is told to leave it alone.'
      : (object.status.?conditions.orValue([])
          .filter(c, c.type == 'cnpg.io/hibernation' || c.reason in ['ContinuousArchivingFailing', 'LastBackupFailed']).map(c, c.message)
        + [object.status.phase + (has(object.status.phaseReason) ? ': ' + object.status.phaseReason : '')])[0]
  related:
    - title: Backups
      apiVersion: postgresql.cnpg.io/v1
      kind: Backup
      where: item.spec.cluster.name == name
      selectBy: {label: cnpg.io/cluster, value: name}
      outputs: [{name: finished, expr: item.status.stoppedAt}]
      startFrom: {title: Restore, inputs: "{'from_backup': item.metadata.name, 'point_in_time': null}"}
  actions:
    - name: back-up
      title: Back up now
      when: object.status.phase == 'Cluster in healthy state' && object.metadata.?annotations[?'cnpg.io/hibernation'].orValue('') != 'on'
      create:
        target: {apiVersion: postgresql.cnpg.io/v1, kind: Backup}
        set: [{path: spec.cluster.name, expr: name}]
    - name: restore
      title: Restore into a new cluster
      description: This cluster stays as it is.
      fields:
        - {name: new_name, required: true}
        - name: backup
          required: true
          pick: {apiVersion: postgresql.cnpg.io/v1, kind: Backup, where: item.spec.cluster.name == name && item.status.phase == 'completed'}
        - {name: time, format: date-time, title: Point in time, help: "A time after that backup. Left out: the latest."}
      request:
        name: inputs.new_name
        inputs: "{'from_backup': inputs.backup, 'point_in_time': inputs.?time.orValue(null)}"
    - name: restart
      description: Restarts the replicas one by one, and then the primary.
      patch:
        set: [{path: metadata.annotations.kubectl.kubernetes.io/restartedAt, expr: request.time}]
    - name: hibernate
      description: Removes the pods and keeps the volumes.
      when: object.metadata.?annotations[?'cnpg.io/hibernation'].orValue('') != 'on'
      patch:
        set: [{path: metadata.annotations.cnpg.io/hibernation, value: "on"}]
    - name: wake
      when: object.metadata.annotations['cnpg.io/hibernation'] == 'on'
      patch:
        set: [{path: metadata.annotations.cnpg.io/hibernation, value: "off"}]
    - name: switch-over
      description: Makes another replica the primary. Connections drop for a moment.
      when: object.status.phase == 'Cluster in healthy state' && size(object.status.instanceNames) > 1
      fields:
        - {name: to, required: true, pick: {expr: "object.status.instanceNames.filter(i, i != object.status.currentPrimary)"}}
      patchStatus:
        set:
          - {path: status.targetPrimary, expr: inputs.to}
          - {path: status.targetPrimaryTimestamp, expr: request.time}
          - {path: status.phase, value: Switchover in progress}
          - {path: status.phaseReason, expr: "'Switching over to ' + inputs.to"}
          - path: status.conditions
            expr: "[{'type': 'Ready', 'status': 'False', 'reason': 'ClusterIsNotReady', 'message': 'Switching over', 'lastTransitionTime': request.time}]"
    - name: upgrade
      description: A new major version stops the whole cluster while it upgrades. Take a backup afterwards.
      when: inputs.version != '18'
      fields:
        - {name: to, path: inputs.version, title: New version, required: true}
      rules: [{expr: inputs.to > previous.version, field: to, message: Choose a newer version.}]
      approvals: [{by: team}]
      patch: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-postgres-cluster-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters, scheduledbackups, backups], verbs: [list, watch]}
  - {apiGroups: [monitoring.coreos.com], resources: [podmonitors], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-postgres-cluster
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters, scheduledbackups, backups], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [monitoring.coreos.com], resources: [podmonitors], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters/status], verbs: [patch]}
