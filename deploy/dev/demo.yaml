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
kind: PlatformPolicy
metadata: {name: production-databases}
spec:
  match: {stages: [prod], categories: [Databases]}
  approvals: [{groups: [dba]}]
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
