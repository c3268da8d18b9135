// What needs no server, on simulated pods.
import assert from "node:assert/strict";
import { it } from "node:test";
import { useCluster } from "../../support/cluster.ts";
import { useExample } from "../example.ts";

const cluster = await useCluster();

it("the postgres example comes to rest, refuses what can't change, and leaves its data behind", async () => {
  const op = await useExample(cluster, "postgres");
  await op.run();
  const [sample] = await op.samples();
  await op.apply(sample);
  await op.ready("shop", "Postgres");
  const { status } = await op.get("Postgres", "shop");
  assert.deepEqual([status.phase, status.readyReplicas, status.primary], ["Running", 3, "shop-0"]);
  await op.assertQuiet();

  const change = (spec) => op.patch("Postgres", "shop", { spec });
  await assert.rejects(change({ database: "other" }), /spec.database: .*can't be changed/);
  await assert.rejects(change({ restore: { from: "other" } }), /restore can only be given to a new Postgres/);
  const { uid } = (await op.get("StatefulSet", "shop")).metadata;
  await change({ storageClass: "other" });
  assert.equal((await op.condition("shop", "Stalled", "True", "Postgres")).reason, "NotApplied");
  assert.equal((await op.get("StatefulSet", "shop")).metadata.uid, uid);

  await op.delete("Postgres", "shop");
  await op.gone("Postgres", "shop");
  const kept = async (kind) =>
    (await op.list(kind)).filter(({ metadata }) => !metadata.deletionTimestamp).map(({ metadata }) => metadata.name);
  assert.deepEqual(await kept("StatefulSet"), []);
  assert.deepEqual(await kept("PersistentVolumeClaim"), ["data-shop-0", "data-shop-1", "data-shop-2", "shop-backups"]);
  assert.deepEqual(await kept("Secret"), ["shop-credentials", "shop-next", "shop-tls", "shop-tls-ca"]);
});
