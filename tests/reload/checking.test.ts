import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { start } from "../../mod.ts";
import { ork } from "../cli/ork.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { katalogOf, recordingLogger, useOperator } from "../support/operator.ts";
import { runOrk, useFolder } from "./support.ts";

const cluster = await useCluster();

const specOf = (...names) => ({
  type: "object",
  properties: Object.fromEntries(names.map((name) => [name, { type: "boolean" }])),
});
const guarded = (path) => `operatorBox: { onReconcile: { configMaps: [{ name: kept, when: ["{{ ${path} }}"] }] } }`;
const TYPO = /\.spec has no field "enabeld"/;

async function host(op, katalog, options = {}) {
  const settings = { kubeconfig: op.proxy.kubeconfig, instance: op.instance, namespaces: [op.namespace] };
  const orkestra = await start({ katalog, log: recordingLogger(), ...settings, ...options });
  afterTest(() => orkestra.stop(), { first: true });
  const until = (state) =>
    eventually(async () => {
      const [entry] = (await (await fetch(`${orkestra.url}/katalog`)).json()).crds;
      assert.equal(entry.state, state);
      return entry;
    });
  return { ...orkestra, until };
}

function deletions(op) {
  return op.proxy.requests.filter(({ method }) => method === "DELETE");
}

describe("a misspelt condition", () => {
  it("is refused by a reload, and by run, plan and validate, where only the cluster has the schema", async () => {
    const op = await useOperator(cluster);
    await op.crd("App", { spec: specOf("enabled") });
    await op.put("a", { enabled: true });
    const folder = useFolder({ "katalog.yaml": katalogOf(op.entry(guarded(".spec.enabled"))) });
    const run = await runOrk(op, folder);
    await Promise.all([op.until("ConfigMap", "kept"), run.settled()]);

    const verdict = await run.after(() => folder.save("katalog.yaml", katalogOf(op.entry(guarded(".spec.enabeld")))));
    assert.equal(verdict.cause, "cluster");
    const [error] = (await run.overview()).reload.refused.errors;
    assert.match(error.message, TYPO);
    assert.match(error.position, /^katalog\.yaml:9:\d+$/);
    assert.match(await run.metrics(), /orkestra_reload_refused\{cause="cluster"\} 1/);

    const results = [["run", "--listen=127.0.0.1:0"], ["plan"], ["validate", "--cluster"]]
      .map((command) => ork([...command, `--kubeconfig=${op.proxy.kubeconfig}`], { cwd: folder.root }));
    for (const { code, stderr } of await Promise.all(results)) {
      assert.match(stderr, TYPO);
      assert.equal(code, 1);
    }
    assert.deepEqual(deletions(op), []);
  });

  it("doesn't keep release and migrate from getting a cluster out of trouble", async () => {
    const op = await useOperator(cluster);
    await op.crd();
    const folder = useFolder({ "katalog.yaml": katalogOf(op.entry(guarded(".metadata.nmae"))) });
    for (const command of ["release", "migrate"]) {
      const args = [command, "app", "--file=katalog.yaml", "--dry-run", `--kubeconfig=${op.proxy.kubeconfig}`];
      const { code, stderr } = await ork(args, { cwd: folder.root });
      assert.equal(code, 0, stderr);
    }
  });

  it("is refused by the library, at the start and at a reload", async () => {
    const op = await useOperator(cluster);
    const text = (path) => katalogOf(op.entry(`schema: { spec: { enabled: boolean } }\n${guarded(path)}`));
    await assert.rejects(host(op, { text: text(".spec.enabeld") }), TYPO);
    const folder = useFolder({ "katalog.yaml": text(".spec.enabled") });
    const orkestra = await host(op, folder.path("katalog.yaml"));
    folder.save("katalog.yaml", text(".spec.enabeld"));
    await assert.rejects(orkestra.reload(), TYPO);
  });

  it("on a built-in kind is refused once the cluster doesn't know the field either", async () => {
    const op = await useOperator(cluster);
    const watching = (body) => ({ text: katalogOf(`name: s\napiTypes: { kind: Service }\n${body}`) });
    await assert.rejects(host(op, watching(guarded(".spec.enabeld"))), TYPO);
    const printed = `operatorBox: { onReconcile: { configMaps: [{ data: { a: "{{ .spec.newField }}" } }] } }`;
    await (await host(op, watching(printed))).until("healthy");
  });

  it("holds an entry back while a CRD that comes or changes later lacks the field", async () => {
    const op = await useOperator(cluster);
    const orkestra = await host(op, { text: katalogOf(op.entry(guarded(".spec.enabled"))) });
    const held = () =>
      eventually(async () => assert.match((await orkestra.until("waiting")).reason, /no field "enabled"/));
    await op.crd("App", { spec: specOf("active") });
    await held();

    await op.crd("App", { spec: specOf("enabled") });
    await eventually(() => op.put("a", { enabled: true }));
    await op.until("ConfigMap", "kept");

    await op.crd("App", { spec: specOf("active") });
    await held();
    assert.deepEqual(deletions(op), []);
  });

  it("holds an entry back while the installed CRD lacks a deciding field of the Katalog's own schema", async () => {
    const op = await useOperator(cluster);
    await op.crd("App", { spec: specOf("enabled") });
    const text = (body) => katalogOf(op.entry(`schema: { spec: { active: boolean } }\n${body}`));
    const folder = useFolder({ "katalog.yaml": text(`operatorBox: { vars: { a: "{{ .spec.active }}" } }`) });
    const orkestra = await host(op, folder.path("katalog.yaml"));
    await orkestra.until("healthy");
    folder.save("katalog.yaml", text(guarded(".spec.active")));
    await orkestra.reload();
    await eventually(async () => assert.match((await orkestra.until("waiting")).reason, /no field "active"/));
  });
});

it("a child that depends on a hook's value is refused unless there is a hook", async () => {
  const op = await useOperator(cluster);
  const katalog = { text: katalogOf(op.entry(guarded(".hook.wanted"))) };
  await assert.rejects(host(op, katalog), /"\.hook" decides whether onReconcile\.configMaps\[0\] exists/);
  await op.crd();
  await op.put("a");
  await host(op, katalog, { hooks: { app: { reconcile: () => ({ values: { wanted: true } }) } } });
  await op.until("ConfigMap", "kept");
});
