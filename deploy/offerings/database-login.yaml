apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: database-login
spec:
  title: Database login
  description: A read-only or read-write login for one of the team's databases, for a person or an application.
  category: Databases
  icon: key
  target: {apiVersion: automat.internal/v1alpha1, kind: DatabaseLogin}
  fields:
    - {name: database, path: spec.database, help: One of the team's databases., immutable: true, pick: {offering: database}}
    - {name: access, path: spec.access, default: read-only}
  lifetime: {default: 30d}
  outputs:
    - {name: username, expr: object.status.username}
    - {name: secret, expr: object.status.secret}
  credentials:
    secret: name + '-login'
    keys: [uri, verified_uri, host, port, dbname, username, password, ca.crt]
  notes:
    - expr: object.status.notes.join(' ')
    - title: Connect with psql
      code: true
      when: has(object.status.secret)
      expr: >-
        'psql "$(automat credentials ' + offering.name + '/' + name + ' --team ' + team.name
          + (stage == null ? '' : ' --stage ' + stage) + ' --key uri)"'
    - title: For a Deployment's container
      when: has(object.status.secret) && !object.status.?privateCa.orValue(false)
      expr: "{'env': [{'name': 'DATABASE_URL', 'valueFrom': {'secretKeyRef': {'name': object.status.secret, 'key': 'uri'}}}]}"
    - title: For a Deployment's pod
      when: object.status.privateCa
      expr: >-
        {'containers': [{
          'name': 'app',
          'env': [
            {'name': 'DATABASE_URL', 'valueFrom': {'secretKeyRef': {'name': object.status.secret, 'key': 'verified_uri'}}},
            {'name': 'PGSSLROOTCERT', 'value': '/etc/database-ca/ca.crt'}],
          'volumeMounts': [{'name': 'database-ca', 'mountPath': '/etc/database-ca', 'readOnly': true}]}],
         'volumes': [{'name': 'database-ca', 'secret': {'secretName': object.status.secret, 'items': [{'key': 'ca.crt', 'path': 'ca.crt'}]}}]}
    - beforeDelete: true
      expr: "'Its open connections end at once. Deleting a login removes no data.'"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-database-login-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [automat.internal], resources: [databaselogins], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-database-login
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [automat.internal], resources: [databaselogins], verbs: [get, list, create, patch, delete]}
