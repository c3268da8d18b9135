import assert from "node:assert/strict";
import { it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useExample } from "./example.ts";

const cluster = await useCluster();

it("the postgres example migrates after the server is up, and keeps its password and data", async () => {
  const op = await useExample(cluster, "postgres");
  await op.run();
  const [sample] = await op.samples();
  await op.apply(sample);
  await op.ready("shop", "Postgres");
  const { status } = await op.get("Postgres", "shop");
  assert.deepEqual([status.phase, status.readyReplicas, status.secretName], ["Running", 1, "shop-credentials"]);
  const phases = op.proxy.writes({ subresource: "status" }).map(({ body }) => body.status.phase);
  assert.deepEqual([...new Set(phases)], ["Starting", "Migrating", "Running"]);
  assert.equal((await op.get("Service", "shop-headless")).spec.clusterIP, "None");
  assert.equal((await op.get("CronJob", "shop-backup")).spec.schedule, "0 3 * * *");
  const { data: { password } } = await op.get("Secret", "shop-credentials");
  assert.match(atob(password), /^[A-Za-z0-9]{32}$/);
  await op.assertQuiet();

  await op.delete("Postgres", "shop");
  await op.gone("Postgres", "shop");
  assert.equal(await op.get("StatefulSet", "shop"), undefined);
  const claims = (await op.list("PersistentVolumeClaim")).filter(({ metadata }) => !metadata.deletionTimestamp);
  assert.deepEqual(claims.map(({ metadata }) => metadata.name), ["data-shop-0", "shop-backups"]);

  await op.apply({ ...sample, spec: { storage: "2Gi" } });
  await op.ready("shop", "Postgres");
  assert.equal((await op.get("Secret", "shop-credentials")).data.password, password);
  await eventually(async () => assert.deepEqual(await op.list("Job"), []));
  await op.assertQuiet();
});
