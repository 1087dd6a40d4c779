# It needs no operator. Whoever may request it can run any image in the team's namespace.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: schema-migration
spec:
  title: Schema migration
  description: Runs one of the team's images once against one of its databases.
  category: Jobs
  icon: workflow
  target: {apiVersion: batch/v1, kind: Job}
  runsCode: true
  fields:
    - name: image
      path: spec.template.spec.containers[0].image
      type: string
      required: true
      immutable: true
      pattern: ^\S+$
      help: With its tag, such as registry.example.com/shop:1.4.
    - name: database
      required: true
      immutable: true
      help: One of the team's databases. The run gets its URI as the variable DATABASE_URL.
      pick: {offering: database}
      from: >-
        object.spec.template.spec.containers[0].env.filter(v, v.name == 'DATABASE_URL').map(v, v.valueFrom.secretKeyRef.name)
          .filter(secret, secret.endsWith('-credentials')).map(secret, secret.substring(0, size(secret) - 12))[0]
    - name: command
      type: array
      itemType: string
      immutable: true
      help: The program, and then each argument. Without one, the image's own entrypoint runs.
      from: object.spec.template.spec.containers[0].command.map(word, word.replace('$$', '$'))
    - {name: minutes, title: Time limit in minutes, default: 30, minimum: 1, maximum: 720, immutable: true, from: object.spec.activeDeadlineSeconds / 60}
  set:
    # A migration that has failed halfway is not safe to repeat unasked.
    - {path: spec.backoffLimit, value: 0}
    - {path: spec.activeDeadlineSeconds, expr: inputs.minutes * 60}
    # Its log can be read for a day.
    - {path: spec.ttlSecondsAfterFinished, value: 86400}
    - {path: spec.template.spec.restartPolicy, value: Never}
    - {path: spec.template.spec.automountServiceAccountToken, value: false}
    - {path: spec.template.spec.enableServiceLinks, value: false}
    - {path: spec.template.spec.securityContext.seccompProfile.type, value: RuntimeDefault}
    - {path: "spec.template.spec.containers[0].name", value: migration}
    - {path: "spec.template.spec.containers[0].resources", value: {requests: {cpu: 50m, memory: 256Mi}, limits: {memory: 512Mi}}}
    - {path: "spec.template.spec.containers[0].securityContext.allowPrivilegeEscalation", value: false}
    # Kubernetes expands $(NAME) in a command, and reads $$ as one $.
    - path: spec.template.spec.containers[0].command
      expr: "size(inputs.?command.orValue([])) > 0 ? inputs.command.map(word, word.replace('$', '$$')) : null"
    - path: spec.template.spec.containers[0].env
      expr: "[{'name': 'DATABASE_URL', 'valueFrom': {'secretKeyRef': {'name': inputs.database + '-credentials', 'key': 'uri'}}}]"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-schema-migration-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-schema-migration
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, create, patch, delete]}
