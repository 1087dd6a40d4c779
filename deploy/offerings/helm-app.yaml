# Flux. The platform team chooses the chart, its source, and the service account that installs it.
# Set the lines that are marked "chart value".
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: helm-app
spec:
  title: Podinfo
  description: A small web application from a Helm chart, kept as it was asked for.
  category: Applications
  icon: box
  target: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease}
  fields:
    - {name: replicas, path: spec.values.replicaCount, type: integer, default: 1, minimum: 1, maximum: 5}
    - {name: message, path: spec.values.ui.message, type: string, maxLength: 200, help: Shown on its home page.}
    - {name: log_level, path: spec.values.logLevel, enum: [debug, info, warn], default: info}
  set:
    - path: spec.chart.spec.chart
      value: "podinfo" # chart value: chart
    - path: spec.chart.spec.version
      value: "6.x" # chart value: version
    - path: spec.chart.spec.sourceRef.kind
      value: "HelmRepository" # chart value: sourceKind
    - path: spec.chart.spec.sourceRef.name
      value: "podinfo" # chart value: sourceName
    - path: spec.chart.spec.sourceRef.namespace
      expr: |-
        [
          "flux-system" // chart value: sourceNamespace
        ].map(chosen, chosen == '' ? team.namespace : chosen)[0]
    - path: spec.serviceAccountName
      value: "helm-installer" # chart value: serviceAccountName
    - {path: spec.driftDetection.mode, value: enabled}
    - {path: spec.interval, value: 10m}
    - {path: spec.upgrade.remediation.retries, value: 2}
  presets:
    - {title: Try it, inputs: {replicas: 1, log_level: debug}}
    - {title: Highly available, inputs: {replicas: 3}}
  cautions:
    - when: object.spec.?driftDetection.?mode.orValue('') != 'enabled'
      message: From now on, Flux reverts changes that others make to the release's objects, including those made so far.
  cost: {monthly: inputs.replicas * 5}
  outputs:
    - {name: chart_version, expr: "object.status.history[0].chartVersion"}
  health:
    suspended: object.spec.suspend
    failed: >-
      object.status.observedGeneration == object.metadata.generation
      && object.status.conditions.exists(c, (c.type == 'Stalled' && c.status == 'True')
        || (c.type == 'Ready' && c.status == 'False' && c.reason.matches('Failed$|^AccessDenied$|^(Rollback|Uninstall)Succeeded$')))
    progressing: object.status.conditions.exists(c, (c.type == 'Reconciling' && c.status == 'True') || c.reason == 'DependencyNotReady')
    reason: "object.spec.?suspend.orValue(false) ? 'Flux leaves it alone.' : object.status.conditions.filter(c, c.type == 'Ready')[0].message"
  children:
    - {apiVersion: apps/v1, kind: Deployment, selector: "{'helm.toolkit.fluxcd.io/name': name}"}
    - {apiVersion: v1, kind: Service, selector: "{'helm.toolkit.fluxcd.io/name': name}"}
  # Flux does not uninstall a suspended release, so its workloads would stay.
  patchBeforeDelete:
    remove: [spec.suspend]
  actions:
    - name: reconcile
      title: Reconcile now
      description: Flux looks at it at once, and tries again if it had given up.
      patch:
        set:
          - {path: metadata.annotations.reconcile.fluxcd.io/requestedAt, expr: request.id}
          - {path: metadata.annotations.reconcile.fluxcd.io/resetAt, expr: request.id}
    - name: suspend
      description: Nothing is changed or put back until you resume.
      when: "!object.spec.?suspend.orValue(false)"
      patch:
        set: [{path: spec.suspend, value: true}]
    - name: resume
      when: object.spec.suspend
      patch:
        remove: [spec.suspend]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-helm-app-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-helm-app
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [helm.toolkit.fluxcd.io], resources: [helmreleases], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list]}
  - {apiGroups: [""], resources: [services], verbs: [get, list]}
