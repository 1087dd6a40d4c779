# A Crossplane v2 composite, defined in ../examples/crossplane/storage-bucket.yaml.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: storage-bucket
spec:
  title: Storage bucket
  description: A private bucket for files and backups at the cloud provider.
  category: Storage
  icon: cloud
  target: {apiVersion: platform.example.com/v1alpha1, kind: StorageBucket}
  # The form follows the XRD, without the part that Crossplane adds to it.
  exposeSpec: true
  omit: [spec.crossplane]
  presets:
    - {title: Scratch space, inputs: {region: eu-west-1, versioning: false}}
    - {title: Archive, inputs: {region: eu-west-1, versioning: true}}
  approvals:
    - {by: team, operations: [delete]}
  cost: {monthly: 5}
  outputs:
    - {name: bucket, expr: object.status.bucket}
  health:
    suspended: object.status.conditions.exists(c, c.reason == 'ReconcilePaused')
    failed: object.status.conditions.exists(c, c.reason == 'ReconcileError')
    # A composite says Creating in an outage too. Only one that was created has the ID of its last part.
    degraded: object.status.conditions.exists(c, c.reason == 'Unavailable' || (c.reason == 'Creating' && has(object.status.versioningId)))
    progressing: object.status.conditions.exists(c, c.type == 'Ready' && c.status != 'True')
    reason: object.status.conditions.filter(c, c.status != 'True').map(c, c.?message.orValue(c.reason))[0]
  children:
    - {references: object.spec.crossplane.resourceRefs}
    - {apiVersion: s3.aws.m.upbound.io/v1beta1, kind: Bucket}
    - {apiVersion: s3.aws.m.upbound.io/v1beta1, kind: BucketVersioning}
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
  name: automat-offering-storage-bucket-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [platform.example.com], resources: [storagebuckets], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-storage-bucket
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [platform.example.com], resources: [storagebuckets], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [s3.aws.m.upbound.io], resources: [buckets, bucketversionings], verbs: [get, list]}
