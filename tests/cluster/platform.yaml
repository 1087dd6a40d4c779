# What a platform has before Automat is installed. The tests fill in the words in capitals.
apiVersion: v1
kind: Namespace
metadata:
  name: automat
  labels: {pod-security.kubernetes.io/enforce: restricted}
---
# It stands in for an ingress controller, and gives the portal a URL that is known in advance.
apiVersion: v1
kind: Service
metadata: {name: edge, namespace: automat}
spec:
  clusterIP: 10.96.0.80
  selector: {app.kubernetes.io/component: portal}
  ports: [{port: 80, targetPort: http}]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: backups}
spec:
  accessModes: [ReadWriteOnce]
  capacity: {storage: 1Gi}
  local: {path: FOLDER/backups}
  nodeAffinity:
    required:
      nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node]}]}]
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: backups, namespace: automat}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: 1Gi}}
  volumeName: backups
---
apiVersion: v1
kind: Pod
metadata: {name: identity-provider, namespace: default}
spec:
  # This is the node's network namespace, not the machine's.
  hostNetwork: true
  containers:
    - {name: server, image: "localhost/identity-provider:test", volumeMounts: [{name: settings, mountPath: /settings}]}
  volumes: [{name: settings, secret: {secretName: identity-provider}}]
---
# Argo CD's package has no CRDs, and its controller needs no schema in them.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: applications.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Application, plural: applications}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: appprojects.argoproj.io}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: AppProject, plural: appprojects}
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: v1
kind: Namespace
metadata: {name: argocd}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: argocd-cm, namespace: argocd, labels: {app.kubernetes.io/part-of: argocd}}
---
apiVersion: v1
kind: Secret
metadata: {name: argocd-secret, namespace: argocd, labels: {app.kubernetes.io/part-of: argocd}}
stringData: {server.secretkey: unused}
---
apiVersion: v1
kind: Secret
metadata: {name: git, namespace: argocd, labels: {argocd.argoproj.io/secret-type: repo-creds}}
stringData: {type: git, url: REPOSITORY, username: platform, password: GIT_TOKEN}
