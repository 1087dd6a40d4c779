# Strimzi.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: kafka-topic
spec:
  title: Kafka topic
  description: A topic on one of the team's Kafka clusters.
  category: Streaming
  icon: stream
  target: {apiVersion: kafka.strimzi.io/v1, kind: KafkaTopic}
  fields:
    - {name: kafka, path: metadata.labels.strimzi.io/cluster, title: Kafka cluster, required: true, immutable: true, pick: {offering: kafka-cluster}}
    - {name: partitions, path: spec.partitions, default: 3, maximum: 120, help: "There can be more later, and never fewer."}
    - {name: retention_days, default: 7, minimum: 1, maximum: 365, from: "int(object.spec.config['retention.ms']) / 86400000"}
    - {name: compact, default: false, title: Keep the latest message of each key instead, from: "object.spec.config['cleanup.policy'].contains('compact')"}
  set:
    - {path: 'spec.config["retention.ms"]', expr: string(inputs.retention_days * 86400000)}
    - {path: 'spec.config["cleanup.policy"]', expr: "inputs.compact ? 'compact' : 'delete'"}
  presets:
    - {title: Events, inputs: {partitions: 12, retention_days: 7}}
    - {title: Changelog, inputs: {partitions: 3, compact: true}}
  rules:
    - {expr: "!has(previous.partitions) || inputs.partitions >= previous.partitions", field: partitions, message: Kafka cannot remove partitions.}
  outputs:
    - {name: topic, expr: object.status.topicName}
  health:
    suspended: object.status.conditions.exists(c, c.type in ['ReconciliationPaused', 'Unmanaged'] && c.status == 'True')
    failed: object.status.conditions.exists(c, [c.type, c.status] in [['Ready', 'False'], ['NotReady', 'True']])
    ready: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    reason: object.status.conditions.filter(c, c.type != 'Warning')[0].message
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-kafka-topic-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [kafka.strimzi.io], resources: [kafkatopics], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-kafka-topic
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [kafka.strimzi.io], resources: [kafkatopics], verbs: [get, list, create, patch, delete]}
