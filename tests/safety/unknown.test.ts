import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { useCluster } from "../support/cluster.ts";
import { deletions, names, operate, scriptedHook, settle } from "./support.ts";

const cluster = await useCluster();

const configMap = (name) => ({ apiVersion: "v1", kind: "ConfigMap", metadata: { name } });

async function withHook(box, first) {
  const op = await operate(cluster, box);
  const results = { next: first };
  const restart = () => op.start(op.entryFor(box), scriptedHook(results));
  await restart();
  return { op, results, restart };
}

describe("a hook's result", () => {
  it("without resources leaves its children and its status be, and an empty list prunes", async () => {
    const box = { onReconcile: { configMaps: [{ name: "declared-{{ .spec.v }}" }] } };
    const { op, results, restart } = await withHook(box, { resources: [configMap("returned")], status: { id: "7" } });
    await settle(op, "a", { v: 1 });
    results.next = { requeueAfterMs: 1000 };
    await restart();
    await settle(op, "a", { v: 2 });
    await op.assertQuiet();
    assert.deepEqual(await names(op, "ConfigMap"), ["declared-2", "returned"]);
    assert.equal((await op.get("App", "a")).status.id, "7");

    results.next = { resources: [], status: {} };
    await op.gone("ConfigMap", "returned");
    await op.until("App", "a", ({ status }) => status.id === undefined);
  });

  it("without values neither prunes nor empties what reads them", async () => {
    const { op, results } = await withHook({
      vars: { token: "{{ .hook.token }}" },
      onReconcile: {
        configMaps: [
          { name: "reads", data: { direct: "{{ .hook.token }}" } },
          { name: "through", data: { variable: "{{ .vars.token }}" } },
          { name: "guarded", when: ["{{ .hook.token }}"] },
          { name: "{{ .hook.token }}" },
        ],
        secrets: [{ name: "{{ .item }}", forEach: { field: "hook.list" } }],
      },
    }, { values: { token: "t", list: ["x"] } });
    await settle(op, "a");
    const before = [await op.list("ConfigMap"), await op.list("Secret")];
    results.next = {};
    assert.match((await op.condition("a", "Reconciling")).message, /is waiting for \.hook\./);
    await op.assertQuiet();
    assert.deepEqual([await op.list("ConfigMap"), await op.list("Secret")], before);

    results.next = { values: { token: "t" } };
    await op.gone("Secret", "x");
  });
});

describe("a read of a child that is switched off", () => {
  it("gets its default, and without one costs no child that exists", async () => {
    const op = await operate(cluster, {
      onReconcile: {
        services: [{ id: "cache", name: "cache", port: 1, when: ["{{ .spec.cache }}"] }],
        configMaps: [
          {
            name: "{{ .metadata.name }}-lenient",
            data: { ip: '{{ .children.cache.spec.clusterIP | default "none" }}' },
          },
          { name: "{{ .metadata.name }}-strict", data: { ip: "{{ .children.cache.spec.clusterIP }}" } },
        ],
      },
    });
    await settle(op, "a", { cache: true });
    await op.put("a", { cache: false });
    await op.until("ConfigMap", "a-lenient", ({ data }) => data.ip === "none");
    assert.match((await op.condition("a", "Reconciling")).message, /a-strict is waiting for \.children\.cache/);
    await settle(op, "b", { cache: false });
    assert.deepEqual(await names(op, "ConfigMap"), ["a-lenient", "a-strict", "b-lenient"]);
    assert.deepEqual(deletions(op), ["cache"]);
  });
});

describe("a child whose kind is misspelt", () => {
  it("costs no child, though one that is switched off still goes", async () => {
    const box = (kind) => ({
      onReconcile: { custom: [{ ...configMap("c"), kind }], secrets: [{ name: "s", when: ["{{ .spec.on }}"] }] },
    });
    const op = await operate(cluster, box("ConfigMap"));
    await settle(op, "a", { on: true });
    await op.restart(box("ConfigMop"));
    await op.put("a", { on: false });
    await op.gone("Secret", "s");
    await op.assertQuiet();
    assert.deepEqual(deletions(op), ["s"]);
  });
});
