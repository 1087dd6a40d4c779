# Argo Workflows, on a schedule.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: workflow-schedule
spec:
  title: Scheduled workflow
  description: Runs one of the team's workflow templates again and again.
  category: Jobs
  icon: workflow
  target: {apiVersion: argoproj.io/v1alpha1, kind: CronWorkflow}
  runsCode: true
  fields:
    - name: template
      path: spec.workflowSpec.workflowTemplateRef.name
      required: true
      pick: {apiVersion: argoproj.io/v1alpha1, kind: WorkflowTemplate}
    - name: parameters
      from: object.spec.workflowSpec.arguments.parameters
      describedBy:
        field: template
        expr: >-
          item.spec.arguments.parameters.map(p, {'name': p.name, 'type': 'string', 'help': p.?description.orValue(null),
            'default': p.?value.orValue(p.?default.orValue(null)), 'enum': p.?enum.orValue([]),
            'required': !has(p.value) && !has(p.default) && !has(p.valueFrom)})
    - {name: schedule, path: "spec.schedules[0]", format: cron, default: "0 2 * * *", help: In UTC.}
    - {name: suspended, path: spec.suspend, default: false}
  set:
    - {path: spec.workflowSpec.arguments.parameters, expr: "inputs.parameters.map(k, k).sort().map(k, {'name': k, 'value': inputs.parameters[k]})"}
    - {path: spec.timezone, value: UTC}
    - {path: spec.concurrencyPolicy, value: Forbid}
  presets:
    - {title: Nightly, inputs: {schedule: "0 2 * * *"}}
    - {title: Weekly, inputs: {schedule: "0 2 * * 0"}}
  rules:
    - {expr: "inputs.schedule.matches('^(@(hourly|daily|weekly|monthly|yearly)|[0-9]+ )')", field: schedule, message: "It can run once an hour at most, so name one minute."}
  outputs:
    - {name: last_run, expr: object.status.lastScheduledTime}
  health:
    suspended: object.spec.?suspend.orValue(false) || object.status.phase == 'Stopped'
    degraded: object.status.conditions.exists(c, c.type in ['SpecError', 'SubmissionError'] && c.status == 'True')
    # It gets no status before its first run.
    ready: "true"
    reason: >-
      object.spec.?suspend.orValue(false) ? 'No run is started.'
      : (object.?status.?conditions.orValue([]).filter(c, c.status == 'True').map(c, c.message) + ['It is scheduled.'])[0]
  related:
    - title: Runs
      apiVersion: argoproj.io/v1alpha1
      kind: Workflow
      where: item.metadata.labels['workflows.argoproj.io/cron-workflow'] == name
      selectBy: {label: workflows.argoproj.io/cron-workflow, value: name}
  actions:
    - name: suspend
      when: "!object.spec.?suspend.orValue(false)"
      patch:
        set: [{path: spec.suspend, value: true}]
    - name: resume
      when: object.spec.suspend
      patch:
        set: [{path: spec.suspend, value: false}]
    - name: run-now
      create:
        target: {apiVersion: argoproj.io/v1alpha1, kind: Workflow}
        owned: true
        set:
          - {path: spec, expr: object.spec.workflowSpec}
          - {path: metadata.labels.workflows.argoproj.io/cron-workflow, expr: name}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-workflow-schedule-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [argoproj.io], resources: [cronworkflows, workflows], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-workflow-schedule
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [argoproj.io], resources: [cronworkflows, workflows], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [argoproj.io], resources: [workflowtemplates], verbs: [list]}
