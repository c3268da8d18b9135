import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { configMap, hasValue, putMany } from "../runtime/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { electionIn, untilRenewed } from "./support.ts";

const cluster = await useCluster();

/** Makes the first list of Apps show `count` copies of a real one, which only the runtime believes in. */
async function withCopies(count) {
  const op = await useOperator(cluster);
  const [resource] = await Promise.all([op.crd(), op.crd("Other")]);
  // They look settled, so that their first passes queue as resyncs, however long those take.
  const real = { ...await op.put("real", { value: "a" }), status: { observedGeneration: 1 } };
  const { resourceVersion } = await op.client.list(resource, {});
  const items = Array.from({ length: count - 1 }, (_, index) => ({
    ...real,
    metadata: { ...real.metadata, name: `copy-${index}`, uid: `uid-${index}` },
  }));
  const body = JSON.stringify({ metadata: { resourceVersion }, items: [...items, real] });
  op.proxy.answer({ verb: "list", resource: "apps" }, 200, { body, times: 1 });
  return op;
}

async function assertOthersGoOn(op) {
  await op.put("other", { value: "b" }, { kind: "Other" });
  await hasValue(op, "other", "b");
  await op.ready("other", "Other");
  await untilRenewed(op, 3);
}

describe("an entry with 5,000 queued keys", () => {
  it("holds up neither another entry nor the Lease, even if its reconciles never wait", async () => {
    const op = await withCopies(5000);
    let isBusy = true;
    afterTest(() => isBusy = false, { first: true });
    function intercept({ crd }, next) {
      if (crd !== "app") return next();
      // Work that leaves the event loop no turn of its own accord.
      for (const end = performance.now() + 10; isBusy && performance.now() < end;);
      return Promise.resolve({ result: "done" });
    }
    const entries = [op.entry("workers: 2", "App", { resync: "0" }), op.entry(configMap(), "Other")];
    await op.start(entries, { intercept, election: electionIn(op) });
    await eventually(() => op.report("app").totalReconciles > 0);
    await assertOthersGoOn(op);
    assert.ok(op.report("app").queueDepth > 0);
    isBusy = false;
    await eventually(() => op.report("app").totalReconciles === 5000);
  });

  it("takes a new change ahead of its resyncs", async () => {
    const op = await withCopies(5000);
    const { promise: opened, resolve: open } = Promise.withResolvers();
    afterTest(open, { first: true });
    const order = [];
    async function intercept({ object }) {
      if (order.push(object.metadata.name) > 5000) await opened;
      return { result: "done" };
    }
    await op.start(op.entry("workers: 1", "App", { resync: "1s" }), { intercept });
    await eventually(() => order.length === 5001 && op.report().queueDepth >= 4999);
    await op.put("new");
    await eventually(() => op.report().resourceCount === 5001);
    open();
    await eventually(() => order.length > 10_000);
    assert.equal(order.indexOf("new"), 5001);
  });
});

describe("an entry whose requests all hang", () => {
  it("holds up neither another entry nor the Lease, with more requests than a connection has streams", async () => {
    const op = await useOperator(cluster);
    await Promise.all([op.crd(), op.crd("Other")]);
    await putMany(op, 40);
    op.proxy.limitStreams(16);
    const stuck = ({ method, name }) => method !== "GET" && /^cr-/.test(name);
    const release = op.proxy.hang(stuck);
    afterTest(release, { first: true });
    await op.start([op.entry(`workers: 40\n${configMap()}`, "App", { resync: "0" }), op.entry(configMap(), "Other")], {
      election: electionIn(op),
    });
    await eventually(() => op.proxy.matching(stuck).length === 40);
    await assertOthersGoOn(op);
    assert.equal(op.report("app").totalReconciles, 0);
    assert.ok(op.proxy.connectionCount() >= 3);
    release();
    await eventually(async () => (await op.list("ConfigMap")).filter(({ data }) => data.value === "a").length === 40);
  });
});
