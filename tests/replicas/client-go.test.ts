import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { CONTROL_PLANE_PACKAGES } from "../../src/tools/local-cluster/packages.ts";
import { findPrograms } from "../../src/tools/local-cluster/programs.ts";
import { afterTest } from "../support/cleanup.ts";
import { eventually } from "../support/eventually.ts";
import { useReplicas } from "./support.ts";

const cluster = await useCluster();
/** client-go times this Lease on a real clock. */
const OURS = { leaseDurationMs: 8000, renewDeadlineMs: 6000, retryPeriodMs: 2000 };
const programs = await findPrograms(CONTROL_PLANE_PACKAGES);

/** client-go's own elector: a kube-controller-manager with next to nothing to do. */
function startElector({ name, namespace }) {
  const child = spawn(programs["kube-controller-manager"], [
    `--kubeconfig=${cluster.kubeconfig}`,
    "--controllers=ttl-controller",
    "--secure-port=0",
    `--leader-elect-resource-name=${name}`,
    `--leader-elect-resource-namespace=${namespace}`,
    "--leader-elect-lease-duration=60s",
    "--leader-elect-renew-deadline=50s",
    "--vmodule=leaderelection=4",
    "--leader-elect-retry-period=200ms",
  ]);
  const ended = once(child, "close");
  const kill = () => (child.exitCode === null && child.signalCode === null && child.kill("SIGKILL"), ended);
  afterTest(kill);
  let log = "";
  child.stderr.on("data", (text) => log += text);
  return { kill, log: () => log, refusals: () => log.match(/is held by/g)?.length ?? 0 };
}

describe("a Lease shared with client-go", () => {
  it("is respected and handed over in both directions", async () => {
    const op = await useReplicas(cluster);
    const first = await op.replica("first", { election: OURS });
    const created = await op.lease();
    const { name } = created.metadata;
    const { acquireTime, renewTime, ...rest } = created.spec;
    assert.deepEqual(rest, { holderIdentity: "first", leaseDurationSeconds: 8, leaseTransitions: 0 });
    for (const time of [acquireTime, renewTime]) assert.match(time, /:\d\d\.\d{6}Z$/);

    const elector = startElector(created.metadata);
    await eventually(() => assert.match(elector.log(), /attempting to acquire/i));
    for (const end = performance.now() + OURS.leaseDurationMs + 500; performance.now() < end;) {
      const before = elector.refusals();
      await op.renewals(1);
      await eventually(() => elector.refusals() > before);
    }
    const kept = (await op.lease()).spec;
    assert.deepEqual([kept.holderIdentity, kept.acquireTime], ["first", acquireTime]);
    await first.stop();
    const theirs = (await op.until("Lease", name, ({ spec }) => !!spec.holderIdentity)).spec;
    assert.equal(theirs.leaseTransitions, 1);

    const second = await op.replica("second");
    await second.is("standby");
    for (let passed = 0; passed <= 60_000; passed += 20_000) {
      const version = Number((await op.lease()).metadata.resourceVersion);
      await eventually(() => second.lastSeenVersion() > version);
      await op.pass(20_000);
    }
    assert.deepEqual([second.reports()[0].leader, second.proxy.writes()], [theirs.holderIdentity, []]);
    await elector.kill();
    await op.inTime(() => op.pass(20_000).then(() => second.runtime.leader));
    const { spec } = await op.until("Lease", name, ({ spec }) => spec.holderIdentity === "second");
    assert.equal(spec.leaseTransitions, 2);
    assert.ok(spec.acquireTime > theirs.acquireTime);
  });
});
