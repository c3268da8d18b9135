# Watches every Deployment and records a Warning Event for each rule that it breaks. It changes nothing.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: governance
  description: House rules for Deployments
spec:
  crds:
    - name: deployment
      apiTypes: { kind: Deployment }
      resync: 10m
      crFiles: [./cr.yaml]
      validation:
        rules:
          - field: metadata.labels.team
            exists: true
            action: warn
            message: name the team that is on call for it
          - field: spec.replicas
            min: 2
            when: [{ field: metadata.labels.tier, equals: production }]
            action: warn
            message: a production Deployment needs at least 2 replicas
          - field: >-
              {{ range .spec.template.spec.containers }}
              {{- if or (hasSuffix ":latest" .image) (not (regexMatch ":[^/]+$" .image)) }}{{ .name }}{{ end }}
              {{- end }}
            notExists: true
            action: warn
            message: Every image needs a digest, or a tag other than "latest"
          - field: "{{ range .spec.template.spec.containers }}{{ if not .resources.limits.memory }}{{ .name }}{{ end }}{{ end }}"
            notExists: true
            action: warn
            message: Every container needs a memory limit
