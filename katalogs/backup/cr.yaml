apiVersion: data.orkestra.io/v1alpha1
kind: Backup
metadata:
  name: orders
spec:
  source: orders-data
  target: archives
