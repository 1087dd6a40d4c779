apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: database
spec:
  title: PostgreSQL database
  description: Your own database and login on a shared server, ready in seconds.
  category: Databases
  icon: database
  target: {apiVersion: automat.internal/v1alpha1, kind: Database}
  fields:
    - {name: size, path: spec.size, default: small}
  approvals:
    - {when: inputs.size == 'large', by: team}
  cost:
    monthly: "{'small': 10, 'medium': 25, 'large': 60}[inputs.size]"
  outputs:
    - {name: host, expr: object.status.host}
    - {name: port, expr: object.status.port}
    - {name: database, expr: object.status.database}
    - {name: connection_limit, expr: object.status.connectionLimit}
    - {name: secret, expr: object.status.secret}
  credentials:
    secret: name + '-credentials'
    keys: [uri, host, port, dbname, username, password, ca.crt]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-database-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [automat.internal], resources: [databases], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-database
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [automat.internal], resources: [databases], verbs: [get, list, create, patch, delete]}
