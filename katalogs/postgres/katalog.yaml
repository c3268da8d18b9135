# One PostgreSQL server for each CR. Its password, data and backups outlive the CR, and a new CR of that name takes them back.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: postgres
  description: Single-server PostgreSQL databases
spec:
  crds:
    - name: postgres
      apiTypes: { group: data.orkestra.io, version: v1, kind: Postgres, plural: postgreses }
      crFiles: [./cr.yaml]
      schema:
        shortNames: [pg]
        spec:
          version: string = "17"
          storage: string = "1Gi"
          storageClass: string
          database: string = "app"
          schema: string
          backup:
            schedule: string!
            storage: string = "5Gi"
        status:
          phase: string
          readyReplicas: integer
          endpoint: string
          secretName: string
      validation:
        rules:
          - field: metadata.name
            regex: "^[a-z][-a-z0-9]{0,39}$"
            message: must be at most 40 lower-case letters, digits or dashes, since it is a part of the pods' names
      operatorBox:
        vars:
          image: "postgres:{{ .spec.version }}"
          secret: "{{ .metadata.name }}-credentials"
          password: { secretKeyRef: { name: "{{ .vars.secret }}", key: password } }
          clientEnv:
            - { name: PGHOST, value: "{{ .metadata.name }}" }
            - { name: PGUSER, value: postgres }
            - { name: PGDATABASE, value: "{{ .spec.database }}" }
            - { name: PGPASSWORD, valueFrom: "{{ .vars.password }}" }
        onCreate:
          secrets:
            - id: credentials
              name: "{{ .vars.secret }}"
              once: true
              retain: true
              data:
                username: postgres
                password: "{{ randomAlphanumeric 32 }}"
          jobs:
            # A Job runs once for each name, so each new text of spec.schema runs once.
            - id: schema
              name: "{{ .metadata.name }}-schema-{{ .spec.schema | sha256sum | trunc 8 }}"
              when: [{ field: spec.schema, exists: true }]
              after: [server]
              image: "{{ .vars.image }}"
              # The SQL travels in a variable, so the shell never interprets it.
              command: [sh, -c, 'printenv SCHEMA | psql --set ON_ERROR_STOP=1 --single-transaction --file -']
              env:
                - "{{ .vars.clientEnv }}"
                # Kubernetes would expand $(NAME), and would turn SQL's $$ into $.
                - { name: SCHEMA, value: '{{ .spec.schema | replace "$" "$$" }}' }
        onReconcile:
          statefulSets:
            # Kubernetes keeps a StatefulSet's claims when it is deleted.
            - id: server
              after: [credentials]
              serviceName: "{{ .metadata.name }}-headless"
              replicas: 1
              image: "{{ .vars.image }}"
              port: 5432
              env:
                - { name: POSTGRES_DB, value: "{{ .spec.database }}" }
                - { name: POSTGRES_PASSWORD, valueFrom: "{{ .vars.password }}" }
                - { name: PGDATA, value: /data/pgdata }
              probes:
                readiness: { exec: { command: [pg_isready, --host=127.0.0.1, --username=postgres] } }
              volumeClaimTemplates:
                - name: data
                  mountPath: /data
                  storageSize: "{{ .spec.storage }}"
                  storageClass: "{{ .spec.storageClass }}"
          services:
            - { name: "{{ .metadata.name }}", port: 5432 }
            - { name: "{{ .metadata.name }}-headless", port: 5432, headless: true }
          persistentVolumeClaims:
            - name: "{{ .metadata.name }}-backups"
              when: [{ field: spec.backup, exists: true }]
              retain: true
              storage: "{{ .spec.backup.storage }}"
              storageClassName: "{{ .spec.storageClass }}"
              # Many storage classes bind a claim only when the first backup mounts it.
              readyWhen: [{ field: self.status.phase, in: [Pending, Bound] }]
          cronJobs:
            - name: "{{ .metadata.name }}-backup"
              when: [{ field: spec.backup, exists: true }]
              schedule: "{{ .spec.backup.schedule }}"
              concurrencyPolicy: Forbid
              image: "{{ .vars.image }}"
              command: [sh, -c, 'pg_dump --format=custom --file="/backups/`date -u +%Y%m%dT%H%M`.dump"']
              env: "{{ .vars.clientEnv }}"
              volumes: [{ name: backups, persistentVolumeClaim: { claimName: "{{ .metadata.name }}-backups" } }]
              volumeMounts: [{ name: backups, mountPath: /backups }]
        status:
          fields:
            - { path: endpoint, value: "{{ .metadata.name }}.{{ .metadata.namespace }}.svc:5432" }
            - { path: secretName, value: "{{ .vars.secret }}" }
            - { path: readyReplicas, value: "{{ readyReplicas .children.server }}" }
            # Later entries win.
            - { path: phase, value: Starting }
            - { path: phase, value: Running, when: ["{{ isReady .children.server }}"] }
            - path: phase
              value: Migrating
              when:
                - "{{ isReady .children.server }}"
                - { field: spec.schema, exists: true }
                - "{{ not (jobSucceeded .children.schema) }}"
            - { path: phase, value: Failed, when: ["{{ jobFailed .children.schema }}"] }
