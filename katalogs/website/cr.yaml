apiVersion: demo.orkestra.io/v1alpha1
kind: Website
metadata:
  name: hello
spec:
  image: nginx:1.27
  replicas: 2
  port: 80
