# tofu-controller. Each team's namespace needs the module's source and the runner's service account.
# Set the lines that are marked "chart value".
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: terraform-module
spec:
  title: Terraform module
  description: Plans a network module. Nothing is applied until someone has approved the plan.
  category: Infrastructure
  icon: cloud
  target: {apiVersion: infra.contrib.fluxcd.io/v1alpha2, kind: Terraform}
  fields:
    - {name: environment, perStage: true, enum: [development, staging, production], default: development, immutable: true, from: "object.spec.vars.filter(v, v.name == 'environment')[0].value"}
    - {name: zones, title: Availability zones, default: 1, minimum: 1, maximum: 3, from: "int(object.spec.vars.filter(v, v.name == 'zones')[0].value)"}
  set:
    # The source is no companion, because the controller still needs it while it deletes the object.
    - path: spec.sourceRef.kind
      value: "GitRepository" # chart value: sourceKind
    - path: spec.sourceRef.name
      value: "modules" # chart value: sourceName
    # By default the controller refuses a source in another namespace. An object keeps one that the controller accepts.
    - path: spec.sourceRef.namespace
      expr: |-
        [
          "" // chart value: sourceNamespace
        ].map(chosen, chosen != '' ? chosen
          : object.?status.?conditions.orValue([]).exists(c, c.reason == 'AccessDenied') ? team.namespace
          : object.?spec.?sourceRef.?namespace.orValue(team.namespace))[0]
    - path: spec.path
      value: "./network" # chart value: path
    - path: spec.serviceAccountName
      value: "tf-runner" # chart value: serviceAccountName
    - {path: spec.interval, value: 1h}
    - {path: spec.storeReadablePlan, value: human}
    - {path: spec.writeOutputsToSecret.name, expr: name + '-outputs'}
    - {path: spec.vars, expr: "[{'name': 'name', 'value': name}, {'name': 'environment', 'value': inputs.environment}, {'name': 'zones', 'value': inputs.zones}]"}
    # New variables give a new plan with the same id, so every change withdraws the last approval.
    - {path: spec.approvePlan, value: ""}
  presets:
    - {title: Development, inputs: {environment: development, zones: 1}}
    - {title: Production, inputs: {environment: production, zones: 3}}
  outputs:
    - {name: applied_commit, expr: object.status.lastAppliedRevision}
    - {name: outputs, expr: object.status.availableOutputs}
  credentials: {secret: name + '-outputs'}
  health:
    suspended: object.spec.suspend
    failed: object.status.conditions.exists(c, (c.type == 'Stalled' && c.status == 'True') || (c.type == 'Ready' && c.status == 'False' && c.reason.matches('^((TFExec.*|Artifact)Failed|AccessDenied)$')))
    degraded: object.status.conditions.exists(c, c.type == 'Ready' && c.reason in ['HealthChecksFailed', 'DriftDetected', 'LockHeld'])
    pending: object.status.plan.pending != '' && object.status.plan.pending != object.spec.?approvePlan.orValue('')
    reason: >-
      object.spec.?suspend.orValue(false) ? 'The controller leaves it alone.'
      : object.status.conditions.filter(c, c.type == 'Ready').map(c, c.reason == 'TerraformPlannedWithChanges' ? 'A plan waits to be applied.' : c.message)[0]
  notes:
    - name: plan
      title: The plan
      when: object.status.plan.pending != ''
      from: {apiVersion: v1, kind: ConfigMap, name: "'tfplan-default-' + name", path: data.tfplan}
    - beforeDelete: true
      expr: "'What the module has made is not destroyed.'"
  # The controller does not delete what is suspended. Resuming it must not apply a plan on the way out.
  patchBeforeDelete:
    set: [{path: spec.approvePlan, value: ""}]
    remove: [spec.suspend]
  actions:
    - name: apply
      title: Apply the plan
      when: >-
        object.status.observedGeneration == object.metadata.generation
        && object.status.plan.pending != '' && object.status.plan.pending != object.spec.?approvePlan.orValue('')
      approvals: [{by: team}]
      patch:
        # The id names only a commit, so the text is what is approved.
        unlessChanged: [plan]
        set: [{path: spec.approvePlan, expr: object.status.plan.pending}]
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
  name: automat-offering-terraform-module-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [infra.contrib.fluxcd.io], resources: [terraforms], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-terraform-module
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [infra.contrib.fluxcd.io], resources: [terraforms], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
