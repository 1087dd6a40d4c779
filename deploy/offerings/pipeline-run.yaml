# Tekton. The Pipelines in the team's namespace decide the images.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: pipeline-run
spec:
  title: Pipeline run
  description: Runs one of the team's Tekton pipelines once.
  category: Jobs
  icon: workflow
  target: {apiVersion: tekton.dev/v1, kind: PipelineRun}
  runsCode: true
  fields:
    - {name: pipeline, path: spec.pipelineRef.name, required: true, immutable: true, help: "", pick: {apiVersion: tekton.dev/v1, kind: Pipeline}}
    - name: parameters
      from: object.spec.params
      immutable: true
      describedBy:
        field: pipeline
        expr: >-
          item.spec.params.map(p, {'name': p.name, 'type': p.?type.orValue(has(p.properties) ? 'object' : null),
            'help': p.?description.orValue(null), 'default': p.?default.orValue(null), 'enum': p.?enum.orValue([]), 'required': !has(p.default)})
    - {name: minutes, title: Time limit in minutes, default: 60, minimum: 1, maximum: 720, immutable: true, from: int(seconds(object.spec.timeouts.pipeline)) / 60}
  set:
    - {path: spec.params, expr: "inputs.parameters.map(k, k).sort().map(k, {'name': k, 'value': inputs.parameters[k]})"}
    - {path: spec.timeouts.pipeline, expr: string(inputs.minutes) + 'm'}
  presets:
    - {title: Quick, inputs: {minutes: 15}}
    - {title: Long, inputs: {minutes: 240}}
  outputs:
    - {each: object.status.results}
    - {name: finished, expr: object.status.completionTime}
  health:
    suspended: object.status.conditions[0].reason == 'PipelineRunPending'
    failed: object.status.conditions[0].status == 'False'
    progressing: object.status.conditions[0].status == 'Unknown'
    succeeded: object.status.conditions[0].status == 'True'
    reason: object.status.conditions[0].message
  children:
    - {apiVersion: tekton.dev/v1, kind: TaskRun}
  actions:
    - name: cancel
      description: The finally tasks still run.
      when: "!has(object.spec.status) && !object.?status.?conditions.orValue([]).exists(c, c.status != 'Unknown')"
      patch:
        set: [{path: spec.status, value: CancelledRunFinally}]
    - name: run-again
      description: Starts a new run with the same parameters.
      when: object.status.conditions[0].status != 'Unknown'
      request: {}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-pipeline-run-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [tekton.dev], resources: [pipelineruns], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-pipeline-run
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [tekton.dev], resources: [pipelineruns], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [tekton.dev], resources: [pipelines, taskruns], verbs: [get, list]}
