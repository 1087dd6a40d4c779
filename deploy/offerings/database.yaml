apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: database
spec:
  title: PostgreSQL database
  description: |
    Your own database and login on a shared server, ready in seconds.

    - Its **credentials** are in a Secret in your namespace, and you can rotate the password at any time.
    - You can restore a **backup** into a new database, even after this one is deleted.
  category: Databases
  featured: true
  icon: database
  target: {apiVersion: automat.internal/v1alpha1, kind: Database}
  fields:
    - {name: size, path: spec.size, default: small}
    - name: from_stage
      perStage: true
      path: spec.fromStage
      title: Restore from the stage
      help: Offers that stage's backups instead of this one's. You must be allowed to read its credentials.
      when: stage != null || has(previous.from_stage)
      immutable: true
      pick: {expr: "team.stages.filter(other, other.cluster == cluster && other.name != stage).map(other, other.name)"}
    - name: from_backup
      perStage: true
      path: spec.fromBackup
      title: Restore from a backup
      help: Starts as a copy of one of the team's backups.
      immutable: true
      pick: {apiVersion: automat.internal/v1alpha1, kind: DatabaseBackup, where: item.status.phase == 'Completed', stageFrom: from_stage}
    - {name: schedule, path: spec.backup.schedule, format: cron, section: Backups}
    - {name: retention, path: spec.backup.retention, format: duration, suggestions: [7d, 14d, 30d, 90d], section: Backups}
    - {name: extensions, path: spec.extensions, section: Applications}
    - name: copy_to
      perStage: true
      path: spec.copyTo
      title: Copy the Secret to
      section: Applications
      exposesCredentials: true
      pick: {expr: team.applicationNamespaces}
  rules:
    - expr: inputs.?retention.orValue('30d').matches('^[1-9][0-9]*[hdw]$')
      field: retention
      message: Write a number of hours, days or weeks, like 12h, 30d or 8w.
    - expr: has(inputs.from_backup) || !has(inputs.from_stage)
      field: from_backup
      message: Choose one of that stage's backups, or leave the stage out.
  cautions:
    - when: operation in ['update', 'adopt'] && seconds(inputs.?retention.orValue('30d')) < seconds(previous.?retention.orValue('30d'))
      message: Backups that are older than the new retention are deleted at once, except the last good one.
      destructive: true
    - when: operation == 'recreate' && !has(inputs.from_backup)
      message: The new database is empty. To get the data back, start from a backup instead. If the server still has the old data, the database waits for you to claim that.
    - when: operation == 'recreate' && has(inputs.from_backup)
      message: The new database has the rows of the backup that it starts from, and nothing that was written after that. If the server still has the old data, nothing is restored, and the database waits for you to claim that.
  approvals:
    - {when: inputs.size == 'large', by: team, message: A large database takes much of the shared server and of the team's budget.}
  cost:
    monthly: "{'small': 10, 'medium': 25, 'large': 60}[inputs.size]"
  idleWhen: object.status.connections == 0
  outputs:
    - {name: host, expr: object.status.host}
    - {name: port, expr: object.status.port}
    - {name: database, expr: object.status.database}
    - {name: connection_limit, expr: object.status.connectionLimit}
    - {name: connections, expr: object.status.connections}
    - {name: size_on_disk, expr: object.status.sizeOnDisk}
    - {name: next_backup, expr: object.status.nextBackupAt}
    - {name: last_good_backup, expr: object.status.lastGoodBackupAt}
    - {name: secret, expr: object.status.secret}
  credentials:
    secret: name + '-credentials'
    keys: [uri, verified_uri, host, port, dbname, username, password, ca.crt]
  actions:
    - name: rotate-password
      title: Rotate the password
      description: The old password stops working for new connections, and open ones stay. Restart applications so that they read the new one.
      when: has(object.status.database) && !has(object.metadata.deletionTimestamp)
      patch:
        set: [{path: spec.passwordRotation, expr: request.id}]
    - name: back-up
      title: Back up now
      description: Takes a dump, which you can restore into a new database.
      when: has(object.status.database) && object.status.backups && !has(object.metadata.deletionTimestamp)
      create:
        target: {apiVersion: automat.internal/v1alpha1, kind: DatabaseBackup}
        set: [{path: spec.database, expr: name}]
    - name: waive-backup
      title: Waive the last backup
      description: Lets the deletion finish without a last backup. Only earlier backups stay. If there is none, all the data is gone for good.
      whileDeleting: true
      patch:
        set: [{path: metadata.annotations.automat.internal/skip-last-backup, value: "true"}]
    - name: claim
      title: Claim the data
      description: Takes over the data that an earlier database with this name left on the server. Its password changes.
      when: has(object.status.existing)
      approvals: [{when: "!object.status.existing.released", by: platform, message: The data may belong to another cluster that shares the server.}]
      patch:
        set: [{path: spec.claim, expr: object.status.existing.id}]
  related:
    - title: Backups
      apiVersion: automat.internal/v1alpha1
      kind: DatabaseBackup
      where: item.spec.database == name
      selectBy: {label: automat.internal/database, value: name}
      # An object that comes back from a backup of the cluster has a new creation time.
      time: item.status.completedAt
      isEarlier: item.status.databaseUid != object.metadata.uid
      outputs:
        - {name: size, expr: item.status.size}
        - {name: verified, expr: item.status.verifiedAt}
        - {name: kept_until_at_least, expr: item.status.expiresAt}
      startFrom: {title: Restore, inputs: "{'from_backup': item.metadata.name}"}
  notes:
    - expr: object.status.notes.join(' ')
    - when: "!object.status.backups"
      expr: "'There are no backups of this database, because its server has no backup store. The platform team can add one.'"
    - title: Connect with psql
      code: true
      when: has(object.status.secret)
      expr: >-
        'psql "$(automat credentials ' + offering.name + '/' + name + ' --team ' + team.name
          + (stage == null ? '' : ' --stage ' + stage) + ' --key uri)"'
    - title: For a Deployment's container
      when: has(object.status.secret) && !object.status.?privateCa.orValue(false)
      expr: "{'env': [{'name': 'DATABASE_URL', 'valueFrom': {'secretKeyRef': {'name': object.status.secret, 'key': 'uri'}}}]}"
    - title: For a Deployment's pod
      when: object.status.privateCa
      expr: >-
        {'containers': [{
          'name': 'app',
          'env': [
            {'name': 'DATABASE_URL', 'valueFrom': {'secretKeyRef': {'name': object.status.secret, 'key': 'verified_uri'}}},
            {'name': 'PGSSLROOTCERT', 'value': '/etc/database-ca/ca.crt'}],
          'volumeMounts': [{'name': 'database-ca', 'mountPath': '/etc/database-ca', 'readOnly': true}]}],
         'volumes': [{'name': 'database-ca', 'secret': {'secretName': object.status.secret, 'items': [{'key': 'ca.crt', 'path': 'ca.crt'}]}}]}
    - beforeDelete: true
      expr: "'The copies of its Secret go too, in ' + inputs.copy_to.join(', ') + '.'"
    - beforeDelete: true
      expr: >-
        has(object.status.existing) ? 'It has not claimed the data on the server, so that stays there, unclaimed.'
          : object.status.conditions.exists(c, c.reason == 'DatabaseMissing')
            ? 'Its database has vanished, so no last backup can be taken. Its newest backup, if it has one, stays for another retention.'
          : !object.status.backups ? 'There is no backup, because the server has no backup store. The data is gone for good.'
          : object.metadata.?annotations[?'automat.internal/skip-last-backup'].orValue('') == 'true'
            ? 'The last backup has been waived with an annotation. What was written since the newest backup is gone for good.'
            : 'Applications are disconnected. A last backup is taken first, and the database is dropped only once a test has restored it. The backup stays on this database\'s page for '
              + inputs.?retention.orValue('30d') + ', and you can restore it from there.'
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-database-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [automat.internal], resources: [databases, databasebackups], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-database
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [automat.internal], resources: [databases, databasebackups], verbs: [get, list, create, patch, delete]}
