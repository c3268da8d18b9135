# The operators of the chaos run. model.ts says, on its own, what they should make.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: chaos
spec:
  crds:
    - name: site
      apiTypes: { group: chaos.orkestra.io, version: v1, kind: Site, plural: sites }
      schema:
        spec: { revision: string!, pages: "[]string" }
      operatorBox:
        onReconcile:
          deployments:
            - { name: "{{ .metadata.name }}", image: "site:{{ .spec.revision }}", replicas: 0 }
          configMaps:
            - forEach: { field: spec.pages, as: page }
              name: "{{ .metadata.name }}-{{ .page }}"
              data: { page: "{{ .page }}", revision: "{{ .spec.revision }}" }

    - name: vault
      apiTypes: { group: chaos.orkestra.io, version: v1, kind: Vault, plural: vaults }
      schema:
        spec: { revision: string! }
      operatorBox:
        onCreate:
          secrets:
            - { name: "{{ .metadata.name }}", once: true, data: { password: "{{ randomAlphanumeric 24 }}" } }
        onReconcile:
          configMaps:
            # No owner reference crosses namespaces, so only the finalizer can remove this.
            - { name: "{{ .metadata.name }}", namespace: chaos-elsewhere, data: { revision: "{{ .spec.revision }}" } }

    - name: task
      apiTypes: { group: chaos.orkestra.io, version: v1, kind: Task, plural: tasks }
      schema:
        spec: { revision: string! }
      operatorBox:
        onCreate:
          jobs:
            # Kubernetes removes it once it is done, so that only the runtime's record prevents a second run.
            - { name: "{{ .metadata.name }}", image: task:1, patch: { spec: { ttlSecondsAfterFinished: 2 } } }
        onReconcile:
          configMaps:
            - { name: "{{ .metadata.name }}", data: { revision: "{{ .spec.revision }}" } }
