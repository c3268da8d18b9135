cases:
  - name: makes a Deployment and a Service
    cr: ./cr.yaml
    expect:
      children:
        - kind: Deployment
          metadata: { name: hello-deployment }
          spec: { replicas: 2, template: { spec: { containers: [{ image: "nginx:1.27" }] } } }
        - kind: Service
          spec: { ports: [{ port: 80, targetPort: 80 }] }
      status:
        conditions: [{ type: Ready, status: "False" }]
      snapshot: true

  - name: is ready once its pods are
    cr: ./cr.yaml
    observed:
      - apiVersion: apps/v1
        kind: Deployment
        metadata: { name: hello-deployment }
        status: { replicas: 2, updatedReplicas: 2, availableReplicas: 2 }
      - { apiVersion: v1, kind: Service, metadata: { name: hello-svc } }
    expect:
      status:
        conditions: [{ type: Ready, status: "True" }]

  - name: needs an image
    cr: { apiVersion: demo.orkestra.io/v1alpha1, kind: Website, metadata: { name: blank }, spec: { replicas: 1 } }
    expect:
      denied: spec.image is required
