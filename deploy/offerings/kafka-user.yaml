# Strimzi.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: kafka-user
spec:
  title: Kafka user
  description: A login for one application, with access to one topic.
  category: Streaming
  icon: key
  target: {apiVersion: kafka.strimzi.io/v1, kind: KafkaUser}
  fields:
    - {name: kafka, path: metadata.labels.strimzi.io/cluster, title: Kafka cluster, required: true, immutable: true, pick: {offering: kafka-cluster}}
    - name: topic
      required: true
      pick: {apiVersion: kafka.strimzi.io/v1, kind: KafkaTopic, where: "item.metadata.labels['strimzi.io/cluster'] == inputs.kafka"}
      from: object.spec.authorization.acls.filter(acl, acl.resource.type == 'topic')[0].resource.name
    - name: access
      enum: [read, write, both]
      default: read
      from: >-
        object.spec.authorization.acls.filter(acl, acl.resource.type == 'topic')
          .map(acl, !('Write' in acl.operations) ? 'read' : 'Read' in acl.operations ? 'both' : 'write')[0]
  set:
    - {path: spec.authentication.type, value: scram-sha-512}
    - {path: spec.authorization.type, value: simple}
    - path: spec.authorization.acls
      expr: >-
        [{'resource': {'type': 'topic', 'name': inputs.topic},
          'operations': ['Describe'] + {'read': ['Read'], 'write': ['Write'], 'both': ['Read', 'Write']}[inputs.access]},
         {'resource': {'type': 'group', 'name': name, 'patternType': 'prefix'}, 'operations': ['Read']}]
  presets:
    - {title: Consumer, inputs: {access: read}}
    - {title: Producer, inputs: {access: write}}
  outputs:
    - {name: username, expr: object.status.username}
    - {name: consumer_group_prefix, expr: name}
  credentials: {secret: object.status.secret, keys: [password, sasl.jaas.config]}
  health:
    suspended: object.status.conditions.exists(c, c.type == 'ReconciliationPaused' && c.status == 'True')
    failed: object.status.conditions.exists(c, c.type == 'NotReady' && c.status == 'True' && c.reason != 'Creating')
    progressing: object.status.conditions.exists(c, c.type == 'NotReady' && c.status == 'True')
    ready: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    reason: object.status.conditions.filter(c, c.type == 'NotReady')[0].message
  actions:
    - name: renew
      title: Renew the password
      description: The operator makes a new one, and the old one stops working.
      when: has(object.status.secret)
      delete: {apiVersion: v1, kind: Secret, name: object.status.secret}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-kafka-user-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [kafka.strimzi.io], resources: [kafkausers], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-kafka-user
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [kafka.strimzi.io], resources: [kafkausers], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [kafka.strimzi.io], resources: [kafkatopics], verbs: [list]}
  - {apiGroups: [""], resources: [secrets], verbs: [get, delete]}
