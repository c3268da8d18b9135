import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { ownNamespaceOf } from "../../src/tools/generate/bundle/namespace.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { useOrk } from "./cli-support.ts";
import { body, useFleet } from "./support.ts";

const cluster = await useCluster();

async function useHalted() {
  const fleet = await useFleet(cluster, 3);
  await fleet.run(body("refuse"));
  await fleet.reaches({ phase: "halted" });
  await fleet.op.stop();
  return { fleet, op: fleet.op, ...await useOrk(cluster, fleet) };
}

async function assertGone(op, objects) {
  for (const { kind, metadata: { name, namespace } } of objects) await op.gone(kind, name, namespace);
}

describe("ork release", () => {
  it("removes the rollout and its Secrets, but not one that serves other namespaces", async () => {
    const { fleet, op, ork, crd, proxy } = await useHalted();
    const stored = [await fleet.stateObject(), ...await fleet.secrets()];
    assert.equal(stored.length, 3);
    const [dry, partial] = await Promise.all([ork("release", crd, "--dry-run"), ork("release", crd, "-n", "default")]);
    assert.match(dry.stdout, /Would remove the rollout default\/orkestra-rollout-/);
    assert.match(partial.stderr, /is left in place: Its runtime watches other namespaces too.*without --namespace/);
    assert.deepEqual(proxy.writes({}), []);

    proxy.answer({ resource: "secrets" }, 403, { times: 1 });
    assert.match((await ork("release", crd)).stderr, /warning: The rollout "default\/.*" is left in place/);
    assert.equal(JSON.parse((await ork("release", crd, "-o", "json")).stdout).rollouts.length, 1);
    await assertGone(op, stored);
  });

  /** The halt holds, and the other CRs are served from the copied revision. */
  async function assertStillHalted(fleet) {
    await fleet.op.put("app-01", { suffix: "-edited" });
    await fleet.op.until("ConfigMap", "app-01", ({ data }) => data.value === "v1-edited");
    await fleet.reaches({ phase: "halted", revision: 2, stable: 1 });
    assert.deepEqual(await fleet.notReady(), ["app-00"]);
    await eventually(async () => assert.equal((await fleet.secrets()).length, 2));
  }

  it("--to keeps a halt for a bundle that waits in its own namespace, or hands nothing over", async () => {
    const { fleet, op, ork, crd, proxy } = await useHalted();
    async function bundleOf(name) {
      const namespace = ownNamespaceOf(name, op.instance);
      await op.apply({ kind: "Namespace", metadata: { name: namespace } });
      const { kubeconfig, stop } = await startFaultProxy(cluster, { namespace });
      afterTest(stop);
      return { name, kubeconfig };
    }
    await bundleOf("first");
    const moved = await ork("release", crd, "--to=first", `--to-namespace=${ownNamespaceOf("first", op.instance)}`);
    assert.match(moved.stdout, /Handed the rollout default\//);
    proxy.requests.length = 0;
    const stored = [await fleet.stateObject(), ...await fleet.secrets()];
    const renamed = await bundleOf("renamed");
    await fleet.run(body("refuse"), renamed);

    const [dry, lost] = await Promise.all([
      ork("release", crd, "--to=renamed", "--dry-run"),
      ork("release", crd, "--to=renamed", "--to-namespace=nowhere"),
    ]);
    assert.match(dry.stdout, /Would hand the rollout/);
    assert.match(lost.stderr, /so no object was handed over: The namespace "nowhere" doesn't exist/);
    assert.deepEqual(proxy.writes({}).map(({ status }) => status), [404]);

    const { stdout, stderr } = await ork("release", crd, "--to=renamed");
    assert.match(stdout + stderr, /^Handed 3 of 3 objects .*\nHanded the rollout .*\n$/);
    await assertGone(op, stored);
    await assertStillHalted(fleet);
    await fleet.run(body("v3"), renamed);
    await fleet.reaches({ phase: "complete", revision: 3 });
    await op.stop();
  });

  it("--to replaces a state that serves no CR", async () => {
    const { fleet, op, ork, crd } = await useHalted();
    await fleet.run(`labelSelector: team=other\n${body("refuse")}`, { name: "renamed" });
    await fleet.reaches({ phase: "complete", revision: 1 });
    await op.stop();
    assert.match((await ork("release", crd, "--to=renamed")).stdout, /Handed the rollout/);
    await fleet.run(body("refuse"), { name: "renamed" });
    await assertStillHalted(fleet);
  });
});
