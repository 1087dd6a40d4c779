apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: dev-environment
spec:
  title: Dev environment
  description: A namespace of your own, with a quota, a kubeconfig and an optional database.
  category: Environments
  icon: terminal
  target: {apiVersion: automat.internal/v1alpha1, kind: DevEnvironment}
  fields:
    - {name: size, path: spec.size, default: small}
    - {name: database, path: spec.database, title: Add a database, default: false}
  cost:
    monthly: "{'small': 20, 'medium': 40, 'large': 80}[inputs.size] + (inputs.database ? 10 : 0)"
  outputs:
    - {name: namespace, expr: object.status.namespace}
  children:
    - {apiVersion: automat.internal/v1alpha1, kind: Database}
  credentials:
    secret: name + '-kubeconfig'
    keys: [kubeconfig, database_uri]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-dev-environment-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [automat.internal], resources: [devenvironments], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-dev-environment
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [automat.internal], resources: [devenvironments], verbs: [get, list, create, patch, delete]}
