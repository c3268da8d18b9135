# Written by `ork test --update`.
makes a Deployment and a Service:
  children:
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: hello-deployment
      namespace: default
      labels:
        orkestra.orkspace.io/owner: 5f4e1b810afa09cb73b7d44c9dd6ddda
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: demo.orkestra.io/Website/default/hello
      ownerReferences:
      - apiVersion: demo.orkestra.io/v1alpha1
        kind: Website
        name: hello
        uid: 00000000-0000-0000-0000-000000000000
        controller: true
        blockOwnerDeletion: true
    spec:
      replicas: 2
      selector:
        matchLabels:
          orkestra.orkspace.io/instance: 5f4e1b810afa09cb73b7d44c9dd6ddda
          orkestra.orkspace.io/workload: hello-deployment
      template:
        metadata:
          labels:
            orkestra.orkspace.io/instance: 5f4e1b810afa09cb73b7d44c9dd6ddda
            orkestra.orkspace.io/workload: hello-deployment
        spec:
          containers:
          - name: main
            image: nginx:1.27
  - apiVersion: v1
    kind: Service
    metadata:
      name: hello-svc
      namespace: default
      labels:
        orkestra.orkspace.io/owner: 5f4e1b810afa09cb73b7d44c9dd6ddda
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: demo.orkestra.io/Website/default/hello
      ownerReferences:
      - apiVersion: demo.orkestra.io/v1alpha1
        kind: Website
        name: hello
        uid: 00000000-0000-0000-0000-000000000000
        controller: true
        blockOwnerDeletion: true
    spec:
      selector:
        orkestra.orkspace.io/instance: 5f4e1b810afa09cb73b7d44c9dd6ddda
      ports:
      - name: main
        port: 80
        targetPort: 80
  status:
    observedGeneration: 1
    conditions:
    - type: Ready
      status: "False"
      reason: ChildNotReady
      message: Deployment default/hello-deployment has not been created yet
      observedGeneration: 1
      lastTransitionTime: "2000-01-01T00:00:00Z"
    - type: Reconciling
      status: "True"
      reason: ChildNotReady
      message: Deployment default/hello-deployment has not been created yet
      observedGeneration: 1
      lastTransitionTime: "2000-01-01T00:00:00Z"
