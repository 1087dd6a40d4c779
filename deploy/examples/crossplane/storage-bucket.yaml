# An example for AWS. It needs provider-aws-s3 and function-patch-and-transform.
apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata:
  name: storagebuckets.platform.example.com
spec:
  group: platform.example.com
  names: {kind: StorageBucket, plural: storagebuckets}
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
              properties:
                region:
                  type: string
                  enum: [eu-west-1, us-east-1]
                  default: eu-west-1
                  x-kubernetes-validations: [{rule: self == oldSelf, message: A bucket cannot move.}]
                versioning: {type: boolean, default: false, description: Keeps what is overwritten or deleted.}
            status:
              type: object
              properties:
                bucket: {type: string}
                versioningId: {type: string}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: storage-bucket-aws
spec:
  compositeTypeRef: {apiVersion: platform.example.com/v1alpha1, kind: StorageBucket}
  mode: Pipeline
  pipeline:
    - step: compose
      functionRef: {name: function-patch-and-transform}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: bucket
            base: {apiVersion: s3.aws.m.upbound.io/v1beta1, kind: Bucket}
            patches:
              - {fromFieldPath: spec.region, toFieldPath: spec.forProvider.region}
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.id, toFieldPath: status.bucket}
          - name: versioning
            base:
              apiVersion: s3.aws.m.upbound.io/v1beta1
              kind: BucketVersioning
              spec: {forProvider: {bucketSelector: {matchControllerRef: true}}}
            patches:
              - {fromFieldPath: spec.region, toFieldPath: spec.forProvider.region}
              - fromFieldPath: spec.versioning
                toFieldPath: spec.forProvider.versioningConfiguration.status
                transforms: [{type: convert, convert: {toType: string}}, {type: map, map: {"true": Enabled, "false": Suspended}}]
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.id, toFieldPath: status.versioningId}
