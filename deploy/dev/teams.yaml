# The sample teams of `automat dev`.
apiVersion: automat.internal/v1alpha1
kind: Team
metadata: {name: payments}
spec:
  title: Payments
  namespace: team-payments
  members: [payments]
  approvers: [payments-leads]
  applicationNamespaces: [payments-app]
---
apiVersion: v1
kind: Namespace
metadata: {name: payments-app}
---
apiVersion: automat.internal/v1alpha1
kind: Team
metadata: {name: search}
spec:
  title: Search
  namespace: team-search
  members: [search]
  approvers: [search-leads]
  quota: {offerings: {database: 10}, monthlyCost: 500}
