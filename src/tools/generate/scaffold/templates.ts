// Eta templates. `it.yaml` writes a name so that YAML reads it back as the same text.

const HEADER = `# yaml-language-server: $schema=./katalog.schema.json
apiVersion: <%= it.formatVersion %>
kind: Katalog
metadata:
  name: <%= it.yaml(it.name) %>
spec:
  crds:
    - name: <%= it.yaml(it.name) %>
`;

export const NEW_KATALOG = `${HEADER}      apiTypes:
        group: <%= it.yaml(it.group) %>
        version: <%= it.yaml(it.version) %>
        kind: <%= it.yaml(it.kind) %>
      # The CRD is generated from these fields. "!" makes one required, and "=" gives it a default.
      schema:
        spec:
          image: string!
          replicas: integer = 1
          port: integer = 80
        status:
          address: string
      crFiles: [./cr.yaml]
      validation:
        rules:
          - field: spec.replicas
            max: 10
            message: At most 10 replicas are allowed
      operatorBox:
        # Each CR gets these children, and they are kept equal to their templates.
        onReconcile:
          deployments:
            - image: "{{ .spec.image }}"
              replicas: "{{ .spec.replicas }}"
              port: "{{ .spec.port }}"
          services:
            - name: "{{ .metadata.name }}"
              port: 80
              targetPort: "{{ .spec.port }}"
        status:
          fields:
            - path: address
              value: "{{ .metadata.name }}.{{ .metadata.namespace }}.svc"
`;

export const NEW_TEST = `cases:
  - name: runs the image behind a Service
    cr: ./cr.yaml
    expect:
      children:
        - kind: Deployment
          metadata: { name: sample-deployment }
          spec:
            replicas: 2
            template:
              spec:
                containers: [{ name: main, image: "nginx:1.27" }]
        - kind: Service
          metadata: { name: sample }
          spec:
            ports: [{ port: 80, targetPort: 80 }]
      status:
        address: sample.default.svc
`;

export const CRD_KATALOG = `${HEADER}      crdFile: ./crd.yaml
      apiTypes:
        version: <%= it.yaml(it.version) %>
      crFiles: [./cr.yaml]
      operatorBox:
        # Replace this ConfigMap with the children that each CR should have.
        onReconcile:
          configMaps:
            - name: "{{ .metadata.name }}-config"
<% if (!it.namespaced) { -%>
              # The CR has no namespace for its children to go in.
              namespace: default
<% } -%>
              data:
                owner: "{{ .metadata.name }}"
`;

export const CRD_TEST = `cases:
  - name: gives the CR a ConfigMap
    cr: ./cr.yaml
    expect:
      children:
        - kind: ConfigMap
          metadata: { name: sample-config, namespace: default }
          data: { owner: sample }
`;

export const README = `# <%= it.name %>

An Orkestra operator for the kind \`<%= it.kind %>\` of \`<%= it.group %>/<%= it.version %>\`.

| File | Holds |
|---|---|
| \`katalog.yaml\` | The operator |
<% if (it.crdText) { -%>
| \`crd.yaml\` | The CustomResourceDefinition |
<% } -%>
| \`cr.yaml\` | A sample CR |
| \`katalog.test.yaml\` | What the sample is expected to produce |
| \`katalog.schema.json\` | Completion for editors. Renew it with \`ork generate schema > katalog.schema.json\` |

## Working on it

\`\`\`sh
ork validate --strict    # find mistakes
ork render --cr cr.yaml  # see the sample's children
ork test                 # run the tests
ork dev                  # run it on a throwaway local control plane
\`\`\`

## Running it on a cluster

\`\`\`sh
ork run --install-crds
\`\`\`

Then, in another terminal:

\`\`\`sh
kubectl apply -f cr.yaml
kubectl get <%= it.plural %>.<%= it.group %>
\`\`\`
`;
