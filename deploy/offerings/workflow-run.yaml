# Argo Workflows. The WorkflowTemplates in the team's namespace decide the images and the service account.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: workflow-run
spec:
  title: Workflow run
  description: Runs one of the team's workflow templates once, such as a training job.
  category: Jobs
  icon: workflow
  target: {apiVersion: argoproj.io/v1alpha1, kind: Workflow}
  runsCode: true
  fields:
    - name: template
      path: spec.workflowTemplateRef.name
      required: true
      immutable: true
      pick: {apiVersion: argoproj.io/v1alpha1, kind: WorkflowTemplate}
    - name: parameters
      from: object.spec.arguments.parameters
      immutable: true
      describedBy:
        field: template
        expr: >-
          item.spec.arguments.parameters.map(p, {'name': p.name, 'type': 'string', 'help': p.?description.orValue(null),
            'default': p.?value.orValue(p.?default.orValue(null)), 'enum': p.?enum.orValue([]),
            'required': !has(p.value) && !has(p.default) && !has(p.valueFrom)})
    - {name: hours, title: Time limit in hours, default: 4, minimum: 1, maximum: 72, immutable: true, from: object.spec.activeDeadlineSeconds / 3600}
  set:
    - {path: spec.arguments.parameters, expr: "inputs.parameters.map(k, k).sort().map(k, {'name': k, 'value': inputs.parameters[k]})"}
    - {path: spec.activeDeadlineSeconds, expr: inputs.hours * 3600}
    - {path: spec.ttlStrategy.secondsAfterCompletion, value: 1209600}
    - {path: metadata.labels.workflows.argoproj.io/workflow-template, expr: inputs.template}
  presets:
    - {title: Quick try, inputs: {hours: 1}}
    - {title: Overnight, inputs: {hours: 12}}
  outputs:
    - {name: progress, expr: object.status.progress}
    - {name: started, expr: object.status.startedAt}
    - {name: finished, expr: object.status.finishedAt}
    - {name: results, expr: object.status.outputs.parameters}
  health:
    suspended: >-
      !(object.?status.?phase.orValue('') in ['Succeeded', 'Failed', 'Error']) && (object.spec.?suspend.orValue(false)
      || object.status.nodes.exists(id, object.status.nodes[id].type == 'Suspend' && object.status.nodes[id].phase == 'Running'))
    failed: object.status.phase in ['Failed', 'Error']
    progressing: object.status.phase == 'Running'
    pending: object.?status.?phase.orValue('') in ['', 'Pending']
    succeeded: object.status.phase == 'Succeeded'
    reason: >-
      object.status.?message.orValue('Steps done: ' + object.status.?progress.orValue('none yet'))
  children:
    - parts: >-
        object.status.nodes.map(id, object.status.nodes[id]).filter(n, n.type in ['Pod', 'Suspend', 'HTTP', 'Plugin', 'Skipped'])
          .sortBy(n, n.?startedAt.orValue('9') + n.displayName)
          .map(n, {'kind': 'Step', 'name': n.displayName, 'status': {'phase': n.phase == 'Running' ? 'Progressing' : n.phase, 'message': n.?message.orValue('')}})
  actions:
    - name: suspend
      description: Running steps finish, and no new one starts.
      when: object.status.phase == 'Running' && !object.spec.?suspend.orValue(false)
      patch:
        set: [{path: spec.suspend, value: true}]
    - name: resume
      when: object.spec.suspend
      patch:
        remove: [spec.suspend]
    - name: stop
      when: "!(object.?status.?phase.orValue('') in ['Succeeded', 'Failed', 'Error']) && !has(object.spec.shutdown)"
      patch:
        set: [{path: spec.shutdown, value: Stop}]
    - name: run-again
      description: Starts a new run with the same parameters.
      when: object.status.phase in ['Succeeded', 'Failed', 'Error']
      request: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-workflow-run-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-workflow-run
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [argoproj.io], resources: [workflows], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [argoproj.io], resources: [workflowtemplates], verbs: [list]}
