# cert-manager. Set the lines that are marked "chart value", and the domain in the two texts that name it.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: certificate
spec:
  title: TLS certificate
  description: A certificate for the team's host names, renewed before it expires.
  category: Security
  icon: key
  target: {apiVersion: cert-manager.io/v1, kind: Certificate}
  fields:
    - {name: hosts, perStage: true, path: spec.dnsNames, required: true, help: "Each under the team's own domain, TEAM.example.com."}
    - {name: days, title: Valid for days, default: 90, minimum: 7, maximum: 365, from: int(seconds(object.spec.duration)) / 86400}
    - name: algorithm
      path: spec.privateKey.algorithm
      enum: [ECDSA, RSA]
      default: ECDSA
      help: RSA suits older clients.
      # A certificate that names no algorithm has an RSA key.
      from: object.spec.?privateKey.?algorithm.orValue('RSA')
  set:
    - {path: spec.secretName, expr: name + '-tls'}
    - {path: spec.duration, expr: string(inputs.days * 24) + 'h'}
    - path: spec.issuerRef.kind
      value: "ClusterIssuer" # chart value: issuerKind
    - path: spec.issuerRef.name
      value: "default" # chart value: issuerName
    - path: spec.issuerRef.group
      expr: |-
        [
          "" // chart value: issuerGroup
        ].map(group, group == '' ? null : group)[0]
    - {path: spec.privateKey.rotationPolicy, value: Always}
  presets:
    - {title: Service, inputs: {days: 90, algorithm: ECDSA}}
    - {title: Older clients, inputs: {days: 90, algorithm: RSA}}
  rules:
    - {expr: "size(inputs.hosts) >= 1 && size(inputs.hosts) <= 20", field: hosts, message: Give from 1 to 20 names.}
    # A name that the certificate has already stands, so a new domain does not strand it.
    - expr: |-
        inputs.hosts.all(host, (operation == 'update' && host in previous.?hosts.orValue([])) || ('.' + host).endsWith('.' + team.name + '.' +
          "example.com" // chart value: domain
        ))
      field: hosts
      message: "Each name must be under the team's own domain, TEAM.example.com."
  outputs:
    - {name: expires, expr: object.status.notAfter}
    - {name: renews, expr: object.status.renewalTime}
    - {name: secret, expr: object.spec.secretName}
  credentials:
    secret: name + '-tls'
    keys: [tls.crt, tls.key, ca.crt]
    match: secret.metadata.annotations['cert-manager.io/certificate-name'] == name
  health:
    failed: has(object.status.lastFailureTime) && object.status.conditions.all(c, c.status == 'False')
    # The renewal failed, and the old certificate still works.
    degraded: has(object.status.lastFailureTime) && object.status.conditions.exists(c, c.type == 'Issuing' && c.status == 'False')
    progressing: object.status.conditions.exists(c, c.type == 'Issuing' && c.status == 'True')
    reason: object.status.conditions.filter(c, c.type == 'Issuing')[0].message
  notes:
    - beforeDelete: true
      expr: >-
        'The Secret ' + name + '-tls stays, with the private key, unless cert-manager runs with --enable-certificate-owner-ref. '
          + 'Its certificate works until it expires, and is not renewed. Delete the Secret once nothing uses it. '
          + 'Until then, a new certificate cannot have this name.'
  children:
    - {apiVersion: cert-manager.io/v1, kind: CertificateRequest}
  actions:
    - name: renew
      title: Renew now
      when: "!object.status.conditions.exists(c, c.type == 'Issuing' && c.status == 'True')"
      patchStatus:
        set:
          - path: status.conditions
            expr: >-
              [{'type': 'Issuing', 'status': 'True', 'reason': 'ManuallyTriggered', 'message': 'A renewal was requested.',
                'observedGeneration': object.metadata.generation, 'lastTransitionTime': request.time}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-certificate-watch
  labels: {automat.internal/aggregate-to-portal: "true"}
rules:
  - {apiGroups: [cert-manager.io], resources: [certificates], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: automat-offering-certificate
  labels: {automat.internal/aggregate-to-team: "true"}
rules:
  - {apiGroups: [cert-manager.io], resources: [certificates], verbs: [get, list, create, patch, delete]}
  - {apiGroups: [cert-manager.io], resources: [certificates/status], verbs: [patch]}
  - {apiGroups: [cert-manager.io], resources: [certificaterequests], verbs: [get, list]}
