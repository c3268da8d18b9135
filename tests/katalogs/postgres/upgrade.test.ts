import assert from "node:assert/strict";
import { it } from "node:test";
import { useCluster } from "../../support/cluster.ts";
import { eventually } from "../../support/eventually.ts";
import { HOUR, ORDERS, useDatabases } from "./databases.ts";

const cluster = await useCluster();

const MAJOR = "SELECT current_setting('server_version_num')::int / 10000";

it("a major upgrade waits for its window, takes a backup, and loses no row whether it fails or succeeds", async () => {
  const op = await useDatabases(cluster);
  const db = await op.create("shop", { version: "16", replicas: 2, schema: ORDERS });
  await db.ready(2);
  await db.order(1);
  // Version 17 has dropped this column, so it can't load the view.
  const login = await db.login("credentials");
  await db.sql("CREATE VIEW stale AS SELECT checkpoints_timed FROM pg_stat_bgwriter", { login });

  await db.patch({ version: "17" });
  await db.until(({ operations }) => operations.waiting?.[0].name === "upgrade");
  const failure = await db.runOf("upgrade", () => op.leap(13.5 * HOUR));
  assert.equal(failure.step, "load");
  assert.match(failure.message, /Cannot load the new version: .*"checkpoints_timed" does not exist/);
  assert.match(db.files("shop-backups").join(), /-before-upgrade\.dump/);
  await eventually(() => db.sql("DROP VIEW stale", { login }));
  assert.equal(await db.sql(MAJOR), "16");
  await db.order(2);

  await db.succeeds("upgrade", async () => {
    await db.request("upgrade --retry");
    await db.until(({ operations }) => operations.current?.step === "dump");
    await op.restart();
  });
  await db.ready(2);
  await db.order(3);
  for (const address of ["shop-0", "shop-1"].map((name) => op.kubelet.addressOf(name))) {
    assert.equal(await db.sql(MAJOR, { address }), "17");
    await eventually(async () => assert.deepEqual(await db.orders({ address }), [1, 2, 3]));
  }
  assert.match(db.files("data-shop-0").join(), /^kept-\w+-version-16,lock,pgdata$/);
  const downgrade = await db.runOf("upgrade", () => db.patch({ version: "16" }));
  assert.match(downgrade.message, /Version 17 can't be taken back to 16/);

  // A new CR that asks for the old version is told so, and touches nothing.
  await db.remove();
  await op.create("shop", { version: "16", replicas: 2 });
  await db.until(({ problem }) => /shop-0 has data of version 17/.test(problem));
  await db.patch({ version: "17" });
  await db.ready(2);

  // Alone again, the primary waits for no replica.
  await db.patch({ replicas: 1 });
  await db.ready(1);
  await db.order(4);
  assert.deepEqual(await db.orders(), [1, 2, 3, 4]);
});
