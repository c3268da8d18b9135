katalog: ./production.yaml
cases:
  - name: services have a memory limit and a disruption budget
    cr: ../microservice/cr.yaml
    expect:
      children:
        - kind: Deployment
          spec: { template: { spec: { containers: [{ resources: { requests: { cpu: 100m }, limits: { memory: 512Mi } } }] } } }
        - { kind: PodDisruptionBudget, spec: { maxUnavailable: 1 } }

  - name: databases run here
    cr: ../postgres/cr.yaml
    expect:
      children: [{ kind: StatefulSet, metadata: { name: shop } }]

  - name: services stay out of system namespaces
    cr:
      apiVersion: apps.orkestra.io/v1
      kind: Microservice
      metadata: { name: orders, namespace: kube-system }
      spec: { image: "orders:1" }
    expect:
      denied: kube-system
