import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { assertLetGo, command, jobsMade, names, startPods } from "./support.ts";

const cluster = await useCluster();

const WITH_BACKUP = {
  onReconcile: { configMaps: [{ name: "data" }] },
  onDelete: { jobs: [{ name: "backup", image: "x" }] },
};

/** The CR is a Secret, because the garbage collector is slow to learn of a new CRD. */
async function owning(box, childNamespace) {
  const op = await useOperator(cluster, { manualPods: true });
  const apiTypes = { group: "", version: "v1", kind: "Secret" };
  const entry = Object.entries({ name: "s", apiTypes, namespace: op.namespace, resync: "200ms", operatorBox: box });
  const text = entry.map(([key, value]) => `${key}: ${JSON.stringify(value)}`).join("\n");
  op.run = () => op.start(text, { namespaces: childNamespace ? undefined : [op.namespace] });
  await op.run();
  await op.apply({ kind: "Secret", metadata: { name: "owner" } });
  await op.until("ConfigMap", "data", undefined, childNamespace);
  return op;
}

/** Deletes the CR, and waits until Kubernetes has done its part. */
async function cascade(op, propagation, isDown) {
  if (isDown) await op.stop();
  await op.delete("Secret", "owner", { propagation });
  await eventually(async () =>
    !(await op.get("Secret", "owner"))?.metadata.finalizers.some((name) => name !== op.finalizer)
  );
  if (isDown) await op.run();
}

for (const isDown of [false, true]) {
  describe(`a deletion while the runtime is ${isDown ? "down" : "up"}`, () => {
    it("in the foreground runs onDelete before the children go, and leaves nothing", async () => {
      const op = await owning(WITH_BACKUP);
      await cascade(op, "Foreground", isDown);
      await op.until("Job", "backup");
      assert.equal((await op.get("ConfigMap", "data")).metadata.deletionTimestamp, undefined);
      await startPods(op);
      await op.gone("Secret", "owner");
      await eventually(async () => assert.deepEqual(await names(op, "ControllerRevision"), []));
      assert.deepEqual([await names(op, "ConfigMap"), jobsMade(op)], [[], 1]);
    });

    it("that orphans runs onDelete, and lets the children go", async () => {
      const op = await owning(WITH_BACKUP);
      await startPods(op);
      await cascade(op, "Orphan", isDown);
      await op.gone("Secret", "owner");
      assertLetGo(await op.get("ConfigMap", "data"));
      assert.equal(jobsMade(op), 1);
    });

    it("that orphans spares children of which none had a reference", async () => {
      const far = await cluster.namespace("far");
      const op = await owning({ onReconcile: { configMaps: [{ name: "data", namespace: far }] } }, far);
      await cascade(op, "Orphan", isDown);
      await op.gone("Secret", "owner");
      assertLetGo(await op.get("ConfigMap", "data", far));
    });
  });
}

describe("a CR whose finalizer is removed during its cleanup", () => {
  for (const propagation of ["Background", "Orphan"]) {
    it(`lets its Job finish, and its children follow the ${propagation} cascade`, async () => {
      const op = await owning(WITH_BACKUP);
      await cascade(op, propagation, false);
      await op.until("Job", "backup");
      await op.patch("Secret", "owner", { metadata: { finalizers: null } });
      if (propagation === "Orphan") return await eventually(async () => assertLetGo(await op.get("ConfigMap", "data")));
      await op.gone("ConfigMap", "data");
      assert.deepEqual(await names(op, "Job"), ["backup"]);
      await startPods(op);
      await op.gone("Job", "backup");
    });
  }
});

describe("a released CR", () => {
  it("takes its children along with no runtime, though they were anchored", async () => {
    const op = await owning(WITH_BACKUP);
    await op.stop();
    const { code, stderr } = await command(cluster, op, "release", "secrets.", "--namespace", op.namespace);
    assert.deepEqual([code, stderr], [0, ""]);
    await op.delete("Secret", "owner");
    await op.gone("ConfigMap", "data");
  });
});
