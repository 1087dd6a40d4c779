# Strimzi. One pool of nodes, each of which is a controller and a broker.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: kafka-cluster
spec:
  title: Kafka cluster
  description: Brokers with TLS and password sign-in, for the team's topics and users.
  category: Streaming
  icon: stream
  target: {apiVersion: kafka.strimzi.io/v1, kind: Kafka}
  fields:
    - {name: nodes, enum: [1, 3, 5], default: 1, immutable: true, help: Three or more survive the loss of one., from: "int(object.spec.kafka.config['default.replication.factor'])"}
    - {name: storage, default: 20Gi, help: For each node. It can grow later.}
  set:
    - {path: spec.kafka.listeners, value: [{name: tls, port: 9093, type: internal, tls: true, authentication: {type: scram-sha-512}}]}
    - {path: spec.kafka.authorization.type, value: simple}
    - path: spec.kafka.config
      expr: >-
        {'default.replication.factor': math.least(inputs.nodes, 3), 'offsets.topic.replication.factor': math.least(inputs.nodes, 3),
         'transaction.state.log.replication.factor': math.least(inputs.nodes, 3),
         'min.insync.replicas': math.least(inputs.nodes, 2), 'transaction.state.log.min.isr': math.least(inputs.nodes, 2)}
    - {path: spec.entityOperator, value: {topicOperator: {}, userOperator: {}}}
  presets:
    - {title: Development, inputs: {nodes: 1, storage: 20Gi}}
    - {title: Production, inputs: {nodes: 3, storage: 200Gi}}
  rules:
    # Strimzi calls a pod NAME-NAME-nodes-0, and uses that as a host name, which has at most 63 characters.
    - expr: "!(operation in ['create', 'adopt']) || size(name) <= 27"
      field: name
      message: The name of a Kafka cluster has at most 27 characters, because each pod's host name has it twice.
    - {expr: "quantity(inputs.storage) >= quantity('1Gi') && quantity(inputs.storage) <= quantity('2Ti')", field: storage, message: Choose from 1Gi to 2Ti.}
    - {expr: "!has(previous.storage) || quantity(inputs.storage) >= quantity(previous.storage)", field: storage, message: Storage can only grow.}
  approvals:
    - {when: inputs.nodes > 3, by: platform, message: It has more than three nodes.}
  cost: {monthly: "double(inputs.nodes) * (60.0 + quantity(inputs.storage) / quantity('10Gi'))"}
  companions:
    - name: nodes
      # The Kafka object reports the readiness of its nodes.
      skipReadiness: true
      target: {apiVersion: kafka.strimzi.io/v1, kind: KafkaNodePool}
      set:
        - {path: metadata.labels.strimzi.io/cluster, expr: name}
        - {path: spec.replicas, expr: inputs.nodes}
        - {path: spec.roles, value: [controller, broker]}
        - {path: spec.storage, expr: "{'type': 'persistent-claim', 'size': inputs.storage, 'deleteClaim': true}"}
  outputs:
    - {name: bootstrap_servers, expr: "object.status.listeners[0].bootstrapServers"}
    - {name: version, expr: object.status.kafkaVersion}
  credentials: {secret: name + '-cluster-ca-cert', keys: [ca.crt]}
  health:
    suspended: object.status.conditions.exists(c, c.type == 'ReconciliationPaused' && c.status == 'True')
    failed: object.status.conditions.exists(c, c.type == 'NotReady' && c.status == 'True' && c.reason != 'Creating')
    progressing: object.status.conditions.exists(c, c.type == 'NotReady' && c.status == 'True')
    ready: object.status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
    reason: object.status.conditions.filter(c, c.type == 'NotReady')[0].message
  children:
    - {apiVersion: v1, kind: Pod, selector: "{'strimzi.io/cluster': name}"}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-kafka-cluster-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [kafka.strimzi.io], resources: [kafkas, kafkanodepools], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-kafka-cluster
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [kafka.strimzi.io], resources: [kafkas, kafkanodepools], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [get, list]}
