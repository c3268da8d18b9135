# A few of the CRs are denied, so that the pages have failing ones to sort first.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: { name: dashboard-bench }
spec:
  crds:
    - name: note
      apiTypes: { group: bench.orkestra.io, version: v1, kind: Note }
      workers: 8
      schema:
        spec: { number: integer! }
      validation:
        rules: [{ field: spec.number, max: 4950 }]
      operatorBox:
        onReconcile:
          configMaps: [{ data: { number: "{{ .spec.number }}" } }]
