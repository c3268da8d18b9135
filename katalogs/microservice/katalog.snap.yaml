# Written by `ork test --update`.
a host adds an Ingress, and autoscale an autoscaler:
  children:
  - apiVersion: v1
    kind: ConfigMap
    metadata:
      name: orders
      namespace: default
      labels:
        orkestra.orkspace.io/owner: aa11a2b937ea1deb7e598de4d2bce91b
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: apps.orkestra.io/Microservice/default/orders
      ownerReferences:
      - apiVersion: apps.orkestra.io/v1
        kind: Microservice
        name: orders
        uid: 00000000-0000-0000-0000-000000000000
        controller: true
        blockOwnerDeletion: true
    data:
      LOG_LEVEL: info
  - apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: orders
      namespace: default
      labels:
        orkestra.orkspace.io/owner: aa11a2b937ea1deb7e598de4d2bce91b
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: apps.orkestra.io/Microservice/default/orders
      ownerReferences:
      - apiVersion: apps.orkestra.io/v1
        kind: Microservice
        name: orders
        uid: 00000000-0000-0000-0000-000000000000
        controller: true
        blockOwnerDeletion: true
    spec:
      replicas: 2
      selector:
        matchLabels:
          orkestra.orkspace.io/instance: aa11a2b937ea1deb7e598de4d2bce91b
          orkestra.orkspace.io/workload: orders
      template:
        metadata:
          labels:
            orkestra.orkspace.io/instance: aa11a2b937ea1deb7e598de4d2bce91b
            orkestra.orkspace.io/workload: orders
          annotations:
            apps.orkestra.io/config-checksum: ce705679c69d8e0e8c206cf1e5e266cb6341b5950d15b172c4f5adf8c6835136
        spec:
          containers:
          - name: main
            image: registry.example.com/orders:1.4.2
            envFrom:
            - configMapRef:
                name: orders
            resources:
              requests:
                cpu: 100m
                memory: 128Mi
            ports:
            - name: main
              containerPort: 8080
            readinessProbe:
              httpGet:
                path: /healthz
                port: main
  - apiVersion: v1
    kind: Service
    metadata:
      name: orders
      namespace: default
      labels:
        orkestra.orkspace.io/owner: aa11a2b937ea1deb7e598de4d2bce91b
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: apps.orkestra.io/Microservice/default/orders
      ownerReferences:
      - apiVersion: apps.orkestra.io/v1
        kind: Microservice
        name: orders
        uid: 00000000-0000-0000-0000-000000000000
        controller: true
        blockOwnerDeletion: true
    spec:
      selector:
        orkestra.orkspace.io/instance: aa11a2b937ea1deb7e598de4d2bce91b
        orkestra.orkspace.io/workload: orders
      ports:
      - name: main
        port: 80
        targetPort: main
  - apiVersion: policy/v1
    kind: PodDisruptionBudget
    metadata:
      name: orders
      namespace: default
      labels:
        orkestra.orkspace.io/owner: aa11a2b937ea1deb7e598de4d2bce91b
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: apps.orkestra.io/Microservice/default/orders
      ownerReferences:
      - apiVersion: apps.orkestra.io/v1
        kind: Microservice
        name: orders
        uid: 00000000-0000-0000-0000-000000000000
        controller: true
        blockOwnerDeletion: true
    spec:
      maxUnavailable: 1
      selector:
        matchLabels:
          orkestra.orkspace.io/instance: aa11a2b937ea1deb7e598de4d2bce91b
          orkestra.orkspace.io/workload: orders
  - apiVersion: networking.k8s.io/v1
    kind: Ingress
    metadata:
      name: orders
      namespace: default
      labels:
        orkestra.orkspace.io/owner: aa11a2b937ea1deb7e598de4d2bce91b
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: apps.orkestra.io/Microservice/default/orders
      ownerReferences:
      - apiVersion: apps.orkestra.io/v1
        kind: Microservice
        name: orders
        uid: 00000000-0000-0000-0000-000000000000
        controller: true
        blockOwnerDeletion: true
    spec:
      rules:
      - host: orders.example.com
        http:
          paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: orders
                port:
                  name: main
  - apiVersion: autoscaling/v2
    kind: HorizontalPodAutoscaler
    metadata:
      name: orders
      namespace: default
      labels:
        orkestra.orkspace.io/owner: aa11a2b937ea1deb7e598de4d2bce91b
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: apps.orkestra.io/Microservice/default/orders
      ownerReferences:
      - apiVersion: apps.orkestra.io/v1
        kind: Microservice
        name: orders
        uid: 00000000-0000-0000-0000-000000000000
        controller: true
        blockOwnerDeletion: true
    spec:
      scaleTargetRef:
        apiVersion: apps/v1
        kind: Deployment
        name: orders
      minReplicas: 2
      maxReplicas: 6
      metrics:
      - type: Resource
        resource:
          name: cpu
          target:
            type: Utilization
            averageUtilization: 75
  status:
    url: http://orders.example.com
    readyReplicas: 0
    observedGeneration: 1
    conditions:
    - type: Ready
      status: "False"
      reason: ChildNotReady
      message: ConfigMap default/orders has not been created yet
      observedGeneration: 1
      lastTransitionTime: "2000-01-01T00:00:00Z"
    - type: Reconciling
      status: "True"
      reason: ChildNotReady
      message: ConfigMap default/orders has not been created yet
      observedGeneration: 1
      lastTransitionTime: "2000-01-01T00:00:00Z"
