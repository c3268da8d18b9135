x-hook: &hook { values: { archive: orders.tar.gz } }
x-job: &job { apiVersion: batch/v1, kind: Job, metadata: { name: orders-job } }

cases:
  - name: writes the archive that the hook names
    cr: ./cr.yaml
    hook: *hook
    expect:
      children:
        - kind: Job
          spec:
            template:
              spec:
                containers: [{ command: [tar, -czf, /target/orders.tar.gz, -C, /source, "."] }]
                volumes: [{ name: source, persistentVolumeClaim: { claimName: orders-data, readOnly: true } }]

  - name: records a finished backup
    cr: ./cr.yaml
    hook: { <<: *hook, status: { catalogueEntry: backups/1 } }
    observed:
      - <<: *job
        status: { completionTime: "2026-01-02T03:04:05Z", conditions: [{ type: Complete, status: "True" }] }
    expect:
      status:
        phase: Succeeded
        completedAt: "2026-01-02T03:04:05Z"
        catalogueEntry: backups/1
        conditions: [{ type: Ready, status: "True" }]

  - name: stalls when the Job fails
    cr: ./cr.yaml
    hook: *hook
    observed:
      - { <<: *job, status: { conditions: [{ type: Failed, status: "True" }] } }
    expect:
      status:
        phase: Failed
        conditions: [{ type: Stalled, reason: ChildFailed }]
