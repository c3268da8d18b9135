# A kind without a status.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: notes.edges.orkestra.io
spec:
  group: edges.orkestra.io
  scope: Namespaced
  names: { kind: Note, plural: notes, singular: note }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec: { type: object, properties: { text: { type: string } } }
