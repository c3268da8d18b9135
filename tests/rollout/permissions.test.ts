import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { describe, it } from "node:test";
import { start } from "../../mod.ts";
import { missingIn, useAccount } from "../generate/rbac-support.ts";
import { useFolder } from "../reload/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { useOperator } from "../support/operator.ts";
import { compileAll } from "../support/webhooks.ts";
import { FIXTURES, useRecording } from "../upgrade/upgrade.ts";

const cluster = await useCluster();

describe("a runtime's own permissions", () => {
  it("carry a rollout through restarts, when they are exactly those generated", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    const shop = await cluster.namespace("shop");
    // A retained child has no owner reference, so nothing waits for the API server to learn the kind.
    const entry = (key, value) =>
      op.entry(`
        operatorBox:
          onReconcile:
            configMaps: [{ name: "{{ .metadata.name }}", retain: true, data: { "${key}": "${value}{{ .spec.a }}" } }]`);
    const { proxy } = await useAccount(cluster, op, await compileAll(entry("k", "v1")), { namespaces: [shop] });
    async function run(text, phase, revision) {
      await op.start(text, { kubeconfig: proxy.kubeconfig, namespaces: [shop], inWaves: true });
      await eventually(() => {
        const { rollout } = op.report();
        assert.deepEqual([rollout.phase, rollout.revision, rollout.problem], [phase, revision, undefined]);
      });
    }
    const holds = (name, value) => op.until("ConfigMap", name, ({ data }) => data.k === value, shop);
    for (const name of ["a", "b"]) await op.put(name, { a: "" }, { namespace: shop });
    await run(entry("k", "v1"), "complete", 1);
    await op.until("App", "a", ({ status }) => status.conditions[0].status === "True", shop);
    await holds("b", "v1");

    await run(entry("{{ .metadata.name }} is no key", "v2"), "halted", 2);
    await eventually(async () => (await op.events("RolloutHalted")).length > 0);
    await run(entry("{{ .metadata.name }} is no key", "v2"), "halted", 2);
    await op.put("b", { a: "!" }, { namespace: shop });
    await holds("b", "v1!");
    await run(entry("k", "v3"), "complete", 3);
    await holds("b", "v3!");
    await eventually(() => proxy.writes({ resource: "secrets", verb: "delete", status: 200 }).length === 1);
    assert.deepEqual(proxy.matching({ status: 403, namespace: op.namespace }), []);
  });

  it("still bring a change to the CRs when the first release generated them, and what they lack is named", async () => {
    const up = await useRecording(cluster, "website");
    await up.useRecordedPermissions();
    const { files, katalog } = JSON.parse(readFileSync(new URL("website.json", FIXTURES), "utf8"));
    const texts = Object.fromEntries(files.map(([path, text]) => [path, up.renamed(text)]));
    const folder = useFolder(texts);
    const [{ metadata: { name } }] = up.children.filter(({ kind }) => kind === "Deployment");
    async function run() {
      const options = { kubeconfig: up.traffic.kubeconfig, instance: up.instance, log: up.log };
      const orkestra = await start({ katalog: folder.path(katalog), ...options });
      afterTest(() => orkestra.stop(), { first: true });
      return orkestra;
    }
    const change = (tag) =>
      folder.save(katalog, texts[katalog].replace("{{ .spec.image }}", `{{ .spec.image }}${tag}`));
    async function serves({ url }, tag) {
      await up.until("Deployment", name, ({ spec }) => spec.template.spec.containers[0].image === `nginx:1.27${tag}`);
      await eventually(async () => {
        const { crds: [{ state, rollout }] } = await (await fetch(`${url}/katalog`)).json();
        assert.deepEqual([state, rollout.phase], ["healthy", "complete"]);
        assert.match(rollout.problem, /only in memory.*controllerrevisions/);
      });
    }

    const first = await run();
    await serves(first, "");
    await eventually(() =>
      assert.deepEqual(missingIn(up.log), [
        `list, watch, create, patch on controllerrevisions.apps in namespace "${up.namespace}"`,
        `get, create, delete on secrets in namespace "${up.namespace}"`,
      ])
    );
    change("-reloaded");
    await first.reload();
    await serves(first, "-reloaded");
    await first.stop();
    change("-restarted");
    await serves(await run(), "-restarted");
  });
});
