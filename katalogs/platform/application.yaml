# Apply this once the Environment has made its namespace.
apiVersion: platform.orkestra.io/v1
kind: Application
metadata:
  name: checkout
  namespace: payments-staging
spec:
  image: checkout:2.0.1
