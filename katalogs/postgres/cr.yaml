apiVersion: data.orkestra.io/v1
kind: Postgres
metadata:
  name: shop
spec:
  replicas: 3
  storage: 2Gi
  schema: |
    CREATE TABLE IF NOT EXISTS orders (id bigserial PRIMARY KEY, placed_at timestamptz NOT NULL);
  backup:
    schedule: "0 3 * * *"
    keep: 7
