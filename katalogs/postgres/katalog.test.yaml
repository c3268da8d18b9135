x-plain: &plain { apiVersion: data.orkestra.io/v1, kind: Postgres, metadata: { name: shop }, spec: {} }
x-server: &server { apiVersion: apps/v1, kind: StatefulSet, metadata: { name: shop } }
x-claim: &claim { apiVersion: v1, kind: PersistentVolumeClaim }
x-ready: &ready { conditions: [{ type: Ready, status: "True" }] }
x-one: &one { <<: *server, status: { replicas: 1, readyReplicas: 1, updatedReplicas: 1 } }
x-three: &three { <<: *server, status: { replicas: 3, readyReplicas: 3, updatedReplicas: 3 } }
x-none: &none { <<: *server, status: { replicas: 0 } }
x-primaryDown: &primaryDown
  <<: *server
  status: { replicas: 3, readyReplicas: 2, updatedReplicas: 3 }
  pods:
    - { metadata: { name: shop-0 } }
    - { metadata: { name: shop-1 }, status: *ready }
    - { metadata: { name: shop-2 }, status: *ready }
x-on16: &on16 { kind: StatefulSet, spec: { replicas: 1, template: { spec: { containers: [{ image: "postgres:16" }] } } } }
x-on17: &on17 { kind: StatefulSet, spec: { replicas: 1, template: { spec: { containers: [{ image: "postgres:17" }] } } } }
# A case that begins with this has been set up, at noon.
x-running: &running
  now: 2030-01-07T12:00:00Z
  observed: [*one]
  results: { prepare: { message: { primary: shop-0 } } }

cases:
  - name: starts with one server, and adds replicas and the schema once that is set up
    cr: ./cr.yaml
    expect:
      children: [*on17]
      absent: [{ kind: Job }, { kind: Secret, name: shop-app }]
      status: { phase: Starting, endpoint: "shop.default.svc:5432" }
    steps:
      - observed: [*one]
        results: { prepare: { message: { primary: shop-0 } } }
        expect:
          ran: [prepare, record]
          children:
            - { kind: StatefulSet, spec: { replicas: 3 } }
            - { kind: Job, metadata: { name: shop-schema-abd702f5 } }
            - { kind: Secret, metadata: { name: shop-app } }
          status: { phase: Migrating, primary: shop-0 }

  - name: starts a server on each retained volume until it knows the primary
    cr: *plain
    observed:
      - { <<: *claim, metadata: { name: data-shop-2, labels: { orkestra.orkspace.io/workload: shop } } }
      - { apiVersion: v1, kind: Secret, metadata: { name: shop-credentials } }
    expect:
      children:
        - { kind: StatefulSet, spec: { replicas: 3 } }
        - { kind: Service, metadata: { name: shop }, spec: { selector: { statefulset.kubernetes.io/pod-name: unknown } } }

  - name: fails over after a minute, and fences before it promotes
    <<: *running
    cr: { <<: *plain, spec: { replicas: 3 } }
    steps:
      - { observed: [*primaryDown], expect: { metrics: { postgres_ready_replicas: 2 } } }
      - { now: +59s, expect: { ran: [] } }
      - now: +1s
        expect: { ran: [fence], events: [{ reason: PrimaryDown }], status: { phase: FailingOver } }
      - results: { fence: { message: { chosen: shop-2, followers: 1 } } }
        expect:
          ran: [unroute, choose, promote]
          children: [{ kind: Service, spec: { selector: { statefulset.kubernetes.io/pod-name: none } } }]
      - results: { promote: succeeded }
        expect:
          children: [{ kind: Service, spec: { selector: { statefulset.kubernetes.io/pod-name: shop-2 } } }]
          status: { phase: Running, primary: shop-2, successor: null }
      # The primary is never scaled away.
      - { patch: { spec: { replicas: 1 } }, expect: { children: [{ kind: StatefulSet, spec: { replicas: 3 } }] } }

  - name: promotes nothing if the fence fails, and keeps every replica meanwhile
    <<: *running
    cr: { <<: *plain, spec: { replicas: 3 } }
    steps:
      - observed: [*primaryDown]
        patch: { spec: { replicas: 2 } }
        results: { fence: failed, unfence: succeeded }
      - now: +5m
        expect:
          ran: [fence, fence, fence, fence, fence, fence, unfence, forget]
          children: [{ kind: StatefulSet, spec: { replicas: 3 } }]
          status: { primary: shop-0, conditions: [{ type: OperationFailed, status: "True" }] }

  - name: promotes nothing if the fence names no successor
    <<: *running
    cr: { <<: *plain, spec: { replicas: 3 } }
    steps:
      - operate: failover
        results: { fence: succeeded, unfence: succeeded }
        expect: { ran: [fence, unroute, unfence, forget], status: { primary: shop-0 } }

  - name: remembers a successor that may have been promoted
    <<: *running
    cr: { <<: *plain, spec: { replicas: 3 } }
    steps:
      - observed: [*three]
        operate: failover
        results: { fence: { message: { chosen: shop-1, followers: 1 } }, promote: failed, unfence: failed }
      - now: +5m
        expect: { status: { primary: shop-0, successor: shop-1, conditions: [{ type: Ready, status: "False" }] } }
      - operate: failover
        results: { promote: succeeded }
        expect: { status: { primary: shop-1, successor: null, phase: Running } }

  - name: backs up on schedule, and tells the last backup's age
    <<: *running
    cr: { <<: *plain, spec: { backup: { schedule: "0 3 * * *" } } }
    expect: { metrics: { postgres_last_backup_age_seconds: null } }
    steps:
      - results: { backup: { message: first.dump } }
      - now: 2030-01-08T03:10:00Z
        expect:
          ran: [backup, record]
          status: { lastBackup: first.dump }
          metrics: { postgres_last_backup_age_seconds: 600 }
        results: { backup: failed }
      - { now: +1d, expect: { metrics: { postgres_last_backup_age_seconds: 87000 } } }

  - name: lets no client in until a restore has succeeded
    <<: *running
    cr: { <<: *plain, spec: { restore: { from: old } } }
    expect:
      ran: [prepare, record]
      children: [{ kind: Service, spec: { selector: { statefulset.kubernetes.io/pod-name: none } } }]
      status: { phase: Restoring }
    steps:
      - observed: [*one, { <<: *claim, metadata: { name: old-backups } }]
        results: { load: { message: first.dump } }
        expect:
          ran: [load, record]
          created: [{ kind: Job }, { kind: Secret, name: shop-app }]
          children: [{ kind: Service, spec: { selector: { statefulset.kubernetes.io/pod-name: shop-0 } } }]
          status: { phase: Running, restoredFrom: first.dump }

  - name: upgrades in the window, after a backup
    <<: *running
    cr: { <<: *plain, spec: { version: "16" } }
    steps:
      - { patch: { spec: { version: "17" } }, expect: { ran: [], children: [*on16] } }
      - { now: 2030-01-08T00:59:59Z, expect: { ran: [] } }
      - { now: +1s, expect: { ran: [backup], children: [*on16, { kind: PersistentVolumeClaim }] } }
      - results: { backup: { message: first.dump }, check: { message: major } }
        expect: { ran: [record, check, stop, stopped], children: [{ kind: StatefulSet, spec: { replicas: 0 } }] }
      - observed: [*none]
        results: { dump: succeeded, load: succeeded }
        expect: { ran: [dump, load], children: [*on17], status: { version: "17" } }

  - name: doesn't upgrade without a backup
    <<: *running
    cr: { <<: *plain, spec: { version: "16", maintenance: { after: "11:00", before: "13:00" } } }
    steps:
      - patch: { spec: { version: "17" } }
        results: { backup: failed }
        expect:
          ran: [backup]
          children: [*on16]
          status: { version: "16", conditions: [{ type: Stalled, reason: OperationFailed }] }

  - name: takes a minor version without stopping
    <<: *running
    cr: { <<: *plain, spec: { version: "17.1", maintenance: { after: "11:00", before: "13:00" } } }
    steps:
      - patch: { spec: { version: "17" } }
        results: { backup: { message: first.dump }, check: { message: minor } }
        expect: { ran: [backup, record, check], children: [*on17] }

  - name: publishes a rotated password only once the server has it
    <<: *running
    cr: *plain
    steps:
      - { now: +89d, expect: { ran: [] } }
      - now: +1d
        expect:
          ran: [login]
          updated: [{ name: shop-next }]
      - results: { login: succeeded }
        expect:
          children: [{ kind: Secret, metadata: { name: shop-app }, data: { username: b3JrZXN0cmFfYXBwXzE= } }]

  - name: refuses a name that its pods could not have
    cr: { <<: *plain, metadata: { name: shop.eu } }
    expect: { denied: "lower-case letters, digits or dashes" }

  - name: turning backups off keeps those that were taken
    <<: *running
    cr: { <<: *plain, spec: { backup: { schedule: "0 3 * * *" } } }
    steps:
      - patch: { spec: { backup: null } }
        expect: { pruned: [], kept: [{ kind: PersistentVolumeClaim, name: shop-backups }] }

  - name: deleting it keeps the passwords, the certificate and the backups
    <<: *running
    cr: ./cr.yaml
    expect:
      onDelete:
        kept: [{ name: shop-credentials }, { name: shop-next }, { name: shop-tls }, { name: shop-tls-ca }, { name: shop-backups }]
