# A Crossplane v2 composite, defined in ../examples/crossplane/cloud-network.yaml.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: cloud-network
spec:
  title: Cloud network
  description: A private network at the cloud provider, with a subnet in each of two zones and no route to the internet.
  category: Infrastructure
  icon: cloud
  target: {apiVersion: platform.example.com/v1alpha1, kind: CloudNetwork}
  fields:
    - {name: region, path: spec.region, default: eu-west-1, immutable: true, perStage: true}
    - {name: cidr, path: spec.cidr, title: Address range, immutable: true, perStage: true}
  presets:
    - {title: Europe, inputs: {region: eu-west-1, cidr: 10.64.0.0/16}}
    - {title: America, inputs: {region: us-east-1, cidr: 10.128.0.0/16}}
  # Networks whose ranges overlap can never be connected, and only the platform team knows them all.
  approvals:
    - {by: platform, operations: [create, adopt]}
    - {by: team, operations: [delete]}
  outputs:
    - {name: vpc, expr: object.status.vpcId}
    - {name: subnets, expr: "[object.status.subnetA, object.status.subnetB]"}
  health:
    suspended: object.status.conditions.exists(c, c.reason == 'ReconcilePaused')
    failed: object.status.conditions.exists(c, c.reason == 'ReconcileError')
    # A composite says Creating in an outage too. Only one that was created has both subnets.
    degraded: >-
      object.status.conditions.exists(c, c.reason == 'Unavailable'
        || (c.reason == 'Creating' && has(object.status.subnetA) && has(object.status.subnetB)))
    progressing: object.status.conditions.exists(c, c.type == 'Ready' && c.status != 'True')
    reason: object.status.conditions.filter(c, c.status != 'True').map(c, c.?message.orValue(c.reason))[0]
  children:
    - {references: object.spec.crossplane.resourceRefs}
    - {apiVersion: ec2.aws.m.upbound.io/v1beta1, kind: VPC}
    - {apiVersion: ec2.aws.m.upbound.io/v1beta1, kind: Subnet}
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
  name: automat-offering-cloud-network-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [platform.example.com], resources: [cloudnetworks], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-cloud-network
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [platform.example.com], resources: [cloudnetworks], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [ec2.aws.m.upbound.io], resources: [vpcs, subnets], verbs: [get, list]}
