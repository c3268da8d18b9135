# Each Website gets a Deployment and a Service, and both are kept equal to these templates.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: website-operator
spec:
  crds:
    - name: website
      workers: 3
      resync: 30s
      crdFile: ./crd.yaml
      crFiles: [./cr.yaml]
      apiTypes: { group: demo.orkestra.io, version: v1alpha1, kind: Website, plural: websites }
      operatorBox:
        onCreate:
          deployments:
            - image: "{{ .spec.image }}"
              replicas: "{{ .spec.replicas }}"
              reconcile: true
          services:
            - port: 80
              targetPort: "{{ .spec.port }}"
              reconcile: true
