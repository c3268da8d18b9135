katalog: ./staging.yaml
cases:
  - name: services are small and talkative, with no disruption budget
    cr: ../microservice/cr.yaml
    expect:
      children:
        - kind: Deployment
          spec:
            template:
              spec:
                containers:
                  - env: [{ name: LOG_LEVEL, value: debug }]
                    resources: { requests: { cpu: 10m, memory: 128Mi }, limits: null }
      absent: [{ kind: PodDisruptionBudget }]
