cases:
  - name: warns of each broken rule, and changes nothing
    cr: ./cr.yaml
    expect:
      children: []
      warnings: [name the team, at least 2 replicas, a tag other than "latest", a memory limit]

  - name: has nothing to say about a careful Deployment
    cr:
      apiVersion: apps/v1
      kind: Deployment
      metadata: { name: careful, labels: { team: shop, tier: production } }
      spec:
        replicas: 2
        template:
          spec:
            containers: [{ name: web, image: "nginx:1.27", resources: { limits: { memory: 128Mi } } }]
    expect:
      warnings: []
