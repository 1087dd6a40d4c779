apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: database
spec:
  title: PostgreSQL database
  description: Your own database and login on a shared server, ready in seconds.
  category: Databases
  icon: database
  target: {apiVersion: automat.internal/v1alpha1, kind: Database}
  fields:
    - {name: size, path: spec.size, default: small}
    - name: from_backup
      path: spec.fromBackup
      title: Restore from a backup
      help: Starts as a copy of one of the team's backups.
      immutable: true
      pick: {apiVersion: automat.internal/v1alpha1, kind: DatabaseBackup, where: item.status.phase == 'Completed'}
    - {name: schedule, path: spec.backup.schedule, format: cron, section: Backups}
    - {name: retention, path: spec.backup.retention, format: duration, section: Backups}
    - {name: extensions, path: spec.extensions, section: Applications}
    - name: copy_to
      path: spec.copyTo
      title: Copy the Secret to
      section: Applications
      pick: {expr: team.applicationNamespaces}
  rules:
    - expr: inputs.?retention.orValue('30d').matches('^[1-9][0-9]*[hdw]$')
      field: retention
      message: Write a number of hours, days or weeks, like 12h, 30d or 8w.
  cautions:
    - when: operation in ['update', 'adopt'] && seconds(inputs.?retention.orValue('30d')) < seconds(previous.?retention.orValue('30d'))
      message: Backups that are older than the new retention are deleted at once, except the last good one.
      destructive: true
  approvals:
    - {when: inputs.size == 'large', by: team}
  cost:
    monthly: "{'small': 10, 'medium': 25, 'large': 60}[inputs.size]"
  outputs:
    - {name: host, expr: object.status.host}
    - {name: port, expr: object.status.port}
    - {name: database, expr: object.status.database}
    - {name: connection_limit, expr: object.status.connectionLimit}
    - {name: connections, expr: object.status.connections}
    - {name: size_on_disk, expr: object.status.sizeOnDisk}
    - {name: next_backup, expr: object.status.nextBackupAt}
    - {name: secret, expr: object.status.secret}
  credentials:
    secret: name + '-credentials'
    keys: [uri, host, port, dbname, username, password, ca.crt]
  actions:
    - name: rotate-password
      title: Rotate the password
      description: The old password stops working for new connections, and open ones stay. Restart applications so that they read the new one.
      when: has(object.status.database)
      patch:
        set: [{path: spec.passwordRotation, expr: request.id}]
    - name: back-up
      title: Back up now
      description: Takes a dump, which you can restore into a new database.
      when: has(object.status.database) && object.status.backups
      create:
        target: {apiVersion: automat.internal/v1alpha1, kind: DatabaseBackup}
        set: [{path: spec.database, expr: name}]
  related:
    - title: Backups
      apiVersion: automat.internal/v1alpha1
      kind: DatabaseBackup
      where: item.spec.database == name
      selectBy: {label: automat.internal/database, value: name}
      outputs:
        - {name: size, expr: item.status.size}
        - {name: kept_until_at_least, expr: item.status.expiresAt}
      startFrom: {title: Restore, inputs: "{'from_backup': item.metadata.name}"}
  notes:
    - expr: object.status.notes.join(' ')
    - when: "!object.status.backups"
      expr: "'There are no backups of this database, because its server has no backup store. The platform team can add one.'"
    - title: For a Deployment's container
      when: has(object.status.secret)
      expr: "{'env': [{'name': 'DATABASE_URL', 'valueFrom': {'secretKeyRef': {'name': object.status.secret, 'key': 'uri'}}}]}"
    - beforeDelete: true
      expr: "'The copies of its Secret go too, in ' + inputs.copy_to.join(', ') + '.'"
    - beforeDelete: true
      expr: >-
        object.status.backups
          ? 'A last backup is taken first. It stays on this database\'s page for ' + inputs.?retention.orValue('30d') + ', and you can restore it from there.'
          : 'There is no backup. The data is gone for good.'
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
