import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { accountFor, childNamed, LEASE_VERBS, LEASE_WRITES, useReplicas } from "./support.ts";

const cluster = await useCluster();

const SYSTEM = "orkestra-system";
const LAPTOP = { place: "laptop", election: false };
/** The least and the most that a runtime waits for a standby to take over. */
const [HANDOVER_MS, LONGEST_HANDOVER_MS] = [5000, 7000];

const leaseRequests = ({ proxy }) =>
  proxy.matching({ resource: "leases" }).map(({ verb, namespace = "all" }) => `${verb} ${namespace}`);

describe("a runtime without election, beside a leader", () => {
  it("writes nothing, names the leader, waits out a handover, and carries on when nobody leads", async () => {
    const op = await useReplicas(cluster);
    const leader = await op.foreignLeader(SYSTEM);
    await op.put("a", { v: "1" });
    const laptop = await op.replica("laptop", LAPTOP);
    await eventually(() => laptop.reports()[0].resourceCount === 1);
    await leader.leadFor(60_000);
    const [{ state, reason, leader: holder }] = laptop.reports();
    assert.deepEqual([state, reason, holder], ["standby", leader.reason, "pod-1"]);
    const warnings = op.log.records.filter(({ level }) => level === "warn").map(({ message }) => message);
    assert.deepEqual(warnings, [`Standing by, and writing nothing: ${leader.reason}`]);
    assert.deepEqual(leaseRequests(laptop), ["list all", "watch all"]);
    assert.equal(
      laptop.proxy.matching({ resource: "leases" })[1].query.fieldSelector,
      "metadata.namespace!=kube-node-lease",
    );

    await leader.release();
    await op.pass(HANDOVER_MS - 1);
    assert.equal(laptop.runtime.leader, false);
    await leader.renew("pod-2");
    await op.pass(LONGEST_HANDOVER_MS);
    assert.deepEqual([laptop.reports()[0].leader, laptop.proxy.writes()], ["pod-2", []]);

    await leader.release();
    await op.pass(LONGEST_HANDOVER_MS);
    await op.until("ConfigMap", "a-app");
    await laptop.is("healthy");
    const asked = leaseRequests(laptop);
    await op.pass(60_000);
    assert.deepEqual(leaseRequests(laptop), asked);
  });

  it("stops in the middle of a reconcile when a leader appears, and carries on after it has died", async () => {
    const op = await useReplicas(cluster);
    const [entered, resumed] = [Promise.withResolvers(), Promise.withResolvers()];
    const intercept = (_, next) => (entered.resolve(), resumed.promise.then(next));
    const laptop = await op.replica("laptop", { ...LAPTOP, intercept });
    await op.put("a", { v: "1" });
    await entered.promise;
    const written = laptop.proxy.writes().length;
    await op.foreignLeader(await cluster.namespace("elsewhere"));
    resumed.resolve();
    await eventually(() => laptop.working().length === 0);
    await op.pass(15_000 + HANDOVER_MS - 1);
    await laptop.flush();
    assert.deepEqual([laptop.reports()[0].state, laptop.proxy.writes().slice(written)], ["standby", []]);
    await op.pass(LONGEST_HANDOVER_MS - HANDOVER_MS + 1);
    await op.until("ConfigMap", "a-app");
  });

  it("waits three seconds for a Lease that looks stale, and for good if it is renewed by a slow clock", async () => {
    for (const isAlive of [false, true]) {
      const op = await useReplicas(cluster);
      const leader = await op.foreignLeader(op.namespace, { skewMs: -3_600_000 });
      const { runtime } = await op.replica("laptop", LAPTOP);
      await op.pass(2999);
      assert.equal(runtime.leader, false);
      if (isAlive) await leader.renew();
      await op.pass(1);
      assert.equal(runtime.leader, !isAlive);
    }
  });

  it("doesn't wait for a Lease that was released", async () => {
    const op = await useReplicas(cluster);
    await (await op.foreignLeader(op.namespace)).release();
    await op.replica("laptop", LAPTOP);
    await op.converges("1");
  });

  it("doesn't take a stalled watch or a failed read for the leader's death", async () => {
    const op = await useReplicas(cluster);
    const leader = await op.foreignLeader(op.namespace);
    const laptop = await op.replica("laptop", LAPTOP);
    await op.put("a", { v: "1" });
    laptop.stallLeaseWatch();
    await leader.leadFor(60_000);
    assert.equal(laptop.runtime.leader, false);
    const heal = laptop.proxy.answer({ resource: "leases" }, 500);
    await op.pass(60_000);
    assert.deepEqual([laptop.runtime.leader, laptop.proxy.writes()], [false, []]);
    heal();
    await op.inTime(() => laptop.runtime.leader);
    await op.until("ConfigMap", "a-app");
  });

  it("looks in the context's namespace when it may not look everywhere", async () => {
    const op = await useReplicas(cluster);
    const leader = await op.foreignLeader(op.namespace);
    const token = await accountFor(cluster, op, op.namespace, ["list", "watch"]);
    const laptop = await op.replica("laptop", { ...LAPTOP, token, namespaces: [op.namespace] });
    await leader.leadFor(60_000);
    assert.equal(laptop.reports()[0].reason, leader.reason);
    const expected = ["list all", `list ${SYSTEM}`, `list ${op.namespace}`, `watch ${op.namespace}`];
    await eventually(() => assert.deepEqual(leaseRequests(laptop).sort(), expected.sort()));
  });
});

describe("a runtime in a pod", () => {
  it("ignores a tenant's Lease, and gives up its own for one in orkestra-system", async () => {
    const op = await useReplicas(cluster);
    await op.foreignLeader(await cluster.namespace("tenant"));
    const pod = await op.replica("pod", { place: "pod" });
    await op.converges("1");
    const leader = await op.foreignLeader(SYSTEM);
    await eventually(async () => assert.equal((await op.lease()).spec.holderIdentity, ""));
    const written = pod.proxy.writes().length;
    await op.put("a", { v: "2" });
    await leader.leadFor(30_000);
    assert.deepEqual([pod.reports()[0].reason, pod.proxy.writes().slice(written)], [leader.reason, []]);
    await leader.release();
    await op.pass(LONGEST_HANDOVER_MS);
    await op.until("ConfigMap", "a-app", ({ data }) => data.v === "2");
  });

  it("says nothing if it may not look in orkestra-system, and hands over to its own replica at once", async () => {
    const op = await useReplicas(cluster);
    const token = await accountFor(cluster, op, op.namespace, LEASE_VERBS);
    const first = await op.replica("first", { place: "pod", token, namespaces: [op.namespace] });
    await first.is("healthy");
    const second = await op.replica("second", { place: "pod", token, namespaces: [op.namespace] });
    await op.renewals(30);
    await first.stop();
    await second.is("healthy");
    assert.deepEqual(second.proxy.matching({ namespace: SYSTEM }).map(({ status }) => status), [403]);
    assert.deepEqual(op.log.records.filter((record) => record.level === "warn" && /lease/i.test(record.message)), []);
  });
});

describe("two elected runtimes", () => {
  it("leave the first at work when their Leases are in different namespaces, even if it is sharded", async () => {
    const op = await useReplicas(cluster);
    const first = await op.replica("first", { place: "laptop", election: { shard: true } });
    await first.is("healthy");
    const second = await op.replica("second", {
      place: "laptop",
      election: { namespace: await cluster.namespace("op") },
    });
    await op.converges("1");
    await op.renewals(30);
    assert.deepEqual([second.reports()[0].leader, second.proxy.writes()], ["first", []]);
    await first.stop();
    await op.pass(LONGEST_HANDOVER_MS);
    await op.converges("2");
  });

  it("settle on one when they take their Leases at the same moment", async () => {
    const op = await useReplicas(cluster);
    await op.put("a", { v: "1" });
    const gates = [];
    const prepare = (proxy) => gates.push(proxy.hang(LEASE_WRITES));
    const both = [];
    for (const namespace of [op.namespace, await cluster.namespace("op")]) {
      both.push(await op.replica(namespace, { place: "laptop", election: { namespace }, prepare }));
    }
    await eventually(() => both.every(({ proxy }) => proxy.writes().length > 0));
    for (const open of gates) open();
    await op.inTime(() => both.some(({ runtime }) => runtime.leader));
    await op.renewals(30);
    await op.until("ConfigMap", "a-app");
    assert.deepEqual(both.map(({ runtime }) => runtime.leader).sort(), [false, true]);
  });

  it("of different Katalogs run side by side, unless both manage one kind", async () => {
    const op = await useReplicas(cluster, ["Ant", "Bee"]);
    const join = (name, entry) => op.replica(name, { place: "pod", name, entries: [entry] });
    await (await join("ants", op.entries[0])).is("healthy");
    await (await join("bees", op.entries[1])).is("healthy");
    await (await join("watcher", op.entry("", "Ant"))).is("healthy");
    const late = await join("more-ants", op.entry(childNamed("other"), "Ant"));
    await op.converges("1", "Ant");
    await op.renewals(30);
    assert.match(late.reports()[0].reason, /^"ants" leads for the Katalog "ants", with the Lease /);
    assert.deepEqual(late.proxy.writes(), []);
  });
});
