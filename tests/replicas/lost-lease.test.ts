import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { VirtualClock } from "../support/virtual-clock.ts";
import { isWork, LEASE_WRITES, TIMINGS, useReplicas } from "./support.ts";

const cluster = await useCluster();

describe("a leader", () => {
  it("starts no write once it can't renew, not even a retry or an Event, and can lead again", async () => {
    const op = await useReplicas(cluster);
    const transportClock = new VirtualClock();
    const first = await op.replica("first", { transportClock });
    await first.is("healthy");
    const second = await op.replica("second");
    await second.is("standby");
    await op.renewals(1);
    const busy = { headers: { "retry-after": "1" } };
    const faults = [first.proxy.answer({ resource: "events" }, 429, busy)];
    await op.converges("1");
    faults.push(first.proxy.answer({ resource: "configmaps", verb: "patch" }, 429, busy));
    await op.put("a", { v: "2" });
    for (const resource of ["events", "configmaps"]) {
      await eventually(() => first.proxy.matching({ resource, status: 429 }).length > 0);
    }
    faults.push(first.proxy.answer({ resource: "leases" }, 500));
    await op.pass(TIMINGS.renewDeadlineMs - 1);
    assert.equal(first.runtime.leader, true);
    await op.pass(1);
    assert.equal(first.runtime.leader, false);
    await first.flush();
    const sent = first.proxy.matching(isWork).length;
    // The retries of both writes fall due.
    await transportClock.advance(5000);

    await op.pass(TIMINGS.leaseDurationMs - TIMINGS.renewDeadlineMs - 1);
    assert.deepEqual([second.runtime.leader, second.proxy.writes()], [false, []]);
    await op.pass(2);
    await second.is("healthy");
    await op.until("ConfigMap", "a-app", ({ data }) => data.v === "2");
    await op.resyncs(3, second.runtime);
    await first.flush();
    assert.deepEqual(first.proxy.matching(isWork).slice(sent).map(({ path }) => path), []);
    for (const heal of faults) heal();
    await first.is("standby");
    await second.stop();
    await op.inTime(() => first.runtime.leader);
    await op.converges("1");
    assert.deepEqual([await first.changes("lost"), await first.changes("acquired")], [1, 2]);
  });

  it("makes a deleted Lease again at once, and the standby leaves it alone", async () => {
    const op = await useReplicas(cluster);
    await (await op.replica("first")).is("healthy");
    const second = await op.replica("second");
    await eventually(() => second.reports()[0].leader === "first");
    const { name, uid } = (await op.lease()).metadata;
    await op.delete("Lease", name);
    await op.until("Lease", name, ({ metadata, spec }) => metadata.uid !== uid && spec.holderIdentity === "first");
    assert.deepEqual(second.proxy.writes(), []);
  });

  it("gets its full time when its Lease is deleted behind a standby's stalled watch", async () => {
    const op = await useReplicas(cluster);
    const first = await op.replica("first");
    await first.is("healthy");
    const second = await op.replica("second");
    await eventually(() => second.reports()[0].leader === "first");
    second.stallLeaseWatch();
    second.proxy.before(LEASE_WRITES, async ({ name }) => {
      first.proxy.answer(LEASE_WRITES, 500);
      await op.delete("Lease", name);
    }, { times: 1 });
    await op.pass(TIMINGS.leaseDurationMs + 1);
    assert.deepEqual(await op.list("Lease"), []);

    await op.pass(TIMINGS.leaseDurationMs - 1);
    assert.deepEqual([first.runtime.leader, second.proxy.matching({ ...LEASE_WRITES, status: 201 })], [false, []]);
    await op.pass(2);
    await second.is("healthy");
  });
});
