import assert from "node:assert/strict";
import { it } from "node:test";
import { useCluster } from "../../support/cluster.ts";
import { DAY, ORDERS, useDatabases } from "./databases.ts";

const cluster = await useCluster();

/** Each of the shell, Kubernetes, psql, libpq and SQL would make something else of it. */
const database = `host=a "b" 'c'; $(CLUSTER) $$ \`id\` \\q`;

it("backups come on schedule and push out old ones, and a new CR gets their rows", async () => {
  const op = await useDatabases(cluster);
  const schema = `${ORDERS}; COMMENT ON TABLE orders IS $$ $(CLUSTER) \`id\` $$`;
  const db = await op.create("shop", { database, schema, backup: { schedule: "0 3 * * *", keep: 1 } });
  await db.ready();
  await db.order(1, { database });
  await db.succeeds("backup", () => db.request("backup label=first"));
  const labelled = (await db.status()).lastBackup;
  await db.succeeds("backup", () => op.leap(DAY));
  await db.order(2, { database });
  await db.succeeds("backup", () => op.leap(DAY));
  const { lastBackup } = await db.status();
  assert.deepEqual(db.files("shop-backups").filter((file) => file.endsWith(".dump")), [labelled, lastBackup]);
  await db.order(3, { database });

  const latest = await op.create("latest", { restore: { from: "shop" } });
  const first = await op.create("first", { database, restore: { from: "shop", backup: labelled } });
  const refused = await db.runOf("backup", () => db.request("backup label=../$(id)"));
  assert.match(refused.message, /A label has at most 40 lower-case letters/);
  await Promise.all([latest.ready(), first.ready()]);
  assert.deepEqual(await first.orders({ database }), [1]);
  assert.equal((await latest.status()).restoredFrom, lastBackup);
  assert.equal(await latest.sql("SELECT obj_description('orders'::regclass)"), "$(CLUSTER) `id`");
  await latest.order(4);

  // An empty database doesn't take the place of one whose volume is lost.
  await op.delete("PersistentVolumeClaim", "data-first-0");
  await op.delete("Pod", "first-0");
  await Promise.all([latest.remove(), db.remove()]);

  // Over retained data, a restore is neither repeated nor laid over other tables.
  await op.create("latest", { restore: { from: "shop" } });
  await op.create("shop", { database, restore: { from: "shop" } });
  await latest.ready();
  assert.deepEqual(await latest.orders(), [1, 2, 4]);
  await db.until(({ operations }) => /The database has tables/.test(operations?.recent?.[0].message));
  assert.equal(op.kubelet.resolve("shop"), undefined);
  await db.patch({ restore: null });
  await db.ready();
  assert.deepEqual(await db.orders({ database }), [1, 2, 3]);
  await first.until(({ problem }) => /first-0 has lost its data/.test(problem));
});
