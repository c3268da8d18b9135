# What every environment runs: two published Katalogs, with the platform team's own rule added.
apiVersion: orkestra.orkspace.io/v1
kind: Komposer
metadata:
  name: shop
imports:
  files:
    - ../microservice/katalog.yaml
    - ../postgres/katalog.yaml
spec:
  crds:
    - name: microservice
      restrictedNamespaces: ["kube-*"]
