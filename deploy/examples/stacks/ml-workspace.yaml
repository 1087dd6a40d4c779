# A stack of the offerings storage-bucket and workflow-schedule. The WorkflowTemplate must have the parameter `bucket`.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: ml-workspace
spec:
  title: ML workspace
  description: A bucket for data and models, and a workflow that retrains from it on a schedule.
  category: Jobs
  icon: workflow
  fields:
    - name: template
      required: true
      help: One of the team's workflow templates. It gets the bucket's name as the parameter bucket.
      pick: {apiVersion: argoproj.io/v1alpha1, kind: WorkflowTemplate}
    - {name: schedule, format: cron, default: "0 2 * * *", help: In UTC., perStage: true}
    - {name: region, default: eu-west-1, immutable: true, perStage: true}
  components:
    - name: data
      offering: storage-bucket
      inputs: {region: inputs.region, versioning: true}
    - name: training
      offering: workflow-schedule
      inputs:
        template: inputs.template
        schedule: inputs.schedule
        # The provider chooses the bucket's name, so the review marks this as known later.
        parameters: "{'bucket': components.data.outputs.bucket}"
  outputs:
    - {name: bucket, expr: components.data.outputs.bucket}
    - {name: last_run, expr: components.training.outputs.last_run}
