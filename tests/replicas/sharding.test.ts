import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { useCluster } from "../support/cluster.ts";
import { compile, katalogOf, snapshotOf } from "../support/operator.ts";
import { childNamed, clashDetector, PATIENT, TIMINGS, useReplicas } from "./support.ts";

const cluster = await useCluster();

async function useShards(kinds) {
  const op = await useReplicas(cluster, kinds);
  const { as, clashes } = clashDetector();
  const convergeAll = (v) => Promise.all(kinds.map((kind) => op.converges(v, kind)));
  await Promise.all(kinds.map((kind) => op.put("a", { v: "0" }, { kind })));
  const join = (name, election, options) =>
    op.replica(name, { election: { shard: true, ...election }, intercept: as(name), ...options });
  return { op, join, clashes, convergeAll };
}

function spread(op, replicas, sizes) {
  return op.inTime(() => {
    const shares = replicas.map((replica) => replica.working());
    assert.deepEqual(shares.map(({ length }) => length).sort(), sizes);
    assert.equal(new Set(shares.flat()).size, shares.flat().length);
  });
}

describe("sharded replicas", () => {
  it("rebalance as one joins, leaves or is cut off, with never two at work on an entry", async () => {
    const { op, join, clashes, convergeAll } = await useShards(["Ant", "Bee", "Cat", "Dog"]);
    const a = await join("a");
    await spread(op, [a], [4]);
    const b = await join("b");
    await spread(op, [a, b], [2, 2]);
    const c = await join("c");
    await spread(op, [a, b, c], [1, 1, 2]);
    await a.stop();
    await spread(op, [b, c], [2, 2]);
    const heal = b.proxy.answer(() => true, 500);
    c.proxy.answer({ verb: "delete", resource: "leases" }, 500, { times: 1 });
    await spread(op, [b, c], [0, 4]);
    await convergeAll("1");
    const members = async () => (await op.list("Lease")).filter(({ metadata }) => metadata.name.includes(".member-"));
    await op.inTime(async () => assert.deepEqual((await members()).map(({ spec }) => spec.holderIdentity), ["c"]));
    heal();
    await spread(op, [b, c], [2, 2]);
    assert.deepEqual(clashes, []);
  });

  it("regroup at a reload that reaches them one after the other", async () => {
    const { op, join, clashes, convergeAll } = await useShards(["Ant", "Bee"]);
    const replicas = [await join("a", PATIENT), await join("b", PATIENT)];
    await spread(op, replicas, [1, 1]);
    const reload = async ({ runtime }, entries) =>
      runtime.offer(
        { snapshot: snapshotOf(await compile(katalogOf(...entries))), diagnostics: new Diagnostics() },
        true,
      );
    const joined = [op.entries[0], `${op.entry(childNamed("bee"), "Bee")}\ndependsOn: [ant]`];
    for (const [entries, sizes] of [[joined, [0, 2]], [op.entries, [1, 1]]]) {
      for (const replica of replicas) {
        await reload(replica, entries);
        await op.renewals();
        await Promise.all(replicas.map(({ flush }) => flush()));
      }
      await spread(op, replicas, sizes);
      await convergeAll(sizes.join());
    }
    assert.deepEqual(clashes, []);
  });

  it("take turns with unsharded ones", async () => {
    const { op, join, clashes, convergeAll } = await useShards(["Ant", "Bee"]);
    const whole = await join("whole", { ...PATIENT, shard: false });
    await whole.is("healthy");
    const sharded = await join("sharded", PATIENT);
    await sharded.is("standby");
    await op.renewals();
    await sharded.is("standby");
    await whole.stop();
    await sharded.is("healthy");
    const next = await join("next", { ...PATIENT, shard: false });
    await next.is("standby");
    await op.renewals(9);
    assert.deepEqual(next.proxy.writes(), []);
    await sharded.stop();
    await convergeAll("1");
    assert.deepEqual(clashes, []);
  });

  it("aren't held up by one entry whose cache never fills", async () => {
    const { op, join } = await useShards(["Ant", "Bee"]);
    await join("a", {}, { prepare: (proxy) => proxy.hang({ resource: "ants" }) });
    await op.pass(TIMINGS.leaseDurationMs + 1);
    await op.converges("1", "Bee");
  });
});
