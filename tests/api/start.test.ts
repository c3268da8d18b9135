import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, it } from "node:test";
import { start } from "../../mod.ts";
import { folderOf } from "../hooks/support.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { condition, katalogOf, useOperator } from "../support/operator.ts";

const cluster = await useCluster();

/** Starts a runtime through the library for the length of `test`. */
async function hosting(op, options, test) {
  const orkestra = await start({ kubeconfig: op.proxy.kubeconfig, instance: op.instance, log: op.log, ...options });
  try {
    await test(orkestra);
  } finally {
    await orkestra.stop();
  }
  return orkestra;
}

const MODULE = `
  export function reconcile({ cr, child, args }) {
    const { name } = cr.metadata;
    const resources = cr.spec.parts.map((part: string) => (
      { apiVersion: "v1", kind: "ConfigMap", metadata: { name: part }, data: { text: "{{ .metadata.name }}" } }
    ));
    const status = { seen: child("ConfigMap", name + "-config")?.data.word, ...cr.spec.status };
    return { values: { word: args.word }, resources, status };
  }
  export function finalize({ cr, children }) {
    if (!cr.spec.release) throw new Error("Holding " + children.length);
  }`;

function entryOf(op, more = "") {
  return op.entry(`
    operatorBox:
      ${more}
      hooks: { module: ./hooks.ts, args: { word: hello } }
      onReconcile:
        configMaps:
          - data: { word: "{{ .hook.word }}" }`);
}

describe("start", () => {
  it("runs a module's values, resources, status and finalize", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    const folder = folderOf({ "hooks.ts": MODULE, "katalog.yaml": katalogOf(entryOf(op)) });
    await hosting(op, { katalog: join(folder, "katalog.yaml") }, async () => {
      await op.put("web", { parts: ["a", "b"], status: { extra: 1 } });
      await op.until("App", "web", ({ status }) => status?.seen === "hello" && status.extra === 1);
      assert.deepEqual((await op.until("ConfigMap", "b")).data, { text: "{{ .metadata.name }}" });

      await op.put("web", { parts: 1 });
      assert.match((await op.condition("web", "Ready", "False")).message, /hook failed: TypeError.*\(hooks.ts:4\)/);
      assert.equal((await op.get("App", "web")).status.extra, 1);
      assert.ok(await op.get("ConfigMap", "b"));

      await op.put("web", { parts: ["a"] });
      await op.gone("ConfigMap", "b");
      await op.until("App", "web", ({ status }) => status.extra === undefined);

      await op.delete("App", "web");
      const held = await op.until(
        "App",
        "web",
        (cr) => /finalize hook failed: Holding 2/.test(condition(cr, "Ready").message),
      );
      assert.deepEqual(held.metadata.finalizers, [op.finalizer]);
      await op.patch("App", "web", { spec: { release: true } });
      await op.gone("App", "web");
      await op.gone("ConfigMap", "a");
    });
  });

  it("runs only the hook with default: false", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    const katalog = { text: katalogOf(entryOf(op, "default: false")), directory: folderOf({ "hooks.ts": MODULE }) };
    await hosting(op, { katalog }, async () => {
      await op.put("web", { parts: ["a"] });
      await op.ready("web");
      assert.ok(await op.get("ConfigMap", "a"));
      assert.equal(await op.get("ConfigMap", "web-config"), undefined);
    });
  });

  it("runs in-process hooks inside middleware, honours requeueAfter, and stops", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    await op.put("web", { size: 1 });
    await op.put("paused");
    const seen = [];
    const sizes = [];
    function reconcile({ cr }) {
      sizes.push(cr.spec.size++);
      if (sizes.length === 1) throw new Error("Not yet");
      return { requeueAfter: "20ms" };
    }
    const middleware = [
      ({ entry }, next) => next().catch((error) => void seen.push(`${entry}: ${error.message}`)),
      ({ cr }, next) => cr?.metadata.name === "paused" ? undefined : next(),
    ];
    const katalog = { text: katalogOf(op.entry("", "App", { resync: "1h" })) };
    const { url } = await hosting(op, { katalog, hooks: { app: { reconcile } }, middleware }, async ({ url }) => {
      await eventually(() => sizes.length > 10);
      assert.match(await (await fetch(`${url}/metrics`)).text(), /controller_reconcile_total\{.*"error"\} 1\n/);
    });
    assert.deepEqual([...new Set(sizes)], [1]);
    assert.deepEqual(seen, ["app: The reconcile hook failed: Not yet"]);
    assert.equal((await op.get("App", "paused")).status, undefined);
    await assert.rejects(fetch(`${url}/metrics`));
  });

  it("refuses bad options by name", async () => {
    const katalog = { text: katalogOf("name: app\napiTypes: { kind: ConfigMap }") };
    for (
      const [options, message] of [
        [{ katalog: [] }, /names no Katalog/],
        [{ katalog: "missing.yaml" }, /Cannot read "missing.yaml"/],
        [{ katalog: katalog.text }, /as \{ text \}/],
        [{ katalog: { text: `${katalog.text}      wokers: 1\n` } }, /<text 1>:8:7: error: .*wokers/],
        [{ hooks: { apps: { reconcile() {} } } }, /hooks for "apps".*Did you mean "app"/],
        [{ hooks: { app: {} } }, /neither a "reconcile" nor/],
        [{ instance: "Blue" }, /The instance "Blue" must be/],
        [{}, /no-such-kubeconfig/],
      ]
    ) await assert.rejects(start({ katalog, kubeconfig: "no-such-kubeconfig", ...options }), message);
  });
});
