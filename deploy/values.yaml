image:
  # A released chart names its image. From a checkout, build deploy/Dockerfile and push it to your registry.
  repository: ""
  # Empty: the chart's appVersion.
  tag: ""
  pullSecrets: []

# The portal's URL as people reach it, with any sub-path.
url: ""

# A Secret with the keys database-url and audit-key, and if needed migration-database-url,
# oidc-client-secret, secret-key and smtp-url.
secretName: automat

oidc:
  issuer: ""
  clientId: automat
adminGroups: []
auditorGroups: []

# Your company's own look. Each that is empty keeps Automat's.
branding:
  name: ""
  # An https or data URL.
  logoUrl: ""
  # Such as "#0f766e", in quotes.
  accentColor: ""
  helpUrl: ""

# A ConfigMap whose values are certificates of private certificate authorities (CAs), in PEM. A database server or a Git
# repository has its own, as ca.crt in its Secret.
authoritiesConfigMap: ""

portal:
  replicas: 2
  # The Secrets beside the portal that it may read: those of webhooks, Git and further clusters.
  readableSecrets: []
  # Further settings, such as AUTOMAT_TRUSTED_PROXIES: 10.0.0.0/8
  env: {}
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  # These six are as for the controller.
  serviceAccountAnnotations: {}
  podAnnotations: {}
  podLabels: {}
  podSecurityContext: {}
  volumes: []
  volumeMounts: []

controller:
  # It provides databases, dev environments and the teams' namespaces.
  enabled: true
  # The API server as developers reach it. Empty: their kubeconfigs work only inside the cluster.
  clusterUrl: ""
  replicas: 1
  env: {}
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  # For a cloud identity, such as eks.amazonaws.com/role-arn.
  serviceAccountAnnotations: {}
  podAnnotations: {}
  podLabels: {}
  # Added to the pod's security context. Most volumes need fsGroup: 65532 to be writable.
  podSecurityContext: {}
  # Further volumes, such as one for a folder backup store. With any, an upgrade stops the old controller before it
  # starts the new one, since a volume may attach to only one node.
  volumes: []
  volumeMounts: []

ingress:
  enabled: false
  className: ""
  tlsSecretName: ""
  annotations: {}

httpRoute:
  enabled: false
  parentRefs: []

networkPolicy:
  enabled: true
  # Who may call the portal, as NetworkPolicy peers. Empty: anyone.
  from: []
  # Where both processes may connect, as NetworkPolicy rules. Empty: anywhere.
  egress: []

# These need the Prometheus Operator's CRDs.
monitoring:
  serviceMonitor: false
  alerts: false
  labels: {}

# Holds the portal to dry runs in namespaces with the label automat.internal/delivery=git.
gitOnlyPolicy: false

offerings:
  alert-route: false
  certificate: false
  cloud-database: false
  cloud-database-claim: false
  cloud-network: false
  database: true
  database-login: true
  dev-environment: true
  git-application: false
  gpu-node-pool: false
  helm-app: false
  iam-role: false
  istio-route: false
  kafka-cluster: false
  kafka-topic: false
  kafka-user: false
  pipeline-run: false
  postgres-cluster: false
  redis: false
  schema-migration: false
  service-monitoring: false
  storage-bucket: false
  terraform-module: false
  tracing: false
  web-app: false
  # It also turns on its components: database, schema-migration and web-app.
  web-service: false
  workflow-run: false
  workflow-schedule: false

# What the shipped offerings need to know about your platform. docs/platform/catalog.md explains each value.
offeringSettings:
  alert-route:
    # The labels by which your Alertmanager selects configurations.
    labels: {}
  certificate:
    # A team's names are under TEAM.DOMAIN.
    domain: example.com
    issuerKind: ClusterIssuer
    issuerName: default
    # Only for an external issuer.
    issuerGroup: ""
  helm-app:
    chart: podinfo
    version: 6.x
    sourceKind: HelmRepository
    sourceName: podinfo
    # Empty: the team's namespace.
    sourceNamespace: flux-system
    serviceAccountName: helm-installer
  istio-route:
    # A team's names are under TEAM.DOMAIN.
    domain: example.com
    # The namespace of the Gateway and of its pods.
    gatewayNamespace: istio-ingress
    gatewayName: public
  postgres-cluster:
    # Each namespace gets a folder under it.
    destinationPath: s3://postgres-backups
    # Empty: Amazon S3.
    endpointURL: ""
    # For IRSA. {namespace} stands for the team's namespace.
    roleArn: ""
    # The labels by which your Prometheus selects PodMonitors.
    monitorLabels: {}
  redis:
    image: quay.io/opstree/redis:v7.0.15
  service-monitoring:
    # The labels by which your Prometheus selects monitors and rules.
    labels: {}
  terraform-module:
    sourceKind: GitRepository
    sourceName: modules
    # Empty: the team's namespace. Another one needs the controller's --allow-cross-namespace-refs.
    sourceNamespace: ""
    path: ./network
    serviceAccountName: tf-runner
  tracing:
    image: cr.jaegertracing.io/jaegertracing/jaeger:2.18.0
  web-app:
    # A team's names are under TEAM.DOMAIN. Empty: a team can use any host name, including another team's.
    domain: ""
    # Empty: the cluster's default class.
    ingressClassName: ""
