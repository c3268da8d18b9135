import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { describe, it } from "node:test";
import { planOf } from "../../plan/support.ts";
import { useCluster } from "../../support/cluster.ts";
import { waitFor } from "../../support/eventually.ts";
import { useWebhooks } from "../../support/webhooks.ts";
import { useRecording } from "../../upgrade/upgrade.ts";
import { databaseOf, ORDERS } from "./databases.ts";
import { useKubelet } from "./kubelet.ts";

const cluster = await useCluster();
const TODAY = await readFile(new URL("../../../katalogs/postgres/katalog.yaml", import.meta.url), "utf8");

/** A server with one row, as the first release and its Katalog left it. */
async function useEarlierDatabase() {
  const op = await useWebhooks(cluster, { manualPods: true });
  const kubelet = await useKubelet(op);
  const up = await useRecording(cluster, "postgres", [], op);
  const db = databaseOf(op, kubelet, "shop");
  const login = await db.login("credentials");
  await waitFor(() => kubelet.resolve("shop"));
  await db.sql(`${ORDERS}; INSERT INTO orders VALUES (1)`, { login });
  async function assertKept() {
    await db.ready();
    assert.deepEqual(await db.login("credentials"), login);
    await db.order(2, { login });
    await db.order(3);
    assert.deepEqual(await db.orders(), [1, 2, 3]);
  }
  return { up, kubelet, db, assertKept, runToday: () => up.run(() => up.renamed(TODAY)) };
}

describe("a Postgres that the single-server Katalog made keeps its data and password", () => {
  it("when the runtime and the Katalog are replaced together, and its backups can be restored", async () => {
    const { up, kubelet, assertKept, runToday } = await useEarlierDatabase();
    const { spec } = (await up.get("CronJob", "shop-backup")).spec.jobTemplate;
    await up.apply({ kind: "Job", metadata: { name: "nightly" }, spec });
    await up.until("Job", "nightly", ({ status }) => status.succeeded === 1);

    const { lines, text } = await planOf(up, up.renamed(TODAY));
    assert.ok(lines.includes("recreate StatefulSet shop") && !lines.some((line) => /^(refuse|fail)/.test(line)), text);
    await runToday();
    await up.put("copy", { restore: { from: "shop" } }, { kind: "Postgres" });
    await assertKept();
    await up.gone("CronJob", "shop-backup");
    assert.deepEqual(kubelet.pods.filter(({ name }) => name.startsWith("shop-schema")), []);
    const copy = databaseOf(up, kubelet, "copy");
    await copy.ready();
    assert.deepEqual(await copy.orders(), [1]);
  });

  it("when the Katalog is rolled out later", async () => {
    const { up, assertKept, runToday } = await useEarlierDatabase();
    await up.run();
    await runToday();
    await assertKept();
  });

  it("when it was deleted before, and is created again", async () => {
    const { up, db, assertKept } = await useEarlierDatabase();
    await up.run();
    await db.remove();
    await up.host(up.renamed(TODAY));
    await up.put("shop", {}, { kind: "Postgres" });
    await assertKept();
  });
});
