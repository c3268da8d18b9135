apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: { name: runbook }
spec:
  crds:
    - name: db
      apiTypes: { group: test.orkestra.io, version: v1, kind: Db }
      timeZone: Europe/Berlin
      schema:
        spec:
          version: string = "16"
          size: integer = 1
          schedule: string
          window: boolean = false
          members: "[]string"
          sick: boolean = false
          flavour: string = "plain"
          expired: boolean = false
      validation:
        rules: [{ field: spec.size, max: 9, message: is too large }]
      operatorBox:
        deleteWhen: ["{{ .spec.expired }}"]
        onReconcile:
          deployments:
            - { id: server, name: server, image: "db:{{ .spec.version }}", replicas: "{{ .spec.size }}", env: { FLAVOUR: "{{ .spec.flavour }}" } }
          configMaps:
            - { id: note, name: note, data: { asked: "{{ .spec.version }}", serving: "{{ .operations.upgrade.value }}", primary: '{{ .status.primary | default "none" }}' } }
            - { id: versioned, name: "v{{ .spec.version }}" }
        operations:
          - name: upgrade
            trigger: { change: spec.version }
            anyOf: [{ time: { after: "01:00", before: "04:00" } }, "{{ not .spec.window }}"]
            holds: [server, versioned]
            steps:
              - { name: dump, job: { image: "db:{{ .operation.from }}" } }
              - { name: stop, set: { child: server, patch: { spec: { replicas: 0 } } } }
              - { name: stopped, until: ["{{ eq (readyReplicas .children.server) 0 }}"], timeout: 5m }
              - { name: load, job: { image: "db:{{ .operation.to }}", args: ["{{ .steps.dump.json.file }}"] }, retries: 2 }
            onFailure:
              - { name: blame, status: { failedStep: "{{ .operation.failedStep }}" } }
          - name: backup
            trigger: { schedule: "{{ .spec.schedule }}" }
            steps:
              - { name: copy, job: { image: db, args: ['{{ .operation.parameters.label | default "plain" }}'] }, timeout: 2h }
              - { name: noted, status: { lastBackup: "{{ now }}" } }
          - name: failover
            trigger: { when: [{ field: spec.sick, equals: true, for: 2m }] }
            steps:
              - name: ask
                forEach: { field: spec.members, as: member }
                when: [{ field: member, notEquals: skip-me }]
                http: { url: "http://db.example.svc/{{ .member }}" }
              - name: promote
                status: { primary: "{{ range .steps.ask }}{{ if not .skipped }}{{ .body }}{{ end }}{{ end }}" }
          - name: reflavour
            trigger: { change: spec.flavour }
            when: ["{{ not .spec.window }}"]
            holds: [server]
            steps: [{ name: season, job: { image: db } }]
