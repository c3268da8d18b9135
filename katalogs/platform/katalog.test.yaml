x-project: &project
  apiVersion: platform.orkestra.io/v1
  kind: Project
  metadata: { name: payments }
  spec: { ownerGroup: payments-team, registry: registry.example.com/payments, cpu: "2", memory: 4Gi }
x-environment: &environment
  apiVersion: platform.orkestra.io/v1
  kind: Environment
  metadata: { name: payments-staging }
  spec: { project: payments, pullSecret: registry-login }

cases:
  - name: a Project states its quota
    cr: *project
    expect:
      status: { quota: 2 CPUs and 4Gi for each environment }

  - name: an Environment waits for its Project
    cr: *environment
    expect:
      absent: [{ kind: Namespace }]
      status:
        conditions: [{ type: Ready, status: "False", reason: Waiting }]

  - name: an Environment is a namespace with the Project's quota, owners and pull secret
    cr: *environment
    observed:
      - *project
      - &login
        apiVersion: v1
        kind: Secret
        metadata: { name: registry-login, namespace: platform-system, labels: { orkestra.orkspace.io/offered: "true" } }
        type: kubernetes.io/dockerconfigjson
        stringData: { .dockerconfigjson: "{}" }
    expect:
      children:
        - { kind: Namespace, metadata: { name: payments-staging } }
        - { kind: ResourceQuota, spec: { hard: { requests.cpu: "2", requests.memory: 4Gi } } }
        - { kind: RoleBinding, subjects: [{ kind: Group, name: payments-team }] }
        - { kind: Secret, metadata: { name: pull-secret, namespace: payments-staging }, data: { .dockerconfigjson: e30= } }

  - name: an Environment gets no Secret that isn't offered
    cr: *environment
    observed: [*project, { <<: *login, metadata: { name: registry-login, namespace: platform-system } }]
    expect:
      denied: is not offered

  - name: an Environment may not be a system namespace
    cr: { <<: *environment, metadata: { name: kube-system } }
    observed: [*project]
    expect:
      denied: kube-system

  - name: an Application pulls from its Environment's registry
    cr: ./application.yaml
    observed:
      - { <<: *environment, status: { registry: registry.example.com/payments } }
    expect:
      children:
        - kind: Deployment
          spec:
            template:
              spec:
                containers: [{ image: "registry.example.com/payments/checkout:2.0.1" }]
                imagePullSecrets: [{ name: pull-secret }]
