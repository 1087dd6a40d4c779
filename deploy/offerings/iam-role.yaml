# A Crossplane v2 composite, defined in ../examples/crossplane/iam-role.yaml.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: iam-role
spec:
  title: IAM role
  description: A cloud identity for the team's pods, which reaches only the team's own files or secrets.
  category: Security
  icon: key
  target: {apiVersion: platform.example.com/v1alpha1, kind: WorkloadRole}
  # The Composition has the policies. No input takes a policy, a principal or an ARN.
  fields:
    - {name: access, path: spec.access, default: read-files}
  presets:
    - {title: Reads files, inputs: {access: read-files}}
    - {title: Reads secrets, inputs: {access: read-secrets}}
  approvals:
    - {when: inputs.access != 'read-files', by: team, message: The role can do more than read files.}
  outputs:
    - {name: role_arn, expr: object.status.roleArn}
    - {name: service_account, expr: name + '-aws'}
  notes:
    - {title: For a pod, expr: "{'serviceAccountName': name + '-aws'}"}
  health:
    suspended: object.status.conditions.exists(c, c.reason == 'ReconcilePaused')
    failed: object.status.conditions.exists(c, c.reason == 'ReconcileError')
    # A composite says Creating in an outage too. Only one that was created has the IDs of its last parts.
    degraded: >-
      object.status.conditions.exists(c, c.reason == 'Unavailable'
        || (c.reason == 'Creating' && has(object.status.policyId) && has(object.status.associationId)))
    progressing: object.status.conditions.exists(c, c.type == 'Ready' && c.status != 'True')
    reason: object.status.conditions.filter(c, c.status != 'True').map(c, c.?message.orValue(c.reason))[0]
  children:
    - {references: object.spec.crossplane.resourceRefs}
    - {apiVersion: iam.aws.m.upbound.io/v1beta1, kind: Role}
    - {apiVersion: iam.aws.m.upbound.io/v1beta1, kind: RolePolicy}
    - {apiVersion: eks.aws.m.upbound.io/v1beta1, kind: PodIdentityAssociation}
    - {apiVersion: v1, kind: ServiceAccount}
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
  name: automat-offering-iam-role-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [platform.example.com], resources: [workloadroles], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-iam-role
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [platform.example.com], resources: [workloadroles], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [iam.aws.m.upbound.io], resources: [roles, rolepolicies], verbs: [get, list]}
  - {apiGroups: [eks.aws.m.upbound.io], resources: [podidentityassociations], verbs: [get, list]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list]}
