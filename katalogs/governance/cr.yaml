# Breaks every rule. See them with: kubectl events --for deployment/careless
apiVersion: apps/v1
kind: Deployment
metadata:
  name: careless
  labels: { tier: production }
spec:
  replicas: 1
  selector:
    matchLabels: { app: careless }
  template:
    metadata:
      labels: { app: careless }
    spec:
      containers:
        - { name: web, image: "nginx:latest" }
