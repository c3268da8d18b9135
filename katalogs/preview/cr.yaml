apiVersion: apps.orkestra.io/v1
kind: Preview
metadata:
  name: pr-42
spec:
  image: nginx:1.27
  port: 80
