# Every way in which a CR can wait for a time. None of them comes during the benchmark, unless it runs at New Year.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: { name: timers-bench }
spec:
  crds:
    - name: account
      apiTypes: { group: bench.orkestra.io, version: v1, kind: Account }
      timeZone: Europe/Berlin
      workers: 8
      schema:
        spec: { idle: boolean = true }
      operatorBox:
        deleteWhen: [{ field: spec.idle, equals: true, for: 30d }]
        onReconcile:
          secrets:
            - id: password
              name: "{{ .metadata.name }}-password"
              once: true
              rotateAfter: 90d
              data: { password: "{{ randomAlphanumeric 32 }}" }
            - { name: "{{ .metadata.name }}-tls", tls: { commonName: "{{ .metadata.name }}" } }
        operations:
          - name: rotate
            trigger: { rotation: password }
            steps: [{ name: note, status: { rotations: "{{ .operation.to }}" } }]
          - name: review
            trigger: { schedule: "0 0 1 1 *" }
            steps: [{ name: note, status: { reviewed: "{{ now }}" } }]
        status:
          fields: [{ path: old, value: '{{ olderThan "7d" .metadata.creationTimestamp }}' }]
        metrics:
          - { name: account_password_age_seconds, help: The age, value: "{{ secondsSince .children.password.rotation.at }}" }
