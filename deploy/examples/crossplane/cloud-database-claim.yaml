# An example for AWS, with a claim. It needs provider-aws-rds and function-patch-and-transform.
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata:
  name: xdatabases.platform.example.com
spec:
  group: platform.example.com
  names: {kind: XDatabase, plural: xdatabases}
  claimNames: {kind: DatabaseClaim, plural: databaseclaims}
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
              required: [size, engine]
              properties:
                size:
                  type: string
                  enum: [small, medium, large]
                  description: Sets the instance's class and disk.
                  x-kubernetes-validations:
                    - {rule: "self == oldSelf || oldSelf == 'small' || self == 'large'", message: RDS cannot shrink a disk.}
                engine: {type: string, enum: [postgres, mysql]}
            status:
              type: object
              properties:
                host: {type: string}
                port: {type: integer}
                finalSnapshot: {type: string}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: database-claim-aws
spec:
  compositeTypeRef: {apiVersion: platform.example.com/v1alpha1, kind: XDatabase}
  writeConnectionSecretsToNamespace: crossplane-system
  mode: Pipeline
  pipeline:
    - step: compose
      functionRef: {name: function-patch-and-transform}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: instance
            base:
              apiVersion: rds.aws.upbound.io/v1beta3
              kind: Instance
              spec:
                forProvider:
                  region: eu-west-1
                  username: app
                  autoGeneratePassword: true
                  passwordSecretRef: {namespace: crossplane-system, key: password}
                  storageEncrypted: true
                  backupRetentionPeriod: 14
                  deleteAutomatedBackups: false
                  skipFinalSnapshot: false
                  copyTagsToSnapshot: true
                writeConnectionSecretToRef: {namespace: crossplane-system}
            patches:
              - {fromFieldPath: spec.engine, toFieldPath: spec.forProvider.engine}
              - fromFieldPath: spec.size
                toFieldPath: spec.forProvider.instanceClass
                transforms: [{type: map, map: {small: db.t4g.micro, medium: db.t4g.medium, large: db.m7g.xlarge}}]
              - fromFieldPath: spec.size
                toFieldPath: spec.forProvider.allocatedStorage
                transforms: [{type: map, map: {small: 20, medium: 100, large: 500}}]
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.address, toFieldPath: status.host}
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.port, toFieldPath: status.port}
              # A snapshot's name must be unique in the account, also when a database's name is used again.
              - fromFieldPath: metadata.uid
                toFieldPath: spec.forProvider.finalSnapshotIdentifier
                transforms: [{type: string, string: {type: Format, fmt: "final-%s"}}]
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.finalSnapshotIdentifier, toFieldPath: status.finalSnapshot}
              - fromFieldPath: metadata.uid
                toFieldPath: spec.forProvider.passwordSecretRef.name
                transforms: [{type: string, string: {type: Format, fmt: "%s-password"}}]
              - fromFieldPath: metadata.uid
                toFieldPath: spec.writeConnectionSecretToRef.name
                transforms: [{type: string, string: {type: Format, fmt: "%s-instance"}}]
            connectionDetails:
              - {name: host, type: FromConnectionSecretKey, fromConnectionSecretKey: address}
              - {name: username, type: FromConnectionSecretKey, fromConnectionSecretKey: username}
              - {name: password, type: FromConnectionSecretKey, fromConnectionSecretKey: attribute.password}
