image: {repository: localhost/automat, tag: test}
url: http://10.96.0.80
oidc: {issuer: "https://10.200.0.1:9443/"}
adminGroups: [platform-admins]
authoritiesConfigMap: authorities
portal:
  readableSecrets: [git]
  # The request is a pod's share of a busy node, and a debug build needs more than a release.
  resources: &resources {requests: {cpu: 200m}}
controller:
  resources: *resources
  clusterUrl: https://10.200.0.1:6443
  serviceAccountAnnotations: {example.com/role: backups}
  podSecurityContext: {fsGroup: 65532}
  volumes: [{name: backups, persistentVolumeClaim: {claimName: backups}}]
  volumeMounts: [{name: backups, mountPath: /backups}]
offerings: {git-application: true, web-service: true}
