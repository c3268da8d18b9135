# A preview environment. It runs in office hours, sleeps the rest of the time, and deletes itself after `days`.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: preview
  description: Environments that sleep outside office hours and expire
spec:
  crds:
    - name: preview
      apiTypes: { group: apps.orkestra.io, version: v1, kind: Preview, plural: previews }
      crFiles: [./cr.yaml]
      timeZone: Europe/Berlin
      schema:
        spec:
          image: string!
          port: integer = 8080
          # The schema holds the limit, since a CR that a rule denies would never expire.
          days: { type: integer, minimum: 1, maximum: 30, default: 7 }
          stayAwake: boolean = false
        status:
          phase: string
          url: string
          wakesAt: string
      operatorBox:
        vars:
          name: "{{ .metadata.name | dnsName }}"
          awake: '{{ or .spec.stayAwake (and weekday (timeInWindow "08:00" "19:00")) }}'
        onReconcile:
          deployments:
            - id: app
              name: "{{ .vars.name }}"
              image: "{{ .spec.image }}"
              port: "{{ .spec.port }}"
              replicas: "{{ ternary 1 0 .vars.awake }}"
          services:
            - name: "{{ .vars.name }}"
              port: 80
              targetPort: main
        deleteWhen:
          - '{{ olderThan (printf "%dd" .spec.days) .metadata.creationTimestamp }}'
        status:
          fields:
            - { path: phase, value: '{{ ternary "Awake" "Asleep" .vars.awake }}' }
            - { path: url, value: "http://{{ .vars.name }}.{{ .metadata.namespace }}.svc" }
            - { path: wakesAt, value: '{{ ternary nil (nextCron "0 8 * * 1-5") .vars.awake }}' }
        events:
          - reason: Expiring
            type: Warning
            message: "{{ .metadata.name }} will be deleted within a day. Raise spec.days to keep it longer"
            when: ['{{ olderThan (printf "%dd" (sub .spec.days 1)) .metadata.creationTimestamp }}']
        metrics:
          - name: preview_awake
            help: Whether the environment is meant to be running
            value: "{{ .vars.awake }}"
          - name: preview_age_seconds
            help: How long ago the environment was made
            value: "{{ secondsSince .metadata.creationTimestamp }}"
