# Staging uses a shared database, and runs its services small and talkative.
apiVersion: orkestra.orkspace.io/v1
kind: Komposer
metadata:
  name: shop-staging
imports:
  files: [./base.yaml]
spec:
  crds:
    - name: postgres
      enabled: false
    - name: microservice
      workers: 1
      operatorBox:
        onReconcile:
          pdb: null
          deployments:
            - id: app
              env: { LOG_LEVEL: debug }
              resources:
                requests: { cpu: 10m }
