# Argo CD, set to take Applications from any namespace. Each team needs an AppProject of its own name, which
# lists the team's namespace as a source and as its only destination, and limits the repositories and kinds.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: git-application
spec:
  title: Application from Git
  description: Keeps the team's namespace in step with a folder of one of its repositories.
  category: Applications
  icon: box
  target: {apiVersion: argoproj.io/v1alpha1, kind: Application}
  runsCode: true
  fields:
    - {name: repository, path: spec.source.repoURL, required: true, pattern: "^https://[^@\\s]+$", help: "Its https address, with no password in it."}
    - {name: folder, path: spec.source.path, default: ".", help: ""}
    - {name: revision, path: spec.source.targetRevision, default: HEAD, help: "A branch, a tag or a commit."}
    - {name: automatic, default: false, title: Sync on every commit, from: "object.spec.?syncPolicy.?automated.hasValue()"}
  set:
    # Without this, Argo CD leaves the workloads running when the Application is deleted.
    - {path: metadata.finalizers, value: [resources-finalizer.argocd.argoproj.io]}
    - {path: spec.project, expr: team.name}
    - {path: spec.destination, expr: "{'server': 'https://kubernetes.default.svc', 'namespace': team.namespace}"}
    - {path: spec.syncPolicy, expr: "inputs.automatic ? {'automated': {'prune': true, 'selfHeal': true}} : null"}
  presets:
    - {title: Continuous, inputs: {revision: main, automatic: true}}
    - {title: On demand, inputs: {automatic: false}}
  # A repository can hold any workload, so someone looks at a new one.
  approvals:
    - {when: "inputs.repository != previous.?repository.orValue('')", by: platform, message: It deploys from a repository that it has not used before.}
  cautions:
    - when: >-
        operation in ['adopt', 'update'] && !object.metadata.?finalizers.orValue([]).exists(f, f.startsWith('resources-finalizer.argocd.argoproj.io'))
      message: From now on, deleting the application also deletes everything that it has deployed.
  notes:
    - beforeDelete: true
      expr: >-
        object.metadata.?finalizers.orValue([]).exists(f, f.startsWith('resources-finalizer.argocd.argoproj.io'))
          ? 'Argo CD deletes everything that the application has deployed, including its volumes.'
          : 'What the application has deployed keeps running, because it lacks Argo CD\'s finalizer. To have that deleted too, update it first.'
  outputs:
    - {name: sync, expr: object.status.sync.status}
    - {name: commit, expr: object.status.sync.revision}
    - {name: addresses, expr: object.status.summary.externalURLs}
  health:
    suspended: object.status.health.status == 'Suspended'
    failed: object.status.operationState.phase in ['Failed', 'Error']
    degraded: object.status.health.status == 'Degraded' || object.status.conditions.exists(c, c.type.endsWith('Error'))
    progressing: has(object.operation) || object.status.health.status == 'Progressing' || object.status.operationState.phase in ['Running', 'Terminating']
    pending: object.status.health.status == 'Missing' || object.status.sync.status == 'OutOfSync'
    unknown: "'Unknown' in [object.status.health.status, object.status.sync.status]"
    # Argo CD keeps no generation, but it does say which source it has compared.
    ready: object.status.health.status == 'Healthy' && object.status.sync.?comparedTo.?source.orValue(object.spec.source) == object.spec.source
    reason: >-
      (object.status.?conditions.orValue([]).map(c, c.message)
        + (object.status.?operationState.?phase.orValue('') in ['Failed', 'Error'] ? [object.status.operationState.message] : [])
        + ['Argo CD calls it ' + object.status.health.status + ' and ' + object.status.sync.status + '.'])[0]
  children:
    # Argo CD 3 no longer stores the health of each resource, so the portal reads the objects themselves.
    - references: >-
        object.status.resources.map(r, {
          'apiVersion': (r.?group.orValue('') == '' ? '' : r.group + '/') + r.version,
          'kind': r.kind, 'name': r.name, 'namespace': r.?namespace.orValue('')})
  actions:
    - name: sync
      title: Sync now
      description: Applies the folder as it is now, and deletes what is no longer in it.
      when: "!has(object.operation)"
      fields:
        - {name: prune, path: operation.sync.prune, type: boolean, default: true, title: Delete what is no longer in Git, help: ""}
      patch:
        set:
          - {path: operation.sync.syncStrategy.hook, value: {}}
          - {path: operation.initiatedBy.username, expr: requester.name}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-git-application-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [argoproj.io], resources: [applications], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-git-application
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [argoproj.io], resources: [applications], verbs: [get, list, create, patch, delete]}
  # To show the health of what applications commonly have besides workloads. Add the other kinds that yours have.
  - {apiGroups: [""], resources: [configmaps, serviceaccounts], verbs: [get]}
  - {apiGroups: [autoscaling], resources: [horizontalpodautoscalers], verbs: [get]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [get]}
