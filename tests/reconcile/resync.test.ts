import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { useOperator } from "../support/operator.ts";

const cluster = await useCluster();

const COPY = 'onReconcile: { configMaps: [{ name: copy, data: { text: "{{ .spec.text }}" } }] }';

async function converged(box, options) {
  const op = await useOperator(cluster);
  await op.crd();
  await op.apply({ kind: "ConfigMap", metadata: { name: "source" }, data: { text: "one" } });
  await op.start(op.entry(`operatorBox: { ${box} }`), options);
  await op.put("app", { text: "one" });
  await op.ready("app");
  await op.resyncs();
  return op;
}

function holds(op, text) {
  return op.until("ConfigMap", "copy", ({ data }) => data.text === text);
}

describe("a resync", () => {
  it("renders nothing while the CR and its children are unchanged", async () => {
    const op = await converged(COPY);
    const { revision } = op.runtime.operators()[0];
    const { vars } = revision;
    let renders = 0;
    Object.defineProperty(revision, "vars", { get: () => (renders++, vars) });
    await op.resyncs();
    assert.equal(renders, 0);

    await op.patch("ConfigMap", "copy", { data: { text: "edited" } });
    await holds(op, "one");
    assert.notEqual(renders, 0);
  });

  it("catches up with a change whose own pass never ran", async () => {
    let skips = 0;
    const intercept = (_, next) => skips-- > 0 ? Promise.resolve({ result: "done" }) : next();
    const op = await converged(COPY, { intercept });
    async function unseen(change) {
      skips = Infinity;
      await change();
      await op.resyncs();
      skips = 0;
    }
    await unseen(() => op.put("app", { text: "two" }));
    await holds(op, "two");
    await op.resyncs();
    await unseen(() => op.patch("ConfigMap", "copy", { data: { text: "edited" } }));
    await holds(op, "two");
    await op.resyncs();
    await unseen(() => op.delete("ConfigMap", "copy"));
    await holds(op, "two");
  });

  it("keeps following what the CR reads", async () => {
    const cross = "cross: [{ apiVersion: v1, kind: ConfigMap, selector: { name: source }, as: source }]";
    const op = await converged(`${cross}, ${COPY.replace(".spec.text", ".cross.source.data.text")}`);
    await op.patch("ConfigMap", "source", { data: { text: "two" } });
    await holds(op, "two");
  });
});
