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
        expr: min by (crd) (orkestra_operator_healthy) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "The operator for {{ $labels.crd }} is not healthy. `ork status` says why"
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
