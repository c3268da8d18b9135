x-server: &server
  apiVersion: apps/v1
  kind: StatefulSet
  metadata: { name: shop }
  status: { replicas: 1, readyReplicas: 1, updatedReplicas: 1 }
x-credentials: &credentials { apiVersion: v1, kind: Secret, metadata: { name: shop-credentials } }

cases:
  - name: a new database gets a password that outlives it
    cr: ./cr.yaml
    expect:
      children:
        - { kind: Secret, metadata: { name: shop-credentials, ownerReferences: null } }
        - { kind: CronJob, spec: { schedule: "0 3 * * *" } }
      status: { phase: Starting, endpoint: "shop.default.svc:5432" }
      snapshot: true

  - name: keeps its password, and migrates once the server is up
    cr: ./cr.yaml
    observed: [*credentials, *server]
    expect:
      children: [{ kind: Job }]
      absent: [{ kind: Secret }]
      status: { phase: Migrating, readyReplicas: 1 }

  - name: runs without a schema or backups
    cr: { apiVersion: data.orkestra.io/v1, kind: Postgres, metadata: { name: shop }, spec: {} }
    observed: [*credentials, *server]
    expect:
      absent: [{ kind: Job }, { kind: CronJob }, { kind: PersistentVolumeClaim }]
      status: { phase: Running }

  - name: refuses a name that its pods could not have
    cr: { apiVersion: data.orkestra.io/v1, kind: Postgres, metadata: { name: shop.eu }, spec: {} }
    expect:
      denied: lower-case letters, digits or dashes

  - name: turning backups off keeps those that were taken
    before: { cr: ./cr.yaml }
    cr: { apiVersion: data.orkestra.io/v1, kind: Postgres, metadata: { name: shop }, spec: { storage: 2Gi } }
    expect:
      updated: []
      pruned: [{ kind: CronJob }]
      kept: [{ kind: PersistentVolumeClaim, name: shop-backups }, { kind: Job }]

  - name: deleting it keeps the password and the backups
    cr: ./cr.yaml
    expect:
      onDelete:
        kept: [{ kind: Secret }, { kind: PersistentVolumeClaim }]
