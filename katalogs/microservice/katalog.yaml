# A stateless HTTP service. `host` adds an Ingress, `autoscale` adds an autoscaler, and a change to `config` rolls the pods.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: microservice
  description: Stateless HTTP services
spec:
  crds:
    - name: microservice
      apiTypes: { group: apps.orkestra.io, version: v1, kind: Microservice, plural: microservices }
      crFiles: [./cr.yaml]
      schema:
        shortNames: [msvc]
        spec:
          image: string!
          port: integer = 8080
          replicas: integer = 2
          healthPath: string = "/healthz"
          config: map[string]string
          host: string
          tlsSecret: string
          autoscale:
            max: integer!
            cpuPercent: integer = 75
        status:
          url: string
          readyReplicas: integer
      validation:
        rules:
          - field: spec.autoscale.max
            min: "{{ .spec.replicas }}"
            when: [{ field: spec.autoscale, exists: true }]
            message: must be at least spec.replicas
      operatorBox:
        vars:
          # A CR's name may have dots or be too long for a Service.
          name: "{{ .metadata.name | dnsName }}"
          config: "{{ .spec.config | default dict }}"
        onReconcile:
          configMaps:
            - id: config
              name: "{{ .vars.name }}"
              data: "{{ .vars.config }}"
          deployments:
            - id: app
              name: "{{ .vars.name }}"
              after: [config]
              image: "{{ .spec.image }}"
              port: "{{ .spec.port }}"
              # With an autoscaler, this is only the number to start with.
              replicas: "{{ .spec.replicas }}"
              envFrom: [{ configMapRef: { name: "{{ .vars.name }}" } }]
              podAnnotations:
                apps.orkestra.io/config-checksum: "{{ .vars.config | toJson | sha256sum }}"
              resources:
                requests: { cpu: 100m, memory: 128Mi }
              probes:
                readiness: { httpGet: { path: "{{ .spec.healthPath }}", port: main } }
          services:
            - name: "{{ .vars.name }}"
              port: 80
              targetPort: main
          pdb:
            - name: "{{ .vars.name }}"
              maxUnavailable: 1
          ingresses:
            - name: "{{ .vars.name }}"
              when: [{ field: spec.host, exists: true }]
              host: "{{ .spec.host }}"
              tls: { secretName: "{{ .spec.tlsSecret }}" }
          hpa:
            - name: "{{ .vars.name }}"
              when: [{ field: spec.autoscale, exists: true }]
              minReplicas: "{{ max 1 .spec.replicas }}"
              maxReplicas: "{{ .spec.autoscale.max }}"
              targetCPUUtilizationPercentage: "{{ .spec.autoscale.cpuPercent }}"
        status:
          fields:
            - path: url
              value: "http://{{ .vars.name }}.{{ .metadata.namespace }}.svc"
            - path: url
              value: "{{ if .spec.tlsSecret }}https{{ else }}http{{ end }}://{{ .spec.host }}"
              when: [{ field: spec.host, exists: true }]
            - path: readyReplicas
              value: "{{ readyReplicas .children.app }}"
