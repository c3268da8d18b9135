# Production has more workers and memory limits, and starts the database operator first.
apiVersion: orkestra.orkspace.io/v1
kind: Komposer
metadata:
  name: shop-production
imports:
  files: [./base.yaml]
spec:
  crds:
    - name: microservice
      workers: 8
      dependsOn: [postgres]
      operatorBox:
        onReconcile:
          deployments:
            - id: app
              resources:
                limits: { memory: 512Mi }
