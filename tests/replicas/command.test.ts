import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import process from "node:process";
import { start } from "../../mod.ts";
import { electionOf } from "../../src/manager/replicas.ts";
import { inFolder, ork, startOrk } from "../cli/ork.ts";
import { afterTest } from "../support/cleanup.ts";
import { eventually } from "../support/eventually.ts";
import { katalogOf } from "../support/operator.ts";
import { isWork, useReplicas } from "./support.ts";

const cluster = await useCluster();

describe("ork run with leader election", () => {
  it("writes nothing after a pause longer than the Lease, leads again, and releases on SIGTERM", async () => {
    const op = await useReplicas(cluster);
    await inFolder({ "katalog.yaml": katalogOf(...op.entries) }, async (cwd) => {
      const run = startOrk([
        ...[
          "run",
          "--listen=0",
          "--leader-elect",
          "--lease-duration=3s",
          "--renew-deadline=2s",
          "--retry-period=200ms",
        ],
        ...[`--kubeconfig=${op.proxy.kubeconfig}`, `--instance=${op.instance}`, `--lease-namespace=${op.namespace}`],
      ], { cwd });
      afterTest(() => run.stop("SIGKILL"));
      await run.printed("stderr", /Took the Lease/);
      const other = await op.replica("other");
      await other.is("standby");

      // These retries fall due during the pause, so their timers race the deadline's when it ends.
      const busy = { headers: { "retry-after": "1" } };
      const faults = [op.proxy.answer({ resource: "events" }, 429, busy)];
      await op.converges("1");
      faults.push(op.proxy.answer({ resource: "configmaps", verb: "patch" }, 429, busy));
      await op.put("a", { v: "2" });
      await eventually(() => op.proxy.matching({ resource: "configmaps", status: 429 }).length > 0);
      process.kill(run.child.pid, "SIGSTOP");
      // The paused process has a real clock, on which its deadline has to pass.
      const pausedAt = performance.now();
      await op.inTime(() => other.runtime.leader && performance.now() > pausedAt + 3000);
      await op.converges("3");
      for (const heal of faults) heal();
      op.proxy.requests.length = 0;
      process.kill(run.child.pid, "SIGCONT");
      await run.printed("stderr", /The Lease was lost/);
      await op.resyncs(7, other.runtime);
      assert.deepEqual(op.proxy.matching(isWork).map(({ path }) => path), []);

      await other.stop();
      await op.converges("4");
      assert.equal((await run.stop()).code, 0);
      assert.equal((await op.lease()).spec.holderIdentity, "");
    });
  });

  it("refuses settings under which two replicas could write", async () => {
    const cases = [
      [["--lease-duration=10s"], /--lease-duration must be longer than --renew-deadline/],
      [["--retry-period=9s"], /--renew-deadline must be longer than 1.2 times --retry-period/],
      [["--retry-period=0s"], /above zero/],
      [["--shard", "--leader-elect=false"], /--shard needs leader election/],
    ];
    await Promise.all(cases.map(async ([flags, message]) => {
      const { code, stderr } = await ork(["run", ...flags]);
      assert.match(stderr, message);
      assert.equal(code, 2);
    }));
  });

  it("is the default in a pod and with sharding", () => {
    const [pod, laptop] = [true, false].map((inPod) => ({ inPod, namespace: "own" }));
    const timings = { leaseDurationMs: 15_000, renewDeadlineMs: 10_000, retryPeriodMs: 2_000 };
    assert.deepEqual(electionOf({}, pod), { ...timings, shard: false, namespace: "own" });
    assert.equal(electionOf({ leaderElect: false }, pod), undefined);
    assert.equal(electionOf({}, laptop), undefined);
    assert.equal(electionOf({ shard: true, leaseNamespace: "other" }, laptop).namespace, "other");
  });

  it("refuses shards without an election before it connects", async () => {
    const options = { katalog: { text: katalogOf() }, kubeconfig: "/nowhere", shard: true, leaderElect: false };
    await assert.rejects(start(options), /needs leader election/);
  });
});
