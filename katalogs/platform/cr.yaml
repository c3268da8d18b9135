apiVersion: platform.orkestra.io/v1
kind: Project
metadata:
  name: payments
spec:
  ownerGroup: payments-team
  registry: registry.example.com/payments
---
apiVersion: platform.orkestra.io/v1
kind: Environment
metadata:
  name: payments-staging
spec:
  project: payments
  pullSecret: registry-login
---
apiVersion: v1
kind: Secret
metadata:
  name: registry-login
  namespace: platform-system
  labels: { orkestra.orkspace.io/offered: "true" }
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths":{}}'
