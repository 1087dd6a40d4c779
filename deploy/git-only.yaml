# A dry run needs the right to write. This holds the portal to dry runs in each namespace that has the label
# automat.internal/delivery=git. Apply it to every cluster that is delivered to through Git, with the user
# name that the portal has there.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: automat-dry-run-only}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: ["*/*"], scope: Namespaced}
    # An offering's checks are real objects. To allow them, name their kinds:
    # excludeResourceRules:
    #   - {apiGroups: [batch], apiVersions: [v1], operations: ["*"], resources: [jobs]}
  matchConditions:
    - {name: is-the-portal, expression: "request.userInfo.username == 'system:serviceaccount:automat:automat-portal'"}
  validations:
    - {expression: "has(request.dryRun) && request.dryRun", message: Only Git delivers to this namespace., reason: Forbidden}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: automat-dry-run-only}
spec:
  policyName: automat-dry-run-only
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels: {automat.internal/delivery: git}
