# What the examples lack, for the upgrade test. It must run on every release that is recorded.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: edges
spec:
  crds:
    - name: site
      apiTypes: { group: edges.orkestra.io, version: v1, kind: Site, plural: sites }
      allowedNamespaces: [recorded-home, recorded-fixed, recorded-chosen]
      schema:
        spec:
          image: string
          token: boolean = false
          adopts: string
          elsewhere: string
          job: string = "succeed"
          cleanup: string = "succeed"
      operatorBox:
        onCreate:
          secrets:
            - { name: "{{ .metadata.name }}-password", once: true, data: { password: "{{ randomAlphanumeric 16 }}" } }
            - name: "{{ .metadata.name }}-token"
              once: true
              when: ["{{ .spec.token }}"]
              data: { password: "{{ randomAlphanumeric 16 }}" }
          deployments:
            - { name: "{{ .metadata.name }}-first", image: "{{ .spec.image }}", when: [{ field: spec.image, exists: true }] }
          jobs:
            - name: "{{ .metadata.name }}-swept"
              image: job:1
              backoffLimit: 0
              patch: { spec: { ttlSecondsAfterFinished: 1 } }
              podAnnotations: { sandbox.orkestra.orkspace.io/outcome: "{{ .spec.job }}" }
            - name: "{{ .metadata.name }}-failed"
              when: [{ field: spec.job, equals: fail }]
              image: job:1
              backoffLimit: 0
              podAnnotations: { sandbox.orkestra.orkspace.io/outcome: fail }
        onReconcile:
          resources:
            - adopt: true
              when: [{ field: spec.adopts, exists: true }]
              manifest:
                apiVersion: apps/v1
                kind: Deployment
                metadata: { name: "{{ .spec.adopts }}" }
                spec:
                  selector: { matchLabels: { app: "{{ .spec.adopts }}" } }
                  template:
                    metadata: { labels: { app: "{{ .spec.adopts }}" } }
                    spec: { containers: [{ name: main, image: "legacy:1" }] }
          clusterRoles:
            - id: role
              name: "{{ .metadata.namespace }}-{{ .metadata.name }}"
              when: [{ field: spec.elsewhere, exists: true }]
              rules: [{ apiGroups: [""], resources: [configmaps], verbs: [get] }]
          configMaps:
            - id: fixed
              name: "{{ .metadata.name }}-fixed"
              namespace: recorded-fixed
              when: [{ field: spec.elsewhere, exists: true }]
              data: { a: b }
            - id: chosen
              name: "{{ .metadata.name }}-chosen"
              namespace: "{{ .spec.elsewhere }}"
              when: [{ field: spec.elsewhere, exists: true }]
              data: { a: b }
            # It is deleted first, so a finalizer on it keeps the three above in place.
            - { name: "{{ .metadata.name }}-last", after: [role, fixed, chosen], data: { a: b } }
        onDelete:
          jobs:
            - name: "{{ .metadata.name }}-cleanup"
              image: job:1
              backoffLimit: 0
              podAnnotations: { sandbox.orkestra.orkspace.io/outcome: "{{ .spec.cleanup }}" }

    - name: note
      crdFile: ./note.yaml
      operatorBox:
        onCreate:
          secrets:
            - { name: "{{ .metadata.name }}-password", once: true, data: { password: "{{ randomAlphanumeric 16 }}" } }
          jobs:
            - { name: "{{ .metadata.name }}-swept", image: job:1, patch: { spec: { ttlSecondsAfterFinished: 1 } } }
        onReconcile:
          configMaps:
            - { name: "{{ .metadata.name }}-last", data: { a: b } }
        onDelete:
          jobs:
            - { name: "{{ .metadata.name }}-cleanup", image: job:1 }

    - name: request
      apiTypes: { kind: ConfigMap }
      labelSelector: edges.orkestra.io/request
      operatorBox:
        onCreate:
          secrets:
            - { name: "{{ .metadata.name }}-password", once: true, data: { password: "{{ randomAlphanumeric 16 }}" } }
          jobs:
            - { name: "{{ .metadata.name }}-swept", image: job:1, patch: { spec: { ttlSecondsAfterFinished: 1 } } }
        onReconcile:
          deployments:
            - { name: "{{ .metadata.name }}", image: "{{ .data.image }}" }

    - name: hooked
      apiTypes: { group: edges.orkestra.io, version: v1, kind: Hooked, plural: hookeds }
      schema:
        spec:
          image: string
        status:
          greeting: string
      operatorBox:
        hooks: { module: ./hooks.ts }
