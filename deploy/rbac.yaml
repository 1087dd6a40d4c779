# Automat's namespace, its two service accounts, and their rights.
apiVersion: v1
kind: Namespace
metadata: {name: automat}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: automat-portal, namespace: automat}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: automat-controller, namespace: automat}
---
# What the portal may do everywhere. Each offering adds the right to watch its kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: automat-portal}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {automat.internal/aggregate-to-portal: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-portal-catalog
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [automat.internal], resources: [offerings, teams, platformpolicies, remoteclusters], verbs: [get, list, watch]}
  - {apiGroups: [automat.internal], resources: [offerings/status, teams/status, platformpolicies/status, remoteclusters/status], verbs: [patch]}
  - {apiGroups: [automat.internal], resources: [databaseservers], verbs: [list]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: automat-portal}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: automat-portal}
subjects: [{kind: ServiceAccount, name: automat-portal, namespace: automat}]
---
# What the portal may do in a team's namespace, where the controller binds it. Each offering adds the
# right to write its kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: automat-portal-team}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {automat.internal/aggregate-to-team: "true"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-portal-team-basics
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
# What the portal reads for a resource's tree, status reason and logs. In a dev environment it may do no more than this.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-portal-workloads
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [""], resources: [pods, persistentvolumeclaims, services, events], verbs: [get, list]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments, statefulsets, daemonsets, replicasets], verbs: [get, list]}
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: [get, list]}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get, list]}
  - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [get, list]}
---
# What a team may do in its dev environments: workloads, but no quotas, policies, RBAC or Automat's kinds.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: automat-environment-tenant}
rules:
  - apiGroups: [""]
    resources: [configmaps, secrets, services, pods, persistentvolumeclaims, serviceaccounts]
    verbs: &write [get, list, watch, create, update, patch, delete, deletecollection]
  - {apiGroups: [""], resources: [pods/exec, pods/attach, pods/portforward], verbs: [get, create]}
  - apiGroups: [apps]
    resources: [deployments, deployments/scale, statefulsets, statefulsets/scale, replicasets]
    verbs: *write
  - {apiGroups: [batch], resources: [jobs, cronjobs], verbs: *write}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: *write}
  - {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: *write}
  - {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: *write}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: *write}
  - {apiGroups: [""], resources: [pods/log, events, endpoints, resourcequotas, limitranges], verbs: [get, list, watch]}
  - {apiGroups: [networking.k8s.io, events.k8s.io], resources: [networkpolicies, events], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: automat-controller}
rules:
  - {apiGroups: [automat.internal], resources: [teams, databaseservers], verbs: [get, list, watch]}
  - apiGroups: [automat.internal]
    resources: [databases, databasebackups, devenvironments]
    verbs: [get, list, watch, create, patch, delete]
  - {apiGroups: [automat.internal], resources: [databaselogins], verbs: [get, list, watch, patch]}
  - apiGroups: [automat.internal]
    resources: [databases/status, databasebackups/status, databaselogins/status, devenvironments/status, databaseservers/status]
    verbs: [patch]
  - apiGroups: [automat.internal]
    resources: [databases/finalizers, databaselogins/finalizers, devenvironments/finalizers]
    verbs: [update]
  # To keep the data when one of these CRDs is deleted.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [databases.automat.internal, databasebackups.automat.internal]
    verbs: [get]
  - {apiGroups: [""], resources: [namespaces, secrets], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [resourcequotas, limitranges, serviceaccounts], verbs: [list, watch, create, update, patch]}
  - {apiGroups: [""], resources: [serviceaccounts/token], resourceNames: [developer], verbs: [create]}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list, watch, create, update, patch]}
  # To put environments to sleep, and wake them.
  - {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list, patch]}
  - {apiGroups: [batch], resources: [cronjobs], verbs: [list, patch]}
  # To say in an environment's status that a workload inside is failing.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [apps], resources: [deployments], verbs: [watch]}
  - {apiGroups: [monitoring.coreos.com], resources: [podmonitors], verbs: [list, create, patch, delete]}
  - {apiGroups: [externaldns.k8s.io], resources: [dnsendpoints], verbs: [list, create, patch, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [list, watch, create, patch]}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    resourceNames: [automat-portal-team, automat-portal-workloads, automat-environment-tenant, view]
    verbs: [bind]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: automat-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: automat-controller}
subjects: [{kind: ServiceAccount, name: automat-controller, namespace: automat}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: automat-controller, namespace: automat}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [kube-root-ca.crt], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: automat-controller, namespace: automat}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: automat-controller}
subjects: [{kind: ServiceAccount, name: automat-controller, namespace: automat}]
---
# The Secrets for webhooks, Git and further clusters.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: automat-portal, namespace: automat}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: automat-portal, namespace: automat}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: automat-portal}
subjects: [{kind: ServiceAccount, name: automat-portal, namespace: automat}]
