import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { planOf } from "../plan/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { startFaultProxy } from "../support/fault-proxy.ts";
import { afterTest } from "../support/cleanup.ts";
import { command, names, operate, remove, settle } from "./support.ts";

const cluster = await useCluster();

const box = (suffix) => ({ onReconcile: { configMaps: [{ name: `{{ .metadata.name }}-${suffix}` }] } });

describe("a second Katalog for one kind", () => {
  it("writes nothing and names the first, until the CRs are handed to it", async () => {
    const op = await operate(cluster, box("first"));
    await op.stop();
    const startFirst = () => op.start(op.entryFor(box("first")), { name: "first" });
    await startFirst();
    await settle(op, "a");
    const plan = await planOf(op, op.entryFor(box("second")));
    assert.deepEqual(plan.lines, ["refuse App a"]);

    const first = await startFirst();
    const proxy = await startFaultProxy(cluster);
    afterTest(() => proxy.stop());
    await op.start(op.entryFor(box("second")), { name: "second", alongside: true, kubeconfig: proxy.kubeconfig });
    await eventually(() => op.report().state === "degraded");
    assert.match(op.report().reason, /The Katalog "first" manages apps.* run: ork release apps\.\S+ --to second /);
    await settle(op, "b");
    await op.replace({ apiVersion: `${op.group}/v1`, kind: "App", metadata: { name: "a" }, spec: { edited: true } });
    await op.ready("a");
    await remove(op, "b");
    await op.resyncs();
    assert.deepEqual(proxy.writes({}), []);
    assert.deepEqual(await names(op, "ConfigMap"), ["a-first"]);

    await first.stop();
    const { stdout } = await command(cluster, op, "release", `apps.${op.group}`, "--to", "second");
    assert.match(stdout, /^Handed 1 of 1 object of apps\.\S+ to the Katalog "second"/);
    await op.gone("ConfigMap", "a-first");
    assert.deepEqual([await names(op, "ConfigMap"), op.report().state], [["a-second"], "healthy"]);
  });

  it("that one CR's author names stops no other CR", async () => {
    const op = await operate(cluster, box("config"));
    const { metadata: { uid } } = await op.put("a");
    await op.ready("a");
    const annotations = { [op.stateKey]: JSON.stringify({ v: 1, uid, katalog: "other" }) };
    await op.patch("App", "a", { metadata: { annotations } });
    await settle(op, "b");
    const { reason } = await op.runtime.operators()[0].inspector.cr(`${op.namespace}/a`);
    assert.deepEqual([reason, op.report().state], ["ManagedElsewhere", "healthy"]);
  });
});
