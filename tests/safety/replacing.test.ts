import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { deletions, names, operate, startPods, untilEvent } from "./support.ts";

const cluster = await useCluster();

const CONFIG = { name: "config-{{ .spec.v }}" };
const MOUNTS_CONFIG = { image: "app", volumes: [{ name: "config", configMap: CONFIG }] };

/** Ready when the CR says so, which spares the test from steering pods. */
const READY = { readyWhen: ["{{ has .self.metadata.name .spec.ready }}"] };

describe("a replaced child", () => {
  it("that is a workload stays, with what it mounts, until its successor is ready, across a restart", async () => {
    const op = await operate(cluster, {
      onReconcile: { configMaps: [CONFIG], deployments: [{ name: "app-{{ .spec.v }}", ...MOUNTS_CONFIG, ...READY }] },
    }, { manualPods: true });
    await op.put("a", { v: 1, ready: ["app-1"] });
    await op.ready("a");
    await op.put("a", { v: 2, ready: [] });
    await untilEvent(op, "Kept", /Keeping Deployment \S+\/app-1 until Deployment \S+\/app-2 is ready/);
    await op.restart();
    await op.assertQuiet();
    assert.deepEqual(deletions(op), []);

    await op.put("a", { v: 2, ready: ["app-2"] });
    await op.ready("a");
    assert.deepEqual(deletions(op).sort(), ["app-1", "config-1"]);
  });

  it("waits for a successor of another kind, but not for a sibling that was unready before", async () => {
    const sick = { name: "sick", image: "app", ...READY };
    const op = await operate(cluster, {
      onReconcile: {
        deployments: [sick, { name: "worker", image: "app", when: ["{{ .spec.worker }}"] }, {
          name: "old",
          image: "app",
        }],
      },
    }, { manualPods: true });
    await op.put("a", { worker: true, ready: [] });
    await op.until("Deployment", "worker");
    await op.put("a", { worker: false, ready: [] });
    await op.gone("Deployment", "worker");

    await op.restart({ onReconcile: { deployments: [sick], statefulSets: [{ name: "new", image: "app", ...READY }] } });
    await untilEvent(op, "Kept", /\/old until StatefulSet \S+\/new is ready/);
    await op.put("a", { ready: ["new"] });
    await op.gone("Deployment", "old");
  });

  it("that a workload mounted stays until that has rolled out", async () => {
    const op = await operate(cluster, {
      onReconcile: { configMaps: [CONFIG], deployments: [{ name: "app", ...MOUNTS_CONFIG, ...READY }] },
    }, { manualPods: true });
    await op.put("a", { v: 1, ready: ["app"] });
    await op.ready("a");
    await op.put("a", { v: 2, ready: [] });
    await untilEvent(op, "Kept", /config-1 until Deployment \S+\/app is ready/);
    await op.put("a", { v: 2, ready: ["app"] });
    await op.gone("ConfigMap", "config-1");
  });

  it("that is a running Job stays, with what it mounts, until it has ended", async () => {
    const op = await operate(cluster, {
      onReconcile: {
        configMaps: [CONFIG, { name: "unused-{{ .spec.v }}" }],
        secrets: [{ name: "token", when: ["{{ eq .spec.v 1 }}"] }],
        jobs: [{ name: "migrate-{{ .spec.v }}", ...MOUNTS_CONFIG, envFrom: [{ secretRef: { name: "token" } }] }],
      },
    }, { manualPods: true });
    await op.put("a", { v: 1 });
    await op.until("Job", "migrate-1");
    await op.put("a", { v: 2 });
    await op.gone("ConfigMap", "unused-1");
    await op.assertQuiet();
    assert.deepEqual(deletions(op), ["unused-1"]);

    await startPods(op);
    await Promise.all([op.gone("Job", "migrate-1"), op.gone("ConfigMap", "config-1"), op.gone("Secret", "token")]);
    assert.deepEqual(await names(op, "Job"), ["migrate-2"]);
  });
});
