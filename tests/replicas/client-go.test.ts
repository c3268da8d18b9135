import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { CONTROL_PLANE_PACKAGES } from "../../src/sandbox/packages.ts";
import { findPrograms } from "../../src/sandbox/programs.ts";
import { afterTest } from "../support/cleanup.ts";
import { eventually } from "../support/eventually.ts";
import { renewals, useReplicas } from "./support.ts";

const cluster = await useCluster();
const programs = await findPrograms(CONTROL_PLANE_PACKAGES);

/** client-go's own elector: a kube-controller-manager with next to nothing to do. */
function startElector({ name, namespace }) {
  const child = spawn(programs["kube-controller-manager"], [
    `--kubeconfig=${cluster.kubeconfig}`,
    "--controllers=ttl-controller",
    "--secure-port=0",
    `--leader-elect-resource-name=${name}`,
    `--leader-elect-resource-namespace=${namespace}`,
    "--leader-elect-lease-duration=3s",
    "--leader-elect-renew-deadline=2s",
    "--leader-elect-retry-period=200ms",
  ]);
  const ended = once(child, "close");
  const kill = () => (child.exitCode === null && child.signalCode === null && child.kill("SIGKILL"), ended);
  afterTest(kill);
  let log = "";
  child.stderr.on("data", (text) => log += text);
  return { kill, log: () => log };
}

describe("a Lease shared with client-go", () => {
  it("is respected and handed over in both directions", async () => {
    const op = await useReplicas(cluster);
    const first = await op.replica("first");
    const created = await op.lease();
    const { name } = created.metadata;
    const { acquireTime, renewTime, ...rest } = created.spec;
    assert.deepEqual(rest, { holderIdentity: "first", leaseDurationSeconds: 3, leaseTransitions: 0 });
    for (const time of [acquireTime, renewTime]) assert.match(time, /:\d\d\.\d{6}Z$/);

    const elector = startElector(created.metadata);
    await eventually(() => assert.match(elector.log(), /attempting to acquire/i));
    await renewals(first, 18);
    const kept = (await op.lease()).spec;
    assert.deepEqual([kept.holderIdentity, kept.acquireTime], ["first", acquireTime]);
    await first.stop();
    const theirs = (await op.until("Lease", name, ({ spec }) => !!spec.holderIdentity)).spec;
    assert.equal(theirs.leaseTransitions, 1);

    const second = await op.replica("second");
    await second.is("standby");
    const outlasted = Date.now() + 3500;
    await op.until("Lease", name, ({ spec }) => Date.parse(spec.renewTime) > outlasted);
    assert.deepEqual([second.reports()[0].leader, second.proxy.writes()], [theirs.holderIdentity, []]);
    await elector.kill();
    const { spec } = await op.until("Lease", name, ({ spec }) => spec.holderIdentity === "second");
    assert.equal(spec.leaseTransitions, 2);
    assert.ok(spec.acquireTime > theirs.acquireTime);
  });
});
