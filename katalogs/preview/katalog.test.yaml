# Times are in UTC. Berlin is one hour ahead in winter, and two in summer.
x-awake: &awake
  children: [{ kind: Deployment, spec: { replicas: 1 } }]
  status: { phase: Awake, wakesAt: null }
  metrics: { preview_awake: 1 }
x-asleep: &asleep
  children: [{ kind: Deployment, spec: { replicas: 0 } }, { kind: Service }]
  status: { phase: Asleep }
  metrics: { preview_awake: 0 }

cases:
  - name: runs from eight to seven
    cr: ./cr.yaml
    now: 2030-01-07T06:59:59Z # a Monday
    expect: { <<: *asleep, status: { wakesAt: "2030-01-07T07:00:00Z" } }
    steps:
      - { now: +1s, expect: *awake }
      - { now: 2030-01-07T17:59:59Z, expect: { <<: *awake, updated: [] } }
      - { now: +1s, expect: { <<: *asleep, status: { wakesAt: "2030-01-08T07:00:00Z" } } }

  - name: sleeps through the weekend on which the clocks go forward, and wakes an hour earlier
    cr: ./cr.yaml
    now: 2030-03-29T17:59:59Z # a Friday
    expect: *awake
    steps:
      - { now: +1s, expect: { <<: *asleep, status: { wakesAt: "2030-04-01T06:00:00Z" } } }
      - { now: 2030-04-01T05:59:59Z, expect: { <<: *asleep, updated: [] } }
      - { now: +1s, expect: *awake }
      - { now: 2030-04-01T17:00:00Z, expect: *asleep }

  - name: wakes an hour later once the clocks have gone back
    cr: ./cr.yaml
    now: 2030-10-25T16:59:59Z # a Friday
    expect: *awake
    steps:
      - { now: +1s, expect: { <<: *asleep, status: { wakesAt: "2030-10-28T07:00:00Z" } } }
      - { now: 2030-10-28T06:59:59Z, expect: { <<: *asleep, updated: [] } }
      - { now: +1s, expect: *awake }

  - name: stays awake on request, and expires all the same
    cr: ./cr.yaml
    now: 2030-01-05T23:00:00Z # a Saturday
    expect: *asleep
    steps:
      - { patch: { spec: { stayAwake: true } }, expect: *awake }
      - { now: +7d, expect: { deleted: true } }

  - name: warns a day before it expires, and again if it is kept longer
    cr: ./cr.yaml
    now: 2030-01-07T09:00:00Z
    steps:
      - { now: 2030-01-13T08:59:59Z, expect: { events: [] } }
      - now: +1s
        expect: { events: [{ reason: Expiring, type: Warning }], metrics: { preview_age_seconds: 518400 } }
      - { patch: { spec: { days: 10 } }, expect: { events: [] } }
      - { now: 2030-01-17T08:59:59Z, expect: { events: [{ reason: Expiring }], deleted: false } }
      - { now: +1s, expect: { deleted: true } }

  - name: can't be kept for more than 30 days
    cr: ./cr.yaml
    steps:
      - { patch: { spec: { days: 31 } }, expect: { denied: spec.days } }
