# An example for EKS Pod Identity. It needs provider-aws-iam, provider-aws-eks and function-patch-and-transform.
# Set the cluster's name and region, and the bucket example-team-files, in which each namespace has a folder.
apiVersion: apiextensions.crossplane.io/v2
kind: CompositeResourceDefinition
metadata:
  name: workloadroles.platform.example.com
spec:
  group: platform.example.com
  names: {kind: WorkloadRole, plural: workloadroles}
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
              required: [access]
              properties:
                access:
                  type: string
                  enum: [read-files, write-files, read-secrets]
                  description: The files and secrets are those whose names begin with the namespace and a slash.
            status:
              type: object
              properties:
                roleArn: {type: string}
                policyId: {type: string}
                associationId: {type: string}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: iam-role-aws
spec:
  compositeTypeRef: {apiVersion: platform.example.com/v1alpha1, kind: WorkloadRole}
  mode: Pipeline
  pipeline:
    - step: compose
      functionRef: {name: function-patch-and-transform}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: role
            base:
              apiVersion: iam.aws.m.upbound.io/v1beta1
              kind: Role
              spec:
                forProvider:
                  assumeRolePolicy: >-
                    {"Version": "2012-10-17", "Statement": [
                    {"Effect": "Allow", "Principal": {"Service": "pods.eks.amazonaws.com"}, "Action": ["sts:AssumeRole", "sts:TagSession"]}]}
            patches:
              # A role's name is shared by the whole account, so it must not come from a name that a team chooses.
              - fromFieldPath: metadata.uid
                toFieldPath: metadata.annotations[crossplane.io/external-name]
                transforms: [{type: string, string: {type: Format, fmt: "workload-%s"}}]
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.arn, toFieldPath: status.roleArn}
          - name: policy
            base:
              apiVersion: iam.aws.m.upbound.io/v1beta1
              kind: RolePolicy
              spec: {forProvider: {roleSelector: {matchControllerRef: true}}}
            patches:
              # EKS tags each session with the pod's namespace, so one policy serves every team.
              - fromFieldPath: spec.access
                toFieldPath: spec.forProvider.policy
                transforms:
                  - type: map
                    map:
                      read-files: >-
                        {"Version": "2012-10-17", "Statement": [
                        {"Effect": "Allow", "Action": "s3:GetObject", "Resource": "arn:aws:s3:::example-team-files/${aws:PrincipalTag/kubernetes-namespace}/*"},
                        {"Effect": "Allow", "Action": "s3:ListBucket", "Resource": "arn:aws:s3:::example-team-files",
                        "Condition": {"StringLike": {"s3:prefix": "${aws:PrincipalTag/kubernetes-namespace}/*"}}}]}
                      write-files: >-
                        {"Version": "2012-10-17", "Statement": [
                        {"Effect": "Allow", "Action": ["s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"],
                        "Resource": "arn:aws:s3:::example-team-files/${aws:PrincipalTag/kubernetes-namespace}/*"},
                        {"Effect": "Allow", "Action": "s3:ListBucket", "Resource": "arn:aws:s3:::example-team-files",
                        "Condition": {"StringLike": {"s3:prefix": "${aws:PrincipalTag/kubernetes-namespace}/*"}}}]}
                      read-secrets: >-
                        {"Version": "2012-10-17", "Statement": [
                        {"Effect": "Allow", "Action": ["secretsmanager:GetSecretValue", "secretsmanager:DescribeSecret"],
                        "Resource": "arn:aws:secretsmanager:*:*:secret:${aws:PrincipalTag/kubernetes-namespace}/*"}]}
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.id, toFieldPath: status.policyId}
          # The suffix keeps a requester from naming an account that exists for something else, such as default.
          - name: account
            base: {apiVersion: v1, kind: ServiceAccount}
            readinessChecks: [{type: None}]
            patches:
              - fromFieldPath: metadata.name
                toFieldPath: metadata.name
                transforms: [{type: string, string: {type: Format, fmt: "%s-aws"}}]
          - name: association
            base:
              apiVersion: eks.aws.m.upbound.io/v1beta1
              kind: PodIdentityAssociation
              spec: {forProvider: {region: eu-west-1, clusterName: example, roleArnSelector: {matchControllerRef: true}}}
            patches:
              - {fromFieldPath: metadata.namespace, toFieldPath: spec.forProvider.namespace}
              - fromFieldPath: metadata.name
                toFieldPath: spec.forProvider.serviceAccount
                transforms: [{type: string, string: {type: Format, fmt: "%s-aws"}}]
              - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.associationId, toFieldPath: status.associationId}
