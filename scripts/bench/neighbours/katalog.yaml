apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata: { name: neighbours }
spec:
  crds:
    - name: bystander
      apiTypes: { group: bench.orkestra.io, version: v1, kind: Bystander }
      operatorBox:
        onReconcile:
          configMaps:
            - { name: "{{ .metadata.name }}-bystander", data: { edit: "{{ .spec.edit }}" } }
    - name: templated
      apiTypes: { group: bench.orkestra.io, version: v1, kind: Template }
      operatorBox:
        onReconcile:
          configMaps:
            - name: "{{ .metadata.name }}-template"
              data:
                edit: "{{ .spec.edit }}"
                parsed: "{{ .spec.conf | fromYaml | len }}"
                pairs: "{{ range .spec.list }}{{ range $.spec.list }}{{ end }}{{ end }}done"
    - name: hooked
      apiTypes: { group: bench.orkestra.io, version: v1, kind: Hook }
      operatorBox:
        hooks: { module: ./hooks.ts }
        onReconcile:
          configMaps:
            - { name: "{{ .metadata.name }}-hook", data: { edit: "{{ .spec.edit }}" } }
