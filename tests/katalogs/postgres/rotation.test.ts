import assert from "node:assert/strict";
import { it } from "node:test";
import { useCluster } from "../../support/cluster.ts";
import { eventually } from "../../support/eventually.ts";
import { DAY, ORDERS, useDatabases } from "./databases.ts";

const cluster = await useCluster();

it("the published login works throughout rotations, and the server takes a renewed certificate as it runs", async () => {
  const op = await useDatabases(cluster);
  const db = await op.create("shop", { schema: ORDERS });
  await db.ready();
  const first = await db.login();
  await db.sql("CREATE TABLE notes ()");
  const admin = { login: await db.login("credentials") };
  const startedAt = await db.sql("SELECT pg_postmaster_start_time()");

  let isOver = false;
  const passwords = new Set();
  const client = (async () => {
    for (let id = 0; !isOver || passwords.size < 3; id++) {
      const login = await db.login();
      await db.order(id, { login });
      passwords.add(login.password);
    }
  })();
  const operator = (async () => {
    await db.succeeds("rotate");
    assert.notEqual((await db.login()).username, first.username);
    await db.sql("DROP TABLE notes");
    await db.orders({ login: first });
    await db.succeeds("rotate");
    await assert.rejects(db.orders({ login: first }), /password authentication failed/);

    const { "tls.crt": old } = await db.login("tls");
    await op.leap(61 * DAY);
    await eventually(async () => {
      const { "tls.crt": renewed } = await db.login("tls");
      assert.notEqual(renewed, old);
      assert.equal(await db.certificate(), renewed.trim());
    });
  })().finally(() => isOver = true);
  await Promise.all([client, operator]);
  assert.equal((await db.login())["ca.crt"], first["ca.crt"]);
  assert.equal(await db.sql("SELECT pg_postmaster_start_time()", admin), startedAt);
  for (const password of passwords) assert.ok(!op.kubelet.logs().includes(password));

  // A password that is made anew reaches the server too.
  await db.succeeds("setup", async () => {
    await op.delete("Secret", "shop-next");
    await op.condition("shop", "Stalled", "True", "Postgres");
    await op.patch("Postgres", "shop", { metadata: { annotations: { "orkestra.orkspace.io/remake": "shop-next" } } });
  });
  await eventually(async () => {
    assert.ok(!passwords.has((await db.login()).password));
    await db.orders();
  });
});
