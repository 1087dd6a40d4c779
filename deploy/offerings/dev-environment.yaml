apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: dev-environment
spec:
  title: Dev environment
  description: A namespace of your own, with a quota, a kubeconfig and an optional database.
  category: Environments
  featured: true
  icon: terminal
  target: {apiVersion: automat.internal/v1alpha1, kind: DevEnvironment}
  fields:
    - {name: size, path: spec.size, default: small}
    - {name: database, path: spec.database, title: Add a database, default: false}
    - name: from_backup
      path: spec.fromBackup
      title: Start from a backup
      help: The database starts as a copy of one of the team's backups.
      when: inputs.database
      pick: {apiVersion: automat.internal/v1alpha1, kind: DatabaseBackup, where: item.status.phase == 'Completed'}
    - {name: monitoring, path: spec.monitoring, title: Collect metrics, default: false}
    - {name: dns, path: spec.dns, title: Add a DNS name, default: false}
    - {name: wake_at, path: spec.schedule.wakeAt, section: Sleep outside working hours, format: time-of-day}
    - {name: sleep_at, path: spec.schedule.sleepAt, section: Sleep outside working hours, format: time-of-day}
    - {name: time_zone, path: spec.schedule.timeZone, section: Sleep outside working hours, format: time-zone}
    - {name: days, path: spec.schedule.days, section: Sleep outside working hours}
  rules:
    - expr: has(inputs.wake_at) || !(has(inputs.sleep_at) || has(inputs.time_zone) || has(inputs.days))
      field: wake_at
      message: A sleep schedule needs the time at which the environment wakes, such as 08:00.
    - expr: has(inputs.sleep_at) || !has(inputs.wake_at)
      field: sleep_at
      message: A sleep schedule needs the time at which the environment goes to sleep, such as 19:00.
    - expr: has(inputs.time_zone) || !has(inputs.wake_at)
      field: time_zone
      message: A sleep schedule needs a time zone, such as Europe/Berlin.
  cautions:
    - when: previous.database && !inputs.database
      message: This deletes the environment's database. Where its server keeps backups, a last one is taken first.
      destructive: true
    - when: operation == 'recreate' && inputs.database && !has(inputs.from_backup)
      message: The new environment's database is empty. To get the data back, start from a backup instead.
    - when: operation == 'recreate' && has(inputs.from_backup)
      message: The new environment's database has the rows of the backup that it starts from, and nothing that was written after that.
  lifetime: {default: 7d, max: 30d}
  cost:
    monthly: "{'small': 20, 'medium': 40, 'large': 80}[inputs.size] + (inputs.database ? 10 : 0)"
  outputs:
    - {name: namespace, expr: object.status.namespace}
    - {name: hostname, expr: object.status.hostname}
  idleWhen: object.status.asleep
  health:
    suspended: object.status.asleep
    reason: object.status.conditions[0].message
  children:
    - {apiVersion: automat.internal/v1alpha1, kind: Database}
    - {namespace: object.status.namespace}
  credentials:
    secret: name + '-kubeconfig'
    keys: [kubeconfig, database_uri]
  actions:
    - name: sleep
      description: Scales the workloads to zero. The data and the lifetime stay as they are. A schedule wakes it again.
      # The status is right only once the controller has seen the latest change.
      when: "!(object.?status.?observedGeneration.orValue(0) == object.metadata.generation ? object.status.asleep : object.spec.?asleep.orValue(false))"
      patch:
        set: [{path: spec.asleep, value: true}, {path: spec.sleepRequest, expr: request.id}]
    - name: wake
      description: Brings the workloads back to the counts that they had. With a schedule, it stays awake until it is next due to sleep.
      when: "object.?status.?observedGeneration.orValue(0) == object.metadata.generation ? object.status.asleep : object.spec.asleep"
      patch:
        set: [{path: spec.asleep, value: false}, {path: spec.sleepRequest, expr: request.id}]
    - name: waive-backup
      title: Waive the last backup
      description: Lets the deletion finish without a last backup. Only earlier backups stay. If there is none, all the data is gone for good.
      whileDeleting: true
      when: object.spec.database
      patch:
        set: [{path: metadata.annotations.automat.internal/skip-last-backup, value: "true"}]
  notes:
    - expr: object.status.notes.join(' ')
    - title: Connect with kubectl
      code: true
      when: has(object.status.namespace)
      expr: >-
        'automat credentials ' + offering.name + '/' + name + ' --team ' + team.name + (stage == null ? '' : ' --stage ' + stage)
          + ' --key kubeconfig > ' + name + '.kubeconfig\nkubectl --kubeconfig ' + name + '.kubeconfig get pods'
    - beforeDelete: true
      expr: "'The namespace ' + object.status.namespace + ' goes too, with all its workloads and volumes.'"
  related:
    - title: Backups of its database
      apiVersion: automat.internal/v1alpha1
      kind: DatabaseBackup
      where: item.spec.database.matches('^env-' + name + '-[0-9a-f]{8}$')
      time: item.status.completedAt
      outputs: [{name: verified, expr: item.status.verifiedAt}, {name: kept_until_at_least, expr: item.status.expiresAt}]
      startFrom: {title: Restore, inputs: "{'database': true, 'from_backup': item.metadata.name}"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-dev-environment-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [automat.internal], resources: [devenvironments], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-dev-environment
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [automat.internal], resources: [devenvironments], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [automat.internal], resources: [databasebackups], verbs: [list]}
