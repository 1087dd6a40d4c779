# A Crossplane v2 composite, defined in ../examples/crossplane/cloud-database.yaml.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: cloud-database
spec:
  title: Cloud database
  description: A managed PostgreSQL or MySQL instance at the cloud provider.
  category: Databases
  icon: cloud
  target: {apiVersion: platform.example.com/v1alpha1, kind: CloudDatabase}
  fields:
    - {name: size, path: spec.size, default: small}
    - {name: engine, path: spec.engine, default: postgres, immutable: true}
  presets:
    - {title: Development, inputs: {size: small}}
    - {title: Production, inputs: {size: large}}
  approvals:
    - {when: inputs.size == 'large', by: team}
  cost: {monthly: "{'small': 30, 'medium': 120, 'large': 480}[inputs.size]"}
  outputs:
    - {name: host, expr: object.status.host}
    - {name: port, expr: object.status.port}
  credentials:
    secret: name + '-connection'
    match: secret.metadata.ownerReferences.exists(o, object.spec.crossplane.resourceRefs.exists(r, r.kind == o.kind && r.name == o.name))
  health:
    suspended: object.status.conditions.exists(c, c.reason == 'ReconcilePaused')
    failed: object.status.conditions.exists(c, c.reason == 'ReconcileError')
    degraded: object.status.conditions.exists(c, c.reason == 'Unavailable')
    progressing: object.status.conditions.exists(c, c.type == 'Ready' && c.status != 'True')
    reason: object.status.conditions.filter(c, c.status != 'True').map(c, c.?message.orValue(c.reason))[0]
  children:
    - {references: object.spec.crossplane.resourceRefs}
    - {apiVersion: rds.aws.m.upbound.io/v1beta1, kind: Instance}
  actions:
    - name: pause
      description: Crossplane leaves the cloud resources alone until you resume.
      when: object.metadata.?annotations[?'crossplane.io/paused'].orValue('') != 'true'
      patch:
        set: [{path: metadata.annotations.crossplane.io/paused, value: "true"}]
    - name: resume
      when: object.metadata.annotations['crossplane.io/paused'] == 'true'
      patch:
        remove: [metadata.annotations.crossplane.io/paused]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-cloud-database-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [platform.example.com], resources: [clouddatabases], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-cloud-database
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [platform.example.com], resources: [clouddatabases], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [rds.aws.m.upbound.io], resources: [instances], verbs: [get, list]}
