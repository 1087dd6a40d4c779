# An example for EKS. It needs provider-aws-eks and function-patch-and-transform, and in the cluster NVIDIA's device
# plugin and the Cluster Autoscaler. Set the cluster's name and region, the nodes' role and the subnets.
apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata:
  name: gpunodepools.platform.example.com
spec:
  group: platform.example.com
  names: {kind: GPUNodePool, plural: gpunodepools}
  scope: Cluster
  versions:
    - name: v1alpha1
      served: true
      referenceable: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [gpu, spot, minNodes, maxNodes, reservedFor]
              x-kubernetes-validations: [{rule: self.minNodes <= self.maxNodes, message: minNodes cannot be more than maxNodes.}]
              properties:
                gpu:
                  type: string
                  enum: [t4, l4, a10g]
                  x-kubernetes-validations: [{rule: self == oldSelf, message: A node group keeps its instance type.}]
                spot:
                  type: boolean
                  description: They cost less, and the provider can take them back at any time.
                  x-kubernetes-validations: [{rule: self == oldSelf, message: A node group keeps its capacity type.}]
                minNodes: {type: integer, minimum: 0, maximum: 16, description: These run even when no pod needs them.}
                maxNodes: {type: integer, minimum: 1, maximum: 16}
                reservedFor: {type: string, maxLength: 63, description: The namespace whose pods the nodes are for.}
            status:
              type: object
              properties:
                nodeGroup: {type: string}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: gpu-node-pool-aws
spec:
  compositeTypeRef: {apiVersion: platform.example.com/v1alpha1, kind: GPUNodePool}
  mode: Pipeline
  pipeline:
    - step: compose
      functionRef: {name: function-patch-and-transform}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: nodes
            base:
              apiVersion: eks.aws.upbound.io/v1beta2
              kind: NodeGroup
              spec:
                # Late initialization would copy the size into forProvider, and the provider would then undo the autoscaler's work.
                managementPolicies: [Observe, Create, Update, Delete]
                forProvider:
                  region: eu-west-1
                  clusterName: example
                  nodeRoleArn: arn:aws:iam::111122223333:role/example-nodes
                  subnetIds: [subnet-0example1, subnet-0example2]
                  amiType: AL2023_x86_64_NVIDIA
                  diskSize: 100
                  # NVIDIA's device plugin tolerates this key with any value.
                  taint: [{key: nvidia.com/gpu, effect: NO_SCHEDULE}]
            patches:
              - fromFieldPath: metadata.uid
                toFieldPath: metadata.annotations[crossplane.io/external-name]
                transforms: [{type: string, string: {type: Format, fmt: "gpu-%s"}}]
              - fromFieldPath: spec.gpu
                toFieldPath: spec.forProvider.instanceTypes[0]
                transforms: [{type: map, map: {t4: g4dn.xlarge, l4: g6.xlarge, a10g: g5.xlarge}}]
              - fromFieldPath: spec.spot
                toFieldPath: spec.forProvider.capacityType
                transforms: [{type: convert, convert: {toType: string}}, {type: map, map: {"true": SPOT, "false": ON_DEMAND}}]
              - {fromFieldPath: spec.minNodes, toFieldPath: spec.forProvider.scalingConfig.minSize}
              - {fromFieldPath: spec.maxNodes, toFieldPath: spec.forProvider.scalingConfig.maxSize}
              # After the creation, the autoscaler decides the size.
              - {fromFieldPath: spec.minNodes, toFieldPath: spec.initProvider.scalingConfig.desiredSize}
              - {fromFieldPath: spec.reservedFor, toFieldPath: "spec.forProvider.taint[0].value"}
              - {fromFieldPath: spec.reservedFor, toFieldPath: "spec.forProvider.labels[platform.example.com/reserved-for]"}
              - {fromFieldPath: spec.gpu, toFieldPath: "spec.forProvider.labels[platform.example.com/gpu]"}
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.id, toFieldPath: status.nodeGroup}
