# Website v1 adds `seo` and drops `theme`. Both versions are served, and neither field is lost when the other version is used.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: versioned-website
spec:
  crds:
    - name: website-v1alpha1
      apiTypes: { group: demo.orkestra.io, version: v1alpha1, kind: Website, plural: websites }
      schema:
        spec:
          image: string!
          replicas: integer = 1
          theme: string

    - name: website-v1
      apiTypes: { group: demo.orkestra.io, version: v1, kind: Website, plural: websites }
      crFiles: [./cr.yaml]
      schema:
        spec:
          image: string!
          replicas: integer = 1
          seo:
            enabled: boolean
      conversion:
        storageVersion: v1
        paths:
          - from: v1alpha1
            to: v1
            copy: true
            spec: { seo: { enabled: false } }
          - from: v1
            to: v1alpha1
            copy: true
            spec: { theme: default }
      validation:
        rules:
          - { field: spec.replicas, max: 20 }
      operatorBox:
        onReconcile:
          deployments:
            - image: "{{ .spec.image }}"
              replicas: "{{ .spec.replicas }}"
              port: 80
              env: { SEO: "{{ .spec.seo.enabled }}" }
          services:
            - port: 80
