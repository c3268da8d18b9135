# Prometheus alerting rules. They assume that the runtime's replicas are scraped as the job "orkestra".
groups:
  - name: orkestra
    rules:
      - alert: OrkestraDown
        expr: absent(up{job="orkestra"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No Orkestra replica is answering, so nothing is reconciled or converted
      - alert: OrkestraNoLeader
        expr: max by (crd) (orkestra_leader) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "No replica holds the Lease for {{ $labels.crd }}"
      - alert: OrkestraOperatorUnhealthy
        # A rollout that needs someone has its own alert.
        expr: min by (crd) (orkestra_operator_healthy unless orkestra_rollout_degrading == 1) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The operator for {{ $labels.crd }} is not healthy. `ork status` says why"
      - alert: OrkestraRolloutFailed
        # `cr` and `child` are there if Prometheus scrapes with a token that may list the kind. topk leaves one alert
        # where only some replicas could check that token.
        expr: topk by (crd) (1, max by (crd, resource, revision, outcome, cause, reason, kind, cr, child) (orkestra_rollout_failure))
        labels: { severity: warning }
        annotations:
          summary: >-
            Revision {{ $labels.revision }} of {{ $labels.crd }} is {{ $labels.outcome }}, because {{ or $labels.cr "a CR" }}
            {{ if eq $labels.cause "stalled" }}stalled{{ else }}was not Ready in time{{ end }}
            {{- if $labels.child }} at {{ $labels.child }}{{ else if $labels.kind }} at its {{ $labels.kind }}{{ end }}
            ({{ $labels.reason }}). `ork rollout status {{ $labels.resource }}` names the CR and the child, and says why
      - alert: OrkestraRolloutAwaitingApproval
        expr: max by (crd) (orkestra_rollout_unapproved_resources) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: >-
            The rollout of {{ $labels.crd }} would take children from {{ $value }} CRs, and waits for approval.
            `ork rollout status {{ reReplaceAll ".*Kind=" "" $labels.crd }}` lists them
      - alert: OrkestraRolloutPaused
        expr: max by (crd) (orkestra_rollout_phase{phase="paused"}) == 1
        for: 24h
        labels: { severity: info }
        annotations:
          summary: "The rollout of {{ $labels.crd }} has been paused for a day, so some CRs are not on the Katalog's revision"
      - alert: OrkestraRevisionsNotStored
        expr: max by (crd) (orkestra_rollout_storage_failing) == 1
        for: 15m
        labels: { severity: info }
        annotations:
          summary: "Revisions of {{ $labels.crd }} can't be stored or loaded, so a rollout may not outlast a restart. `ork status` says why"
      - alert: OrkestraReconcilesFailing
        expr: sum by (crd) (rate(controller_reconcile_total{result="error"}[10m])) / sum by (crd) (rate(controller_reconcile_total[10m])) > 0.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the reconciles of {{ $labels.crd }} fail"
      - alert: OrkestraResourcesStalled
        expr: max by (crd) (orkestra_resources{state="stalled"}) > 0
        for: 30m
        labels: { severity: info }
        annotations:
          summary: "{{ $value }} of {{ $labels.crd }} can't progress until someone changes something"
      - alert: OrkestraQueueBacklog
        expr: max by (crd) (min_over_time(controller_queue_depth[15m])) > 100
        labels: { severity: warning }
        annotations:
          summary: "The queue of {{ $labels.crd }} has not been below 100 for 15 minutes"
      - alert: OrkestraDriftFight
        expr: sum by (crd, kind) (increase(orkestra_drift_repairs_total[1h])) > 20
        labels: { severity: warning }
        annotations:
          summary: "Something keeps changing the {{ $labels.kind }} children of {{ $labels.crd }}"
      - alert: OrkestraReloadRefused
        expr: max by (cause) (orkestra_reload_refused) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The latest Katalog was refused ({{ $labels.cause }}), and an older one is running"
      - alert: OrkestraConversionFailing
        expr: sum by (kind) (increase(orkestra_conversion_requests_total{result="error"}[10m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "Conversions of {{ $labels.kind }} fail, so reads and writes of it fail too"
