# A stack of the offerings redis, certificate, web-app and service-monitoring.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: monitored-service
spec:
  title: Monitored service
  description: A web app with a cache, a certificate for its host name, and an alert for when it is down.
  category: Applications
  icon: chart
  fields:
    - {name: image, type: string, required: true, help: It serves its metrics at /metrics.}
    - {name: host, title: Public host name, type: string, required: true, help: "Under the team's own domain, TEAM.example.com.", perStage: true}
    - {name: cache, title: Add a cache, default: true}
    - {name: severity, title: Severity of the alert, enum: [warning, critical], default: warning, perStage: true}
  components:
    - name: cache
      offering: redis
      when: inputs.cache
    - name: tls
      offering: certificate
      inputs: {hosts: "[inputs.host]"}
    - name: app
      offering: web-app
      inputs:
        image: inputs.image
        host: inputs.host
        # Only names pass between components. This input is left out while the cache is switched off.
        cache: components.cache.name
        certificate: components.tls.name
    - name: monitoring
      offering: service-monitoring
      inputs: {app: components.app.name, port: "'http'", severity: inputs.severity}
  outputs:
    - {name: url, expr: components.app.outputs.url}
    - {name: certificate_expires, expr: components.tls.outputs.expires}
