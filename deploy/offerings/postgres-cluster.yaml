# CloudNativePG, with its Barman Cloud plugin for backups. Set the lines that are marked "chart value".
# A cluster that has the deprecated barmanObjectStore, or an older kind of image, keeps them until someone asks otherwise.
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
    - name: retention
      default: 30d
      pattern: ^[1-9][0-9]*[dwm]$
      help: How long backups are kept, such as 30d, 8w or 6m.
      from: object.spec.backup.retentionPolicy
    - {name: monitoring, default: false, title: Collect metrics}
    - name: image_tag
      section: Image
      pattern: ^[0-9]{2}[.-][-._a-z0-9]{1,60}$
      help: Pins a minor version, such as 17.6, or an image, such as 17-standard-trixie. It applies while it begins with the PostgreSQL version.
      from: "[object.spec.imageName.split('/').reverse()[0].split(':')[1]].filter(tag, tag.matches('^[0-9]{2}[.-][-._a-z0-9]+$'))[0]"
    - name: backup_plugin
      title: Use the Barman Cloud plugin
      type: boolean
      perStage: true
      section: Backup archive
      help: If this is not set, a cluster that has the deprecated built-in backups keeps them, and any other uses the plugin.
    - name: archive_id
      title: Archive ID
      pattern: ^[a-z0-9]{1,20}$
      perStage: true
      section: Backup archive
      when: &uses_plugin inputs.?backup_plugin.orValue(!object.?spec.?backup.?barmanObjectStore.hasValue())
      help: Part of the archive's name. A new ID begins a new archive.
    - name: from_backup
      perStage: true
      from: object.spec.bootstrap.recovery.backup.name
      section: Restore
      immutable: true
      help: Starts as a copy of a backup of the same version.
      pick: {apiVersion: postgresql.cnpg.io/v1, kind: Backup, where: item.status.phase == 'completed'}
    # The plugin cannot restore from a Backup object. It needs the name of the archive that holds the backup.
    - name: source
      title: Where the backup is
      perStage: true
      section: Restore
      immutable: true
      when: has(inputs.from_backup)
      describedBy:
        field: from_backup
        expr: >-
          [{'name': 'archive', 'type': 'string', 'pattern': '^[a-z0-9][-_a-z0-9]*$', 'required': item.spec.method == 'plugin',
            'help': 'The archive of the cluster that the backup was taken from.',
            'enum': [item.spec.?pluginConfiguration.?parameters.?serverName.orValue(item.status.?serverName.orValue(''))].filter(known, known != '')}]
    - name: point_in_time
      perStage: true
      path: spec.bootstrap.recovery.recoveryTarget.targetTime
      section: Restore
      immutable: true
      format: date-time
      when: has(inputs.from_backup)
      help: A time after that backup. Without one, everything that was archived is replayed.
  set:
    # A cluster keeps the words of its tag, such as standard-trixie, because an upgrade must stay on one Debian release.
    # Built-in backups and restores need the Barman programs, which a standard image lacks.
    - path: spec.imageName
      expr: >-
        [inputs.?image_tag.orValue('').startsWith(inputs.version) ? inputs.image_tag : inputs.version].map(tag,
          'ghcr.io/cloudnative-pg/postgresql:' + ([tag] + (
            tag.matches('[a-z]') ? []
            : has(object.spec) ? object.spec.?imageName.orValue(object.?status.?image.orValue(''))
                .split('@')[0].split('/').reverse()[0].split('-').filter(word, word.matches('^[a-z]+$'))
            : !inputs.?backup_plugin.orValue(true) ? []
            : has(inputs.from_backup) && !inputs.?source.?archive.hasValue() ? ['system', 'trixie']
            : ['standard', 'trixie'])).join('-'))[0]
    - {path: spec.enableSuperuserAccess, value: false}
    - path: spec.serviceAccountTemplate.metadata.annotations
      expr: |-
        [
          "" // chart value: roleArn
        ].map(arn, arn == '' ? null : {'eks.amazonaws.com/role-arn': arn.replace('{namespace}', team.namespace)})[0]
    # Barman refuses an archive that another database has written to, and a major upgrade creates another database.
    # No name has an underscore, and a reused name gets a number, so two clusters never get the same archive.
    - path: spec.plugins
      expr: >-
        !inputs.?backup_plugin.orValue(!object.?spec.?backup.?barmanObjectStore.hasValue()) ? null
        : [{'name': 'barman-cloud.cloudnative-pg.io', 'enabled': true, 'isWALArchiver': true, 'parameters': {
            'barmanObjectName': name + '-store',
            'serverName': name + (has(inputs.archive_id) ? '_' + inputs.archive_id : predecessors > 0 ? '_no-' + string(predecessors + 1)
              : [object.?spec.?plugins[?0].?parameters.?serverName.orValue('').split('_')].map(parts, size(parts) == 3 ? '_' + parts[1] : '')[0])
              + '_pg' + inputs.version}}]
    # Built-in backups stay where they are, whatever the chart values say now.
    - path: spec.backup
      expr: >-
        inputs.?backup_plugin.orValue(!object.?spec.?backup.?barmanObjectStore.hasValue()) ? null
        : {'retentionPolicy': inputs.retention, 'barmanObjectStore': {'s3Credentials': {'inheritFromIAMRole': true}}}
    - path: spec.backup.barmanObjectStore.destinationPath
      expr: |-
        inputs.?backup_plugin.orValue(!object.?spec.?backup.?barmanObjectStore.hasValue()) ? null
        : operation == 'update' && object.?spec.?backup.?barmanObjectStore.hasValue()
          ? object.spec.backup.barmanObjectStore.destinationPath
        : "s3://postgres-backups" // chart value: destinationPath
          + '/' + team.namespace
    - path: spec.backup.barmanObjectStore.endpointURL
      expr: |-
        inputs.?backup_plugin.orValue(!object.?spec.?backup.?barmanObjectStore.hasValue()) ? null
        : operation == 'update' && object.?spec.?backup.?barmanObjectStore.hasValue()
          ? object.spec.backup.barmanObjectStore.?endpointURL.orValue(null)
        : [
            "" // chart value: endpointURL
          ].map(url, url == '' ? null : url)[0]
    - {path: spec.bootstrap.recovery.backup.name, expr: "inputs.?source.?archive.hasValue() ? null : inputs.?from_backup.orValue(null)"}
    - {path: spec.bootstrap.recovery.source, expr: "inputs.?source.?archive.hasValue() ? 'source' : null"}
    # All of a team's archives are in one folder, so the new cluster's own store also serves when the source is gone.
    - path: spec.externalClusters
      expr: >-
        !inputs.?source.?archive.hasValue() ? null
        : [{'name': 'source', 'plugin': {'name': 'barman-cloud.cloudnative-pg.io', 'enabled': true, 'isWALArchiver': false,
            'parameters': {'barmanObjectName': name + '-store', 'serverName': inputs.source.archive}}}]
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
    - expr: >-
        inputs.?backup_plugin.orValue(true)
        || (!inputs.?source.?archive.hasValue() && !object.?spec.?plugins.orValue([]).exists(p, p.name == 'barman-cloud.cloudnative-pg.io'))
      field: backup_plugin
      message: A cluster that uses the plugin, or starts from one of its archives, cannot have built-in backups.
    - expr: >-
        inputs.?backup_plugin.orValue(!object.?spec.?backup.?barmanObjectStore.hasValue())
        || !inputs.?image_tag.orValue('').matches('minimal|standard')
      field: image_tag
      message: Built-in backups do not work with a minimal or standard image. Switch to the Barman Cloud plugin too.
    - expr: >-
        operation != 'create' || !has(inputs.from_backup) || inputs.?source.?archive.hasValue()
        || !inputs.?image_tag.orValue('').matches('minimal|standard')
      field: image_tag
      message: A minimal or standard image can restore only through the plugin. Name the backup's archive, or remove the image tag.
    - expr: >-
        inputs.?source.?archive.orValue('') != name + (has(inputs.archive_id) ? '_' + inputs.archive_id : predecessors > 0 ? '_no-' + string(predecessors + 1)
          : [object.?spec.?plugins[?0].?parameters.?serverName.orValue('').split('_')].map(parts, size(parts) == 3 ? '_' + parts[1] : '')[0])
          + '_pg' + inputs.version
      field: archive_id
      message: The cluster would write to the archive that it is restored from. Give it another archive ID.
  cautions:
    - when: inputs.?backup_plugin.orValue(!object.spec.?backup.?barmanObjectStore.hasValue()) && !has(object.spec.plugins)
      message: The pods restart to load the backup plugin, and a new archive begins. Take a backup afterwards. Earlier backups no longer expire.
    - when: operation == 'update' && has(object.spec.plugins) && previous.?archive_id.orValue('') != inputs.archive_id
      message: A new archive begins. Take a backup afterwards. Earlier backups no longer expire.
    - when: >-
        inputs.image_tag.startsWith(inputs.version) && inputs.image_tag.matches('[a-z]')
          && !object.spec.imageName.endsWith(inputs.image_tag.split('-').reverse()[0])
      message: The image may have another Debian release, which can sort text differently. Rebuild the indexes that use a collation other than C.
    - when: operation == 'create' && has(inputs.from_backup) && inputs.?backup_plugin.orValue(true) && !inputs.?image_tag.orValue('').matches('[a-z]')
      message: The copy runs on Debian trixie. If the backup comes from another release, rebuild the indexes that use a collation other than C.
    - when: operation == 'create' && !inputs.backup_plugin && !inputs.?image_tag.orValue('').matches('[a-z]')
      message: Built-in backups and their images are deprecated, and those images get no more security updates.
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
    - {when: "inputs.replicas > 3 || quantity(inputs.storage) > quantity('500Gi')", by: team, message: It has more than three instances or more than 500Gi of storage.}
  cost: {monthly: "double(inputs.replicas) * (40.0 + quantity(inputs.storage) / quantity('10Gi'))"}
  companions:
    # None of these kinds reports whether it is ready.
    - name: store
      when: *uses_plugin
      optional: true
      skipReadiness: true
      target: {apiVersion: barmancloud.cnpg.io/v1, kind: ObjectStore}
      set:
        - path: spec.configuration.destinationPath
          expr: |-
            "s3://postgres-backups" // chart value: destinationPath
              + '/' + team.namespace
        - path: spec.configuration.endpointURL
          expr: |-
            [
              "" // chart value: endpointURL
            ].map(url, url == '' ? null : url)[0]
        - {path: spec.configuration.s3Credentials.inheritFromIAMRole, value: true}
        - {path: spec.configuration.wal.compression, value: gzip}
        - {path: spec.retentionPolicy, expr: inputs.retention}
    - name: backups
      skipReadiness: true
      target: {apiVersion: postgresql.cnpg.io/v1, kind: ScheduledBackup}
      set:
        - {path: spec.cluster.name, expr: name}
        # The operator's schedules begin with seconds.
        - {path: spec.schedule, expr: "(inputs.schedule.startsWith('@') ? '' : '0 ') + inputs.schedule"}
        # It has no effect on a schedule that the operator has seen before.
        - {path: spec.immediate, value: true}
        - {path: spec.method, expr: "inputs.?backup_plugin.orValue(!object.?spec.?backup.?barmanObjectStore.hasValue()) ? 'plugin' : null"}
        # The plugin does not record a backup's archive, so this parameter does. A restore reads it.
        - path: spec.pluginConfiguration
          expr: >-
            !inputs.?backup_plugin.orValue(!object.?spec.?backup.?barmanObjectStore.hasValue()) ? null
            : {'name': 'barman-cloud.cloudnative-pg.io', 'parameters': {
                'serverName': name + (has(inputs.archive_id) ? '_' + inputs.archive_id : predecessors > 0 ? '_no-' + string(predecessors + 1)
                  : [object.?spec.?plugins[?0].?parameters.?serverName.orValue('').split('_')].map(parts, size(parts) == 3 ? '_' + parts[1] : '')[0])
                  + '_pg' + inputs.version}}
    - name: metrics
      when: inputs.monitoring
      optional: true
      skipReadiness: true
      target: {apiVersion: monitoring.coreos.com/v1, kind: PodMonitor}
      set:
        - path: metadata.labels
          value: {} # chart value: monitorLabels
        - {path: spec.selector.matchLabels, expr: "{'cnpg.io/cluster': name}"}
        - {path: spec.podMetricsEndpoints, value: [{port: metrics}]}
  outputs:
    - {name: host, expr: object.status.writeService}
    - {name: read_host, expr: object.status.readService}
    - {name: primary, expr: object.status.currentPrimary}
    - {name: ready_replicas, expr: object.status.readyInstances}
    - {name: backup_archive, expr: "object.spec.plugins[0].parameters.serverName"}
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
  notes:
    - when: has(object.spec.backup.barmanObjectStore)
      expr: >-
        'This cluster uses built-in backups, which CloudNativePG will remove. To move on, change it to use the Barman Cloud plugin, '
          + 'and set its image tag to ' + inputs.version + '-standard-trixie.'
    - when: has(object.spec.plugins) && object.status.conditions.exists(c, c.reason == 'ContinuousArchivingFailing')
      expr: "'If the log says that an empty archive was expected, an earlier cluster had this name. Change the archive ID, and then take a backup.'"
    - title: Connect with psql
      code: true
      expr: "'kubectl cnpg psql ' + name + ' --namespace ' + team.namespace"
  related:
    - title: Backups
      apiVersion: postgresql.cnpg.io/v1
      kind: Backup
      where: item.spec.cluster.name == name
      selectBy: {label: cnpg.io/cluster, value: name}
      outputs: [{name: finished, expr: item.status.stoppedAt}]
      startFrom:
        title: Restore
        # A copy of a built-in backup has built-in backups too, so that a restore works where the plugin is not installed.
        inputs: >-
          {'from_backup': item.metadata.name, 'point_in_time': null, 'backup_plugin': item.spec.method == 'plugin' ? null : false,
           'image_tag': item.spec.method != 'plugin' && inputs.?image_tag.orValue('').matches('minimal|standard') ? null : inputs.?image_tag.orValue(null),
           'archive_id': item.metadata.uid.substring(0, 8),
           'source': item.spec.?pluginConfiguration.?parameters.?serverName.hasValue()
             ? {'archive': item.spec.pluginConfiguration.parameters.serverName} : null}
  actions:
    - name: back-up
      title: Back up now
      when: object.status.phase == 'Cluster in healthy state' && object.metadata.?annotations[?'cnpg.io/hibernation'].orValue('') != 'on'
      create:
        target: {apiVersion: postgresql.cnpg.io/v1, kind: Backup}
        set:
          - {path: spec.cluster.name, expr: name}
          - {path: spec.method, expr: "object.spec.?backup.?barmanObjectStore.hasValue() ? null : 'plugin'"}
          - path: spec.pluginConfiguration
            expr: >-
              (object.spec.?plugins.orValue([]).filter(p, p.name == 'barman-cloud.cloudnative-pg.io')
                .map(p, {'name': p.name, 'parameters': {'serverName': p.?parameters.?serverName.orValue(name)}}) + [null])[0]
    - name: restore
      title: Restore into a new cluster
      description: This cluster stays as it is.
      fields:
        - {name: new_name, required: true}
        - name: backup
          required: true
          help: For a backup in an earlier archive, use its button in the list of backups.
          pick:
            apiVersion: postgresql.cnpg.io/v1
            kind: Backup
            where: >-
              item.spec.cluster.name == name && item.status.phase == 'completed'
              && (object.spec.?backup.?barmanObjectStore.hasValue() ? item.spec.method != 'plugin'
                : item.spec.?pluginConfiguration.?parameters.?serverName.orValue(item.status.?serverName.orValue(''))
                    in ['', object.spec.plugins[0].parameters.serverName])
        - {name: time, format: date-time, title: Point in time, help: "A time after that backup. Left out: the latest."}
      request:
        name: inputs.new_name
        inputs: >-
          [object.spec.?backup.?barmanObjectStore.hasValue()].map(is_built_in,
            {'from_backup': inputs.backup, 'point_in_time': inputs.?time.orValue(null),
             'backup_plugin': is_built_in ? false : null,
             'source': is_built_in ? null : {'archive': object.spec.plugins[0].parameters.serverName},
             'archive_id': is_built_in ? null : request.id.split('-')[4]})[0]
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
  - {apiGroups: [barmancloud.cnpg.io], resources: [objectstores], verbs: [list, watch]}
  - {apiGroups: [monitoring.coreos.com], resources: [podmonitors], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-postgres-cluster
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters, scheduledbackups, backups], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [barmancloud.cnpg.io], resources: [objectstores], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [monitoring.coreos.com], resources: [podmonitors], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [postgresql.cnpg.io], resources: [clusters/status], verbs: [patch]}
