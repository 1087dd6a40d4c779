# A stack of the offerings database, schema-migration and web-app. It needs no operator, and no permissions of its own.
apiVersion: automat.internal/v1alpha1
kind: Offering
metadata:
  name: web-service
spec:
  title: Web service
  description: A web app with its own PostgreSQL database, and a schema migration before each new image if you want one.
  category: Applications
  featured: true
  icon: box
  fields:
    - {name: image, type: string, required: true, pattern: '^\S+$', help: "With its tag, such as registry.example.com/shop:1.4. It gets the variable DATABASE_URL."}
    - {name: port, default: 8080, minimum: 1, maximum: 65535, help: The port on which it serves HTTP.}
    - name: env
      title: Variables
      type: object
      itemType: string
      help: The app's environment variables. Everyone who sees the resource sees these, so put no password here.
    - name: migration
      title: Migration command
      type: array
      itemType: string
      help: The program, and then each argument. It runs from the same image, and must succeed before the app gets that image.
    - {name: size, title: Database size, enum: [small, medium, large], default: small, perStage: true, section: In this stage}
    - {name: replicas, default: 1, minimum: 1, maximum: 10, perStage: true, section: In this stage}
    - {name: memory, enum: [128Mi, 256Mi, 512Mi, 1Gi, 2Gi], default: 256Mi, help: For each replica., perStage: true, section: In this stage}
    - name: host
      title: Public host name
      type: string
      help: Such as shop.example.com. Without one, the app is reachable only inside the cluster.
      perStage: true
      section: In this stage
    - name: from_backup
      title: Restore from a backup
      help: The database starts as a copy of one of the team's backups.
      immutable: true
      pick: {apiVersion: automat.internal/v1alpha1, kind: DatabaseBackup, where: item.status.phase == 'Completed'}
      perStage: true
      section: In this stage
  components:
    - name: db
      offering: database
      inputs: {size: inputs.size, from_backup: inputs.from_backup}
    - name: migration
      offering: schema-migration
      when: size(inputs.migration) > 0
      inputs: {image: inputs.image, command: inputs.migration, database: components.db.name}
    - name: app
      offering: web-app
      after: [migration]
      inputs:
        image: inputs.image
        port: inputs.port
        env: inputs.env
        replicas: inputs.replicas
        memory: inputs.memory
        host: inputs.host
        database: components.db.name
  outputs:
    - {name: url, expr: components.app.outputs.url}
