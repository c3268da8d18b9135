# Self-service for teams. The platform team makes a Project and its Environments; each Environment is a guarded
# namespace in which the project's owners make Applications.
apiVersion: orkestra.orkspace.io/v1
kind: Katalog
metadata:
  name: platform
  description: Projects, their namespaces and their applications
spec:
  crds:
    - name: project
      apiTypes: { group: platform.orkestra.io, version: v1, kind: Project, plural: projects }
      namespaced: false
      crFiles: [./cr.yaml]
      schema:
        spec:
          ownerGroup: string!
          registry: string!
          cpu: string = "4"
          memory: string = "8Gi"
        status:
          quota: string
      operatorBox:
        status:
          fields:
            - { path: quota, value: "{{ .spec.cpu }} CPUs and {{ .spec.memory }} for each environment" }

    - name: environment
      dependsOn: [project]
      apiTypes: { group: platform.orkestra.io, version: v1, kind: Environment, plural: environments }
      namespaced: false
      restrictedNamespaces: ["kube-*", default]
      schema:
        spec:
          project: string!
          pullSecret: string
        status:
          namespace: string
          registry: string
      operatorBox:
        cross:
          - { crd: project, as: project, selector: { name: "{{ .spec.project }}" } }
        vars:
          namespace: "{{ .metadata.name }}"
        onReconcile:
          namespaces:
            - id: home
              name: "{{ .vars.namespace }}"
              # Reading the Project makes the namespace, and so all that goes in it, wait until that exists.
              labels:
                platform.orkestra.io/project: "{{ .cross.project.metadata.name }}"
                pod-security.kubernetes.io/enforce: baseline
          resourceQuotas:
            - name: project
              namespace: "{{ .vars.namespace }}"
              hard:
                requests.cpu: "{{ .cross.project.spec.cpu }}"
                requests.memory: "{{ .cross.project.spec.memory }}"
          limitRanges:
            - name: defaults
              namespace: "{{ .vars.namespace }}"
              limits:
                - { type: Container, defaultRequest: { cpu: 100m, memory: 128Mi } }
          roles:
            - name: owner
              namespace: "{{ .vars.namespace }}"
              rules:
                - apiGroups: [platform.orkestra.io]
                  resources: [applications]
                  verbs: [get, list, watch, create, update, patch, delete]
                - { apiGroups: [""], resources: [pods, pods/log, services, events], verbs: [get, list, watch] }
          roleBindings:
            - name: owners
              namespace: "{{ .vars.namespace }}"
              subjects: [{ kind: Group, name: "{{ .cross.project.spec.ownerGroup }}" }]
          networkPolicies:
            - name: same-namespace
              namespace: "{{ .vars.namespace }}"
              ingress: [{ from: [{ podSelector: {} }] }]
          secrets:
            - name: pull-secret
              namespace: "{{ .vars.namespace }}"
              # An Environment picks the name, so the Secret must be labelled orkestra.orkspace.io/offered=true.
              fromSecret: "{{ .spec.pullSecret }}"
              fromNamespace: platform-system
        status:
          fields:
            - { path: namespace, value: "{{ .children.home.metadata.name }}" }
            - { path: registry, value: "{{ .cross.project.spec.registry }}" }

    - name: application
      dependsOn: { environment: healthy }
      apiTypes: { group: platform.orkestra.io, version: v1, kind: Application, plural: applications }
      schema:
        spec:
          image: string!
          port: integer = 8080
          replicas: integer = 1
        status:
          image: string
      operatorBox:
        cross:
          # An Environment has the name of its namespace.
          - { crd: environment, as: environment, selector: { name: "{{ .metadata.namespace }}" } }
        vars:
          image: "{{ .cross.environment.status.registry }}/{{ .spec.image }}"
        onReconcile:
          deployments:
            - image: "{{ .vars.image }}"
              port: "{{ .spec.port }}"
              replicas: "{{ .spec.replicas }}"
              imagePullSecrets:
                - $when: [{ field: cross.environment.spec.pullSecret, exists: true }]
                  name: pull-secret
          services:
            - { port: 80, targetPort: main }
        status:
          fields:
            - { path: image, value: "{{ .vars.image }}" }
