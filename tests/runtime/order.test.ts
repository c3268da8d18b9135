import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { configMap, gate, hasValue, inState } from "./support.ts";

const cluster = await useCluster();

describe("dependsOn", () => {
  it("holds up only the dependents of a missing CRD, then starts them in order", async () => {
    const op = await useOperator(cluster);
    await Promise.all(["App", "Free"].map((kind) => op.crd(kind)));
    await op.put("web", { value: "a" });
    await op.start([op.entry(`dependsOn: [base]\n${configMap()}`), op.entry("", "Base"), op.entry("", "Free")]);
    await inState(op, "free", "healthy");
    await inState(op, "base", "waiting", /Kind=Base is not installed/);
    assert.equal((await inState(op, "app", "waiting", /"base", which is not started/)).totalReconciles, 0);

    await op.crd("Base");
    await hasValue(op, "web", "a");
    const started = op.log.records.filter(({ message }) => message.startsWith("Started"));
    assert.deepEqual(started.map(({ crd }) => crd), ["free", "base", "app"]);
  });

  it("tells started from healthy", async () => {
    const op = await useOperator(cluster);
    await Promise.all(["Base", "Eager", "Picky"].map((kind) => op.crd(kind)));
    const allow = op.proxy.answer({ resource: "configmaps" }, 403);
    await op.start([
      op.entry(configMap(), "Base"),
      op.entry("dependsOn: [base]", "Eager"),
      op.entry("dependsOn: { base: healthy }", "Picky"),
    ]);
    await inState(op, "eager", "healthy");
    await inState(op, "picky", "waiting", /"base", which is not healthy/);
    allow();
    await inState(op, "picky", "healthy");
  });

  it("lets reconciles finish at shutdown, while what they depend on keeps working", async () => {
    const op = await useOperator(cluster);
    await Promise.all(["App", "Base", "Free"].map((kind) => op.crd(kind)));
    const { open, reached, intercept } = gate("app");
    const entries = [
      op.entry(`dependsOn: [base]\n${configMap()}`),
      op.entry(configMap(), "Base"),
      op.entry("", "Free"),
    ];
    const { runtime, stop } = await op.start(entries, { intercept });
    await op.put("web", { value: "a" });
    await reached;
    assert.equal(op.report("app").workersActive, 1);

    const stopped = stop();
    await inState(op, "free", "stopped");
    assert.equal(runtime.serving, false);
    await op.put("late", { value: "b" }, { kind: "Base" });
    await hasValue(op, "late", "b");
    open();
    await stopped;
    assert.equal((await op.get("ConfigMap", "web")).data.value, "a");
    const order = op.log.records.filter(({ message }) => message === "Stopped").map(({ crd }) => crd);
    assert.deepEqual(order, ["free", "app", "base"]);
    await eventually(() => op.proxy.openWatches().length === 0);
  });

  it("still stops a dependency when its dependent's hooks fail to close", async () => {
    const op = await useOperator(cluster);
    const hooksFor = ({ entry }) =>
      entry.name === "app" ? { close: () => Promise.reject(new Error("Stuck")) } : undefined;
    await op.start([op.entry("dependsOn: [base]"), op.entry("", "Base")], { hooksFor });
    await op.stop();
    assert.equal(op.report("base").state, "stopped");
    assert.ok(op.log.records.some(({ message }) => message === "Cannot stop the hooks: Stuck"));
  });
});
