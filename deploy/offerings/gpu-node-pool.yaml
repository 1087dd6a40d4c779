# A cluster-scoped Crossplane v2 composite, defined in ../examples/crossplane/gpu-node-pool.yaml.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: gpu-node-pool
spec:
  title: GPU node pool
  description: Nodes with one GPU each, which are added to the cluster for the team's pods.
  category: Infrastructure
  icon: cloud
  target: {apiVersion: platform.example.com/v1alpha1, kind: GPUNodePool}
  fields:
    - {name: gpu, path: spec.gpu, title: GPU, default: t4, immutable: true}
    - {name: spot, path: spec.spot, title: Use spot instances, default: false, immutable: true}
    - {name: min_nodes, path: spec.minNodes, title: Fewest nodes, default: 0, perStage: true}
    - {name: max_nodes, path: spec.maxNodes, title: Most nodes, default: 1, perStage: true}
  set:
    - {path: spec.reservedFor, expr: team.namespace}
  presets:
    - {title: Experiments, inputs: {gpu: t4, spot: true, min_nodes: 0, max_nodes: 2}}
    - {title: Inference, inputs: {gpu: l4, spot: false, min_nodes: 1, max_nodes: 4}}
  rules:
    - {expr: inputs.min_nodes <= inputs.max_nodes, field: min_nodes, message: This cannot be more than the most nodes.}
  approvals:
    - {when: "operation != 'update' || inputs.max_nodes > previous.max_nodes || inputs.min_nodes > previous.min_nodes", by: platform, message: It adds GPU nodes.}
  # The quota counts the pool at its largest.
  cost: {monthly: "inputs.max_nodes * {'t4': 400, 'l4': 600, 'a10g': 750}[inputs.gpu] / (inputs.spot ? 2 : 1)"}
  outputs:
    - {name: node_group, expr: object.status.nodeGroup}
  notes:
    - title: For a pod
      expr: >-
        {'nodeSelector': {'platform.example.com/reserved-for': team.namespace, 'platform.example.com/gpu': inputs.gpu},
         'tolerations': [{'key': 'nvidia.com/gpu', 'value': team.namespace, 'effect': 'NoSchedule'}]}
    - beforeDelete: true
      expr: "'The pods that run on these nodes are evicted.'"
  health:
    suspended: object.status.conditions.exists(c, c.reason == 'ReconcilePaused')
    failed: object.status.conditions.exists(c, c.reason == 'ReconcileError')
    # A composite says Creating in an outage too. Only one that was created has a node group.
    degraded: >-
      object.status.conditions.exists(c, c.reason == 'Unavailable'
        || (c.reason == 'Creating' && has(object.status.nodeGroup)))
    progressing: object.status.conditions.exists(c, c.type == 'Ready' && c.status != 'True')
    reason: object.status.conditions.filter(c, c.status != 'True').map(c, c.?message.orValue(c.reason))[0]
  children:
    - {references: object.spec.crossplane.resourceRefs}
    - {apiVersion: eks.aws.upbound.io/v1beta2, kind: NodeGroup}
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
# The kinds are cluster-scoped, so a role in a team's namespace could not grant them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-gpu-node-pool-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [platform.example.com], resources: [gpunodepools], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [eks.aws.upbound.io], resources: [nodegroups], verbs: [get, list]}
