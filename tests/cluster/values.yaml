image: {repository: localhost/automat, tag: test}
url: http://10.96.0.80
oidc: {issuer: "https://10.200.0.1:9443/"}
adminGroups: [platform-admins]
authoritiesConfigMap: authorities
portal:
  readableSecrets: [git]
controller:
  clusterUrl: https://10.200.0.1:6443
  serviceAccountAnnotations: {example.com/role: backups}
  podSecurityContext: {fsGroup: 65532}
  volumes: [{name: backups, persistentVolumeClaim: {claimName: backups}}]
  volumeMounts: [{name: backups, mountPath: /backups}]
offerings: {git-application: true, web-app: true}
