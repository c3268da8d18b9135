x-service: &service { apiVersion: apps.orkestra.io/v1, kind: Microservice, metadata: { name: orders, namespace: shop } }

cases:
  - name: a host adds an Ingress, and autoscale an autoscaler
    cr: ./cr.yaml
    expect:
      children:
        - { kind: ConfigMap, data: { LOG_LEVEL: info } }
        - { kind: Ingress, spec: { rules: [{ host: orders.example.com }] } }
        - { kind: HorizontalPodAutoscaler, spec: { minReplicas: 2, maxReplicas: 6 } }
      status: { url: "http://orders.example.com" }
      snapshot: true

  - name: an image alone stays inside the cluster
    cr: { <<: *service, spec: { image: "orders:1" } }
    expect:
      children: [{ kind: Deployment, spec: { replicas: 2 } }]
      absent: [{ kind: Ingress }, { kind: HorizontalPodAutoscaler }]
      status: { url: "http://orders.shop.svc", readyReplicas: 0 }

  - name: a certificate makes the URL https
    cr: { <<: *service, spec: { image: "orders:1", host: shop.example.com, tlsSecret: shop-tls } }
    expect:
      children: [{ kind: Ingress, spec: { tls: [{ secretName: shop-tls }] } }]
      status: { url: "https://shop.example.com" }

  - name: the autoscaler's limit may not be below the replicas
    cr: { <<: *service, spec: { image: "orders:1", replicas: 4, autoscale: { max: 3 } } }
    expect:
      denied: must be at least spec.replicas
