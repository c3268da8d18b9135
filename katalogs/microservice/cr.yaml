apiVersion: apps.orkestra.io/v1
kind: Microservice
metadata:
  name: orders
spec:
  image: registry.example.com/orders:1.4.2
  host: orders.example.com
  config:
    LOG_LEVEL: info
  autoscale:
    max: 6
