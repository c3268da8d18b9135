# Each Backup runs one Job. A hook enters the finished backup in a catalogue, and takes it out when the Backup goes.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: backup-operator
spec:
  crds:
    - name: backup
      apiTypes: { group: data.orkestra.io, version: v1alpha1, kind: Backup, plural: backups }
      crFiles: [./cr.yaml]
      schema:
        spec:
          source: string! # the claim to read
          target: string! # the claim that gets the archive
        status:
          phase: string
          completedAt: string
          catalogueEntry: string
      operatorBox:
        hooks:
          module: ./hooks.ts
          timeout: 10s
          args: { catalogue: "http://127.0.0.1:8091" }
        onCreate:
          jobs:
            - id: archive
              image: busybox:1.37
              command: [tar, -czf, "/target/{{ .hook.archive }}", -C, /source, "."]
              backoffLimit: 0
              volumes:
                - { name: source, persistentVolumeClaim: { claimName: "{{ .spec.source }}", readOnly: true } }
                - { name: target, persistentVolumeClaim: { claimName: "{{ .spec.target }}" } }
              volumeMounts:
                - { name: source, mountPath: /source, readOnly: true }
                - { name: target, mountPath: /target }
        status:
          # A field that no entry applies to keeps its value, so the result outlives the Job.
          fields:
            - { path: phase, value: Running, when: ["{{ resourceExists .children.archive }}"] }
            - { path: phase, value: Succeeded, when: ["{{ jobSucceeded .children.archive }}"] }
            - { path: phase, value: Failed, when: ["{{ jobFailed .children.archive }}"] }
            - path: completedAt
              value: "{{ .children.archive.status.completionTime }}"
              when: ["{{ jobSucceeded .children.archive }}"]
