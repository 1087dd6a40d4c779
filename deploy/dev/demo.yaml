# What `automat dev --demo` adds to the samples.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata: {name: test-database}
spec:
  title: Test database
  description: A small database for the tests of one of your dev environments.
  category: Databases
  icon: database
  target: {apiVersion: automat.internal/v1alpha1, kind: Database}
  fields:
    - name: environment
      path: metadata.labels.environment
      help: The environment is kept for as long as this database exists.
      required: true
      pick: {offering: dev-environment}
  set: [{path: spec.size, value: small}]
  cost: {monthly: '10'}
  credentials: {secret: name + '-credentials'}
---
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata: {name: reporting-database}
spec:
  title: Reporting database
  description: A stack of a database, a login that loads data into it, and a login that only reads.
  category: Databases
  icon: chart
  fields:
    - {name: size, enum: [small, medium, large], default: small, perStage: true}
    - {name: retention, title: Keep backups for, enum: [7d, 30d, 90d], default: 30d}
  components:
    - {name: db, offering: database, inputs: {size: inputs.size, retention: inputs.retention}}
    - {name: loader, offering: database-login, inputs: {database: components.db.name, access: "'read-write'"}}
    - {name: reader, offering: database-login, inputs: {database: components.db.name, access: "'read-only'"}}
  outputs:
    - {name: host, expr: components.db.outputs.host}
    - {name: reader, expr: components.reader.outputs.username}
---
apiVersion: automat.internal/v1alpha1
kind: PlatformPolicy
metadata: {name: production-databases}
spec:
  match: {stages: [prod], categories: [Databases]}
  approvals: [{groups: [dba], message: The DBAs review every change to a production database.}]
  protect: true
---
apiVersion: automat.internal/v1alpha1
kind: PlatformPolicy
metadata: {name: staging-expires}
spec:
  match: {stages: [staging]}
  lifetime: {default: 30d, max: 90d}
---
apiVersion: automat.internal/v1alpha1
kind: Team
metadata: {name: payments}
spec:
  namespace: team-payments
  stages:
    - {name: dev, namespace: team-payments}
    - {name: staging, namespace: payments-staging}
    - {name: prod, namespace: payments-prod, credentialReaders: [payments-leads]}
