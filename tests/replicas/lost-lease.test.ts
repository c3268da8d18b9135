import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { isWork, LEASE_WRITES, PATIENT, renewals, TIMINGS, useReplicas } from "./support.ts";

const cluster = await useCluster();

describe("a leader", () => {
  it("starts no write once it can't renew, not even a retry or an Event, and can lead again", async () => {
    const op = await useReplicas(cluster);
    const first = await op.replica("first");
    await first.is("healthy");
    const second = await op.replica("second");
    await second.is("standby");
    const busy = { headers: { "retry-after": "1" } };
    const faults = [first.proxy.answer({ resource: "events" }, 429, busy)];
    await op.converges("1");
    faults.push(first.proxy.answer({ resource: "configmaps", verb: "patch" }, 429, busy));
    await op.put("a", { v: "2" });
    for (const resource of ["events", "configmaps"]) {
      await eventually(() => first.proxy.matching({ resource, status: 429 }).length > 0);
    }
    faults.push(first.proxy.answer({ resource: "leases" }, 500));
    await second.is("healthy");
    await op.until("ConfigMap", "a-app", ({ data }) => data.v === "2");
    await renewals(second, 7);

    const renewedAt = first.proxy.matching({ ...LEASE_WRITES, status: [200, 201] }).at(-1).at;
    const inTransitMs = 400;
    const late = first.proxy.matching(isWork).filter(({ at }) =>
      at > renewedAt + TIMINGS.renewDeadlineMs + inTransitMs
    );
    assert.deepEqual(late.map(({ path }) => path), []);
    assert.ok(second.proxy.matching(isWork)[0].at >= renewedAt + TIMINGS.leaseDurationMs);
    for (const heal of faults) heal();
    await first.is("standby");
    await second.stop();
    await op.converges("1");
    assert.deepEqual([await first.changes("lost"), await first.changes("acquired")], [1, 2]);
  });

  it("makes a deleted Lease again at once, and the standby leaves it alone", async () => {
    const op = await useReplicas(cluster);
    const election = { ...PATIENT, retryPeriodMs: 80_000 };
    await (await op.replica("first", { election })).is("healthy");
    const second = await op.replica("second", { election });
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
    second.proxy.delayWatchEvents({ resource: "leases" });
    let deletedAt;
    second.proxy.before(LEASE_WRITES, async ({ name }) => {
      first.proxy.answer(LEASE_WRITES, 500);
      await op.delete("Lease", name);
      deletedAt = performance.now();
    }, { times: 1 });
    await second.is("healthy");
    assert.equal(first.runtime.leader, false);
    assert.ok(second.proxy.matching({ ...LEASE_WRITES, status: 201 })[0].at >= deletedAt + TIMINGS.leaseDurationMs);
  });
});
