import assert from "node:assert/strict";
import { it } from "node:test";
import { useCluster } from "../../support/cluster.ts";
import { eventually } from "../../support/eventually.ts";
import { ORDERS, useDatabases } from "./databases.ts";

const cluster = await useCluster();

const WAITING_COMMITS = "SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'";

it("a failover fences a primary that is out of reach, and promotes the replica that has every commit", async () => {
  const op = await useDatabases(cluster);
  const { kubelet } = op;
  const db = await op.create("shop", { replicas: 3, failoverAfter: "1s", schema: ORDERS });
  await db.ready(3);
  await db.order(1);
  const admin = { login: await db.login("credentials") };
  const behind = { ...admin, address: kubelet.addressOf("shop-1") };
  await db.sql("ALTER SYSTEM SET primary_conninfo = ''", behind);
  await db.sql("SELECT pg_reload_conf()", behind);

  // A client goes on writing to the old primary, which is never told that it has been replaced.
  const old = { address: kubelet.addressOf("shop-0"), login: await db.login() };
  const committed = [1];
  const writer = (async () => {
    for (let id = 2;; id++) await db.order(id, old).then(() => committed.push(id));
  })().catch((error) => error);
  await db.succeeds("failover", () => kubelet.cutOff("shop-0"));
  assert.equal((await db.status()).primary, "shop-2");
  await eventually(() => assert.equal(kubelet.resolve("shop"), kubelet.addressOf("shop-2")));
  await eventually(async () => assert.equal(await db.sql(WAITING_COMMITS, { ...old, ...admin }), "1"));
  assert.ok(committed.length > 1);
  assert.deepEqual((await db.orders()).slice(0, committed.length), committed);
  await db.order(0);
  const orders = await db.orders();

  // It comes back as a replica. Its last commit was never confirmed, and is set aside.
  const confirmed = committed.length;
  kubelet.heal("shop-0");
  assert.match((await writer).message, /terminating connection/);
  assert.equal(committed.length, confirmed);
  await eventually(async () => assert.deepEqual(await db.orders(old), orders));
  await assert.rejects(db.order(-1, old), /read-only/);
  assert.match(db.files("data-shop-0").join(), /kept-\w+-diverged/);

  // A new CR finds the primary among the retained volumes.
  await db.remove();
  await op.create("shop", { replicas: 1 });
  await db.ready(3);
  assert.equal((await db.status()).primary, "shop-2");
  await db.order(-1, { login: old.login });
  assert.deepEqual(await db.orders(), [-1, ...orders]);
});

it("a failover fences before it promotes, abandoning it lifts the fence, and one that could lose commits needs to be forced", async () => {
  const op = await useDatabases(cluster);
  const { kubelet } = op;
  const db = await op.create("shop", { replicas: 3, failoverAfter: "1s", schema: ORDERS });
  await db.ready(3);
  const abandon = () => db.runOf("failover", () => db.request("failover --abandon"));

  kubelet.pending = /promote/;
  await db.request("failover");
  await db.until(({ operations }) => operations.current?.step === "promote");
  await eventually(() => assert.equal(kubelet.resolve("shop"), undefined));
  const old = { address: kubelet.addressOf("shop-0"), login: await db.login("credentials") };
  await eventually(async () => assert.equal(await db.sql("SELECT count(*) FROM pg_stat_replication", old), "0"));
  const commit = db.order(1, old);
  await eventually(async () => assert.equal(await db.sql(WAITING_COMMITS, old), "1"));
  await abandon();
  await commit;
  await db.ready(3);
  await eventually(async () => assert.deepEqual(await db.orders({ address: kubelet.addressOf("shop-1") }), [1]));

  kubelet.pending = /^$/;
  kubelet.crash("shop-2");
  kubelet.crash("shop-0");
  await eventually(async () => assert.match((await op.events("StepFailed"))[0].message, /shop-2 does not answer/));
  await abandon();
  assert.equal((await db.status()).primary, "shop-0");
  await db.succeeds("failover", () => db.request("failover force=true"));
  await eventually(() => db.order(2));

  // The others had nothing that the new primary lacks, so nothing is set aside.
  kubelet.heal("shop-0");
  kubelet.heal("shop-2");
  for (const name of ["shop-0", "shop-2"]) {
    await eventually(async () => assert.deepEqual(await db.orders({ address: kubelet.addressOf(name) }), [1, 2]));
    assert.deepEqual(db.files(`data-${name}`), ["lock", "pgdata"]);
  }
  await db.ready(3);
});
