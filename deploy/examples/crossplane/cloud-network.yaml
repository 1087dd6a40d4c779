# An example for AWS. It needs provider-aws-ec2 and function-patch-and-transform.
apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata:
  name: cloudnetworks.platform.example.com
spec:
  group: platform.example.com
  names: {kind: CloudNetwork, plural: cloudnetworks}
  scope: Namespaced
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
              required: [region, cidr]
              properties:
                region:
                  type: string
                  enum: [eu-west-1, us-east-1]
                  x-kubernetes-validations: [{rule: self == oldSelf, message: A network cannot move.}]
                cidr:
                  type: string
                  description: A /16 range in 10.0.0.0/8, such as 10.64.0.0/16.
                  pattern: ^10\.(25[0-5]|2[0-4][0-9]|1[0-9]{2}|[1-9]?[0-9])\.0\.0/16$
                  maxLength: 13
                  x-kubernetes-validations: [{rule: self == oldSelf, message: A network keeps its range.}]
            status:
              type: object
              properties:
                vpcId: {type: string}
                subnetA: {type: string}
                subnetB: {type: string}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: cloud-network-aws
spec:
  compositeTypeRef: {apiVersion: platform.example.com/v1alpha1, kind: CloudNetwork}
  mode: Pipeline
  pipeline:
    - step: compose
      functionRef: {name: function-patch-and-transform}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: vpc
            base:
              apiVersion: ec2.aws.m.upbound.io/v1beta1
              kind: VPC
              spec: {forProvider: {enableDnsSupport: true, enableDnsHostnames: true}}
            patches:
              - {fromFieldPath: spec.region, toFieldPath: spec.forProvider.region}
              - {fromFieldPath: spec.cidr, toFieldPath: spec.forProvider.cidrBlock}
              - {fromFieldPath: metadata.name, toFieldPath: spec.forProvider.tags.Name}
              - {fromFieldPath: metadata.namespace, toFieldPath: spec.forProvider.tags.Namespace}
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.id, toFieldPath: status.vpcId}
          - name: subnet-a
            base:
              apiVersion: ec2.aws.m.upbound.io/v1beta1
              kind: Subnet
              spec: {forProvider: {vpcIdSelector: {matchControllerRef: true}, mapPublicIpOnLaunch: false}}
            patches:
              - {fromFieldPath: spec.region, toFieldPath: spec.forProvider.region}
              - fromFieldPath: spec.region
                toFieldPath: spec.forProvider.availabilityZone
                transforms: [{type: string, string: {type: Format, fmt: "%sa"}}]
              - fromFieldPath: spec.cidr
                toFieldPath: spec.forProvider.cidrBlock
                transforms:
                  - {type: string, string: {type: TrimSuffix, trim: .0.0/16}}
                  - {type: string, string: {type: Format, fmt: "%s.0.0/20"}}
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.id, toFieldPath: status.subnetA}
          - name: subnet-b
            base:
              apiVersion: ec2.aws.m.upbound.io/v1beta1
              kind: Subnet
              spec: {forProvider: {vpcIdSelector: {matchControllerRef: true}, mapPublicIpOnLaunch: false}}
            patches:
              - {fromFieldPath: spec.region, toFieldPath: spec.forProvider.region}
              - fromFieldPath: spec.region
                toFieldPath: spec.forProvider.availabilityZone
                transforms: [{type: string, string: {type: Format, fmt: "%sb"}}]
              - fromFieldPath: spec.cidr
                toFieldPath: spec.forProvider.cidrBlock
                transforms:
                  - {type: string, string: {type: TrimSuffix, trim: .0.0/16}}
                  - {type: string, string: {type: Format, fmt: "%s.16.0/20"}}
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.id, toFieldPath: status.subnetB}
