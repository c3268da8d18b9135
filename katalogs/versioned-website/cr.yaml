apiVersion: demo.orkestra.io/v1alpha1
kind: Website
metadata:
  name: old
spec:
  image: nginx:1.27
  theme: dark
---
apiVersion: demo.orkestra.io/v1
kind: Website
metadata:
  name: new
spec:
  image: nginx:1.27
  seo: { enabled: true }
