x-cr: &cr { apiVersion: test.orkestra.io/v1, kind: Db, metadata: { name: db }, spec: {} }
x-dumped: &dumped { message: { file: one.sql } }
x-old: &old { kind: Deployment, spec: { replicas: 1, template: { spec: { containers: [{ image: "db:16" }] } } } }
x-new: &new { kind: Deployment, spec: { replicas: 1, template: { spec: { containers: [{ image: "db:17" }] } } } }
x-upgrade: &upgrade { spec: { version: "17" } }
x-up: &up [{ apiVersion: apps/v1, kind: Deployment, metadata: { name: server }, status: { readyReplicas: 1 } }]
x-down: &down [{ apiVersion: apps/v1, kind: Deployment, metadata: { name: server }, status: {} }]

cases:
  - name: a change doesn't fire at creation
    cr: *cr
    expect:
      ran: []
      children: [*old, { kind: ConfigMap, data: { serving: "16" } }]
      status: { operations: null, conditions: [{ type: OperationFailed, status: "False" }] }

  - name: an upgrade goes from step to step, and only then releases what it holds
    cr: *cr
    observed: *up
    steps:
      - patch: *upgrade
        expect:
          ran: [dump]
          pruned: []
          children:
            - *old
            - { kind: ConfigMap, data: { asked: "17", serving: "16" } }
            - { kind: Job, spec: { backoffLimit: 0, template: { spec: { containers: [{ image: "db:16" }] } } } }
          absent: [{ kind: ConfigMap, name: v17 }]
          status:
            operations: { current: { name: upgrade, run: 1, trigger: change, step: dump } }
            conditions: [{ type: Ready, status: "False", reason: OperationRunning }]
      - results: { dump: *dumped }
        expect:
          ran: [stop, stopped]
          children: [{ kind: Deployment, spec: { replicas: 0, template: { spec: { containers: [{ image: "db:16" }] } } } }]
      - observed: *down
        expect:
          ran: [load]
          children: [{ kind: Job, spec: { template: { spec: { containers: [{ image: "db:17", args: [one.sql] }] } } } }]
      - results: { load: succeeded }
        expect:
          children: [*new, { kind: ConfigMap, data: { serving: "17" } }]
          created: [{ name: v17 }]
          status: { operations: { current: null, recent: [{ name: upgrade, result: Succeeded }] } }

  - name: a failure puts back what was set, names the step, and is retried on request
    cr: *cr
    steps:
      - patch: *upgrade
        results: { dump: *dumped, load: { failed: true, message: disk full } }
        expect: { ran: [dump, stop, stopped, load] }
      - now: +1m
        expect:
          ran: [load, load, blame]
          children: [*old]
          status:
            failedStep: load
            operations: { recent: [{ result: Failed, step: load }] }
            conditions:
              - { type: Stalled, reason: OperationFailed }
              - type: OperationFailed
                status: "True"
                message: 'The operation "upgrade" failed at step "load": Job default/db-upgrade-1-load-4 failed with exit code 1: disk full'
      - now: +30d
        expect: { ran: [] }
      - operate: upgrade --retry
        results: { load: succeeded }
        expect:
          ran: [dump, stop, stopped, load]
          children: [*new]
          status: { conditions: [{ type: OperationFailed, status: "False" }] }

  - name: the old value ends a failure, and yet another value starts a new run
    cr: *cr
    results: { dump: failed }
    steps:
      - { patch: *upgrade, expect: { ran: [dump, blame] } }
      - { patch: { spec: { version: "18" } }, expect: { ran: [dump, blame] } }
      - patch: { spec: { version: "16" } }
        expect: { ran: [], status: { conditions: [{ type: OperationFailed, status: "False" }, { type: Ready, reason: ChildNotReady }] } }

  - name: a wait that times out fails
    cr: *cr
    observed: *up
    steps:
      - { patch: *upgrade, results: { dump: *dumped } }
      - { now: +299s, expect: { ran: [] } }
      - { now: +1s, expect: { ran: [blame], children: [*old], status: { failedStep: stopped } } }

  - name: a second change waits until the children have the first
    cr: *cr
    steps:
      - { patch: *upgrade }
      - patch: { spec: { version: "18" } }
        expect: { ran: [], children: [{ kind: ConfigMap, data: { asked: "17" } }] }
      - results: { dump: *dumped }
      - results: { dump: running, load: succeeded }
        expect:
          ran: [dump]
          children: [*new, { kind: Job, spec: { template: { spec: { containers: [{ image: "db:17" }] } } } }]
          status: { operations: { current: { run: 2 } } }

  - name: a change waits for its window, in the entry's zone, and holds up no other operation
    now: 2030-03-30T12:00:00Z
    cr: { <<: *cr, spec: { window: true } }
    steps:
      - patch: *upgrade
        operate: backup
        results: { copy: succeeded }
        expect:
          ran: [copy, noted]
          children: [*old]
          status:
            operations: { waiting: [{ name: upgrade, trigger: change }] }
            conditions: [{ type: Ready, reason: OperationWaiting }]
      - { now: 2030-03-30T23:59:59Z, expect: { ran: [] } }
      - { now: 2030-03-31T00:00:00Z, expect: { ran: [dump] } }
      - { now: 2030-03-31T09:00:00Z, results: { dump: *dumped }, expect: { ran: [stop, stopped, load] } }

  - name: one change releases a child that another still holds with the first change alone
    now: 2030-01-01T01:00:00Z
    cr: { <<: *cr, spec: { window: true } }
    steps:
      - patch: { spec: { version: "17", flavour: hot } }
        results: { dump: *dumped, load: succeeded }
        expect:
          children:
            - kind: Deployment
              spec: { replicas: 1, template: { spec: { containers: [{ image: "db:17", env: [{ value: plain }] }] } } }

  - name: abandoning stops the Job and keeps the hold, and skipping releases it
    cr: *cr
    steps:
      - { patch: *upgrade }
      - operate: upgrade --abandon
        expect:
          ran: [blame]
          children: [*old]
          status:
            operations: { recent: [{ result: Abandoned, step: dump }] }
            conditions: [{ type: Stalled, reason: OperationFailed }, { type: OperationFailed, status: "False" }]
      - { operate: upgrade --skip, expect: { ran: [], children: [*new] } }

  - name: a schedule fires once when the clocks skip its hour, and once when they repeat it
    now: 2030-03-30T12:00:00Z
    cr: { <<: *cr, spec: { schedule: "30 2 * * *" } }
    results: { copy: succeeded }
    steps:
      - { now: 2030-03-31T12:00:00Z, expect: { ran: [copy, noted], status: { lastBackup: "2030-03-31T01:00:00Z" } } }
      - { now: 2030-04-01T12:00:00Z, expect: { ran: [copy, noted], status: { lastBackup: "2030-04-01T00:30:00Z" } } }
      - { patch: { spec: { schedule: null } } }
      - { now: 2030-10-26T12:00:00Z, patch: { spec: { schedule: "30 2 * * *" } }, expect: { ran: [] } }
      - { now: 2030-10-27T12:00:00Z, expect: { ran: [copy, noted], status: { lastBackup: "2030-10-27T00:30:00Z" } } }

  - name: one run makes up for all that a pause has missed
    cr: { <<: *cr, spec: { schedule: "0 * * * *" } }
    results: { copy: succeeded }
    steps:
      - { patch: { metadata: { annotations: { orkestra.orkspace.io/paused: "true" } } } }
      - { now: +10h30m, expect: { ran: [] } }
      - { patch: { metadata: { annotations: null } }, expect: { ran: [copy, noted] } }

  - name: a Job that passes its timeout is stopped
    cr: *cr
    operate: backup label=first
    expect: { children: [{ kind: Job, spec: { template: { spec: { containers: [{ args: [first] }] } } } }] }
    steps:
      - now: +2h
        expect: { status: { operations: { recent: [{ result: Failed, step: copy }] }, conditions: [{ type: Ready, reason: ChildNotReady }] } }

  - name: a schedule that can't be read stalls the CR, and the rest goes on
    cr: { <<: *cr, spec: { schedule: often } }
    expect: { denied: operations.backup.trigger.schedule, children: [*old] }

  - name: conditions fire once they have held, and again only after a break
    cr: { <<: *cr, spec: { members: [a, skip-me, b] } }
    results: { ask: [{ body: x }, { body: "y" }] }
    steps:
      - { patch: { spec: { sick: true } } }
      - { now: +119s, expect: { ran: [] } }
      - now: +1s
        expect: { ran: [ask, ask, promote], status: { primary: xy }, children: [{ kind: ConfigMap, data: { primary: xy } }] }
      - { now: +1d, expect: { ran: [] } }
      - { patch: { spec: { sick: false } } }
      - { patch: { spec: { sick: true } } }
      - { now: +2m, expect: { ran: [ask, ask, promote] } }

  - name: conditions that turn false while another run is under way start nothing
    cr: *cr
    operate: backup
    steps:
      - { patch: { spec: { sick: true } } }
      - { now: +5m, expect: { ran: [], status: { operations: { waiting: [{ name: failover }] } } } }
      - { patch: { spec: { sick: false } }, results: { copy: succeeded }, expect: { ran: [noted] } }

  - name: a status that is written by hand changes nothing
    cr: { <<: *cr, status: { primary: first } }
    steps:
      - patch: { status: { primary: forged } }
        expect: { status: { primary: first }, children: [{ kind: ConfigMap, data: { primary: first } }] }

  - name: nothing starts for a denied spec
    cr: { <<: *cr, spec: { schedule: "0 * * * *" } }
    steps:
      - patch: { spec: { size: 10, version: "17" } }
        operate: backup
        expect: { denied: is too large, ran: [], warnings: [Its spec is denied] }
      - { now: +2h, expect: { denied: is too large, ran: [] } }

  - name: a CR doesn't expire during a run
    cr: *cr
    operate: backup
    steps:
      - { patch: { spec: { expired: true } }, expect: { deleted: false } }
      - { results: { copy: succeeded }, expect: { deleted: true } }

  - name: says why a request is refused
    cr: *cr
    steps:
      - { operate: bakup, expect: { warnings: ['Did you mean "backup"'] } }
      - { operate: backup lable=x, expect: { warnings: ['reads the parameter "lable"'] } }
      - { operate: backup oops, expect: { warnings: [Expected NAME=VALUE] } }
      - { operate: backup --retry, expect: { warnings: [hasn't failed] } }
      - { operate: backup --abandon, expect: { warnings: [nothing to abandon] } }
      - { operate: upgrade --skip, expect: { warnings: [spec.version hasn't changed] } }
      - { operate: '{"operation": "backup", "parameters": {"label": "a b"}}', expect: { warnings: [], ran: [copy] } }
