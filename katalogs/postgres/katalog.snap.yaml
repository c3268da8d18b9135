# Written by `ork test --update`.
a new database gets a password that outlives it:
  children:
  - apiVersion: v1
    kind: Secret
    metadata:
      name: shop-credentials
      namespace: default
      labels:
        orkestra.orkspace.io/owner: 6ca3fbb6611008f989713a55091a9b49
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: data.orkestra.io/Postgres/default/shop
        orkestra.orkspace.io/retain: "true"
    data:
      username: cG9zdGdyZXM=
      password: <random>
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata:
      name: shop
      namespace: default
      labels:
        orkestra.orkspace.io/owner: 6ca3fbb6611008f989713a55091a9b49
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: data.orkestra.io/Postgres/default/shop
      ownerReferences:
      - apiVersion: data.orkestra.io/v1
        kind: Postgres
        name: shop
        uid: 00000000-0000-0000-0000-000000000000
        controller: true
        blockOwnerDeletion: true
    spec:
      replicas: 1
      serviceName: shop-headless
      selector:
        matchLabels:
          orkestra.orkspace.io/instance: 6ca3fbb6611008f989713a55091a9b49
          orkestra.orkspace.io/workload: shop
      template:
        metadata:
          labels:
            orkestra.orkspace.io/instance: 6ca3fbb6611008f989713a55091a9b49
            orkestra.orkspace.io/workload: shop
        spec:
          containers:
          - name: main
            image: postgres:17
            volumeMounts:
            - name: data
              mountPath: /data
            ports:
            - name: main
              containerPort: 5432
            env:
            - name: POSTGRES_DB
              value: app
            - name: POSTGRES_PASSWORD
              valueFrom:
                secretKeyRef:
                  name: shop-credentials
                  key: password
            - name: PGDATA
              value: /data/pgdata
            readinessProbe:
              exec:
                command:
                - pg_isready
                - --host=127.0.0.1
                - --username=postgres
      volumeClaimTemplates:
      - metadata:
          name: data
        spec:
          accessModes:
          - ReadWriteOnce
          resources:
            requests:
              storage: 2Gi
  - apiVersion: batch/v1
    kind: Job
    metadata:
      name: shop-schema-abd702f5
      namespace: default
      labels:
        orkestra.orkspace.io/owner: 6ca3fbb6611008f989713a55091a9b49
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: data.orkestra.io/Postgres/default/shop
      ownerReferences:
      - apiVersion: data.orkestra.io/v1
        kind: Postgres
        name: shop
        uid: 00000000-0000-0000-0000-000000000000
        controller: true
        blockOwnerDeletion: true
    spec:
      template:
        metadata:
          labels: {}
        spec:
          containers:
          - name: main
            image: postgres:17
            command:
            - sh
            - -c
            - printenv SCHEMA | psql --set ON_ERROR_STOP=1 --single-transaction --file -
            env:
            - name: PGHOST
              value: shop
            - name: PGUSER
              value: postgres
            - name: PGDATABASE
              value: app
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef:
                  name: shop-credentials
                  key: password
            - name: SCHEMA
              value: |
                CREATE TABLE IF NOT EXISTS orders (id bigserial PRIMARY KEY, placed_at timestamptz NOT NULL);
          restartPolicy: Never
  - apiVersion: v1
    kind: Service
    metadata:
      name: shop
      namespace: default
      labels:
        orkestra.orkspace.io/owner: 6ca3fbb6611008f989713a55091a9b49
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: data.orkestra.io/Postgres/default/shop
      ownerReferences:
      - apiVersion: data.orkestra.io/v1
        kind: Postgres
        name: shop
        uid: 00000000-0000-0000-0000-000000000000
        controller: true
        blockOwnerDeletion: true
    spec:
      selector:
        orkestra.orkspace.io/instance: 6ca3fbb6611008f989713a55091a9b49
        orkestra.orkspace.io/workload: shop
      ports:
      - name: main
        port: 5432
  - apiVersion: v1
    kind: Service
    metadata:
      name: shop-headless
      namespace: default
      labels:
        orkestra.orkspace.io/owner: 6ca3fbb6611008f989713a55091a9b49
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: data.orkestra.io/Postgres/default/shop
      ownerReferences:
      - apiVersion: data.orkestra.io/v1
        kind: Postgres
        name: shop
        uid: 00000000-0000-0000-0000-000000000000
        controller: true
        blockOwnerDeletion: true
    spec:
      clusterIP: None
      selector:
        orkestra.orkspace.io/instance: 6ca3fbb6611008f989713a55091a9b49
      ports:
      - name: main
        port: 5432
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata:
      name: shop-backups
      namespace: default
      labels:
        orkestra.orkspace.io/owner: 6ca3fbb6611008f989713a55091a9b49
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: data.orkestra.io/Postgres/default/shop
        orkestra.orkspace.io/retain: "true"
    spec:
      accessModes:
      - ReadWriteOnce
      resources:
        requests:
          storage: 5Gi
  - apiVersion: batch/v1
    kind: CronJob
    metadata:
      name: shop-backup
      namespace: default
      labels:
        orkestra.orkspace.io/owner: 6ca3fbb6611008f989713a55091a9b49
        orkestra.orkspace.io/runtime: default
      annotations:
        orkestra.orkspace.io/owner: data.orkestra.io/Postgres/default/shop
      ownerReferences:
      - apiVersion: data.orkestra.io/v1
        kind: Postgres
        name: shop
        uid: 00000000-0000-0000-0000-000000000000
        controller: true
        blockOwnerDeletion: true
    spec:
      schedule: 0 3 * * *
      concurrencyPolicy: Forbid
      jobTemplate:
        spec:
          template:
            metadata:
              labels: {}
            spec:
              volumes:
              - name: backups
                persistentVolumeClaim:
                  claimName: shop-backups
              containers:
              - name: main
                image: postgres:17
                command:
                - sh
                - -c
                - pg_dump --format=custom --file="/backups/`date -u +%Y%m%dT%H%M`.dump"
                volumeMounts:
                - name: backups
                  mountPath: /backups
                env:
                - name: PGHOST
                  value: shop
                - name: PGUSER
                  value: postgres
                - name: PGDATABASE
                  value: app
                - name: PGPASSWORD
                  valueFrom:
                    secretKeyRef:
                      name: shop-credentials
                      key: password
              restartPolicy: Never
  status:
    endpoint: shop.default.svc:5432
    secretName: shop-credentials
    readyReplicas: 0
    phase: Starting
    observedGeneration: 1
    conditions:
    - type: Ready
      status: "False"
      reason: ChildNotReady
      message: Secret default/shop-credentials has not been created yet
      observedGeneration: 1
      lastTransitionTime: "2000-01-01T00:00:00Z"
    - type: Reconciling
      status: "True"
      reason: ChildNotReady
      message: Secret default/shop-credentials has not been created yet
      observedGeneration: 1
      lastTransitionTime: "2000-01-01T00:00:00Z"
