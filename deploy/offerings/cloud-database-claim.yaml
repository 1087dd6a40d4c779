# The same through a Crossplane v1 claim, defined in ../examples/crossplane/cloud-database-claim.yaml.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: cloud-database-claim
spec:
  title: Cloud database (claim)
  description: A managed PostgreSQL or MySQL instance at the cloud provider.
  category: Databases
  icon: cloud
  target: {apiVersion: platform.example.com/v1alpha1, kind: DatabaseClaim}
  fields:
    - {name: size, path: spec.size, default: small, help: Sets the instance's class and disk. It can only grow later.}
    - {name: engine, path: spec.engine, default: postgres, immutable: true}
  set:
    - {path: spec.writeConnectionSecretToRef.name, expr: name + '-connection'}
  presets:
    - {title: Development, inputs: {size: small}}
    - {title: Production, inputs: {size: large}}
  rules:
    - expr: "!has(previous.size) || [{'small': 1, 'medium': 2, 'large': 3}].all(rank, rank[inputs.size] >= rank[previous.size])"
      field: size
      message: The size can only grow, because the provider cannot shrink a disk.
  approvals:
    - {when: inputs.size == 'large', by: team, message: A large database takes much of the team's budget.}
    - {by: team, operations: [delete]}
  cost: {monthly: "{'small': 30, 'medium': 120, 'large': 480}[inputs.size]"}
  outputs:
    - {name: host, expr: object.status.host}
    - {name: port, expr: object.status.port}
  credentials: {secret: name + '-connection'}
  health:
    suspended: object.status.conditions.exists(c, c.reason == 'ReconcilePaused')
    failed: object.status.conditions.exists(c, c.reason == 'ReconcileError')
    # A composite says Creating in an outage too, and its claim says Waiting. Only one that was created has a host.
    degraded: >-
      object.status.conditions.exists(c, c.reason == 'Unavailable'
        || (c.type == 'Ready' && c.reason in ['Creating', 'Waiting'] && object.status.?host.orValue('') != ''))
    progressing: object.status.conditions.exists(c, c.type == 'Ready' && c.status != 'True')
    reason: object.status.conditions.filter(c, c.status != 'True').map(c, c.?message.orValue(c.reason))[0]
  notes:
    - beforeDelete: true
      expr: >-
        object.?status.?finalSnapshot.orValue('') != ''
          ? 'The provider first takes the snapshot ' + object.status.finalSnapshot + '. The platform team can restore it.'
          : 'The database reports no final snapshot, so all its data may be lost for good.'
  children:
    # The claim names a cluster-scoped composite, and that names the cloud resources.
    - {references: object.spec.resourceRef}
    - {apiVersion: platform.example.com/v1alpha1, kind: XDatabase, references: item.spec.resourceRefs}
    - {apiVersion: rds.aws.upbound.io/v1beta3, kind: Instance}
  # Crossplane does not delete what is paused.
  patchBeforeDelete:
    remove: [metadata.annotations.crossplane.io/paused]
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
  name: automat-offering-cloud-database-claim-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [platform.example.com], resources: [databaseclaims], verbs: [list, watch]}
  - {apiGroups: [platform.example.com], resources: [xdatabases], verbs: [get, list]}
  - {apiGroups: [rds.aws.upbound.io], resources: [instances], verbs: [get, list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-cloud-database-claim
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [platform.example.com], resources: [databaseclaims], verbs: [get, list, create, patch, delete]}
