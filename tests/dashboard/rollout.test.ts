import assert from "node:assert/strict";
import { once } from "node:events";
import { get } from "node:http";
import { text } from "node:stream/consumers";
import { it } from "node:test";
import { Ajv2020 } from "ajv/dist/2020.js";
import { start } from "../../mod.ts";
import { ask } from "../../src/cli/status/read.ts";
import { overviewLines } from "../../src/cli/status/views.ts";
import { useFolder } from "../reload/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { katalogOf, useOperator } from "../support/operator.ts";

const cluster = await useCluster();
const PATHS = ["/katalog", "/katalog/app", "/katalog/app/health", "/metrics"];

it("a rollout that has stopped shows everywhere, with names only for those who may see CRs", async () => {
  const op = await useOperator(cluster);
  await op.crd();
  const katalog = (children, more = "") =>
    katalogOf(op.entry(`operatorBox: { onReconcile: { configMaps: [${children}] } }\n${more}`));
  const child = (suffix) => `{ name: "{{ .metadata.name }}-${suffix}", data: { a: b } }`;
  const folder = useFolder({ "katalog.yaml": katalog(child("old")) });
  const { instance, log, proxy: { kubeconfig } } = op;
  const runtime = await start({ katalog: folder.path("katalog.yaml"), kubeconfig, instance, log });
  afterTest(() => runtime.stop(), { first: true });
  const names = [1, 2, 3, 4, 5, 6].map((number) => `private-${number}`);
  await Promise.all(names.map((name) => op.put(name).then(() => op.ready(name))));

  /** A name that isn't loopback's makes a caller remote. */
  async function read(path, { host = "localhost", token } = {}) {
    const headers = { host, ...token && { authorization: `Bearer ${token}` } };
    const [response] = await once(get(runtime.url + path, { headers, agent: false }), "response");
    return await text(response);
  }
  const stranger = { host: "orkestra.example" };
  const json = async (path, caller) => JSON.parse(await read(path, caller));
  const series = async (name, caller) =>
    (await read("/metrics", caller)).split("\n").filter((line) => line.startsWith(`orkestra_rollout_${name}{`))
      .map((line) => line.replace(/^\w+\{crd="[^"]+",?/, "{"));
  const status = async (question) =>
    (await ask({ url: new URL(runtime.url), limit: 10, ...question })).lines(false).join("\n");
  async function change(text, phase) {
    folder.save("katalog.yaml", text);
    await runtime.reload();
    await eventually(async () => assert.equal((await json("/katalog/app")).rollout?.phase, phase));
  }
  const { components } = await json("/openapi.json");
  const closed = JSON.stringify(components).replaceAll('"required":', '"additionalProperties":false,"required":');
  const ajv = new Ajv2020({ strict: false });
  const isHealth = ajv.compile({ $ref: "#/components/schemas/Health", components: JSON.parse(closed) });
  async function checkRoutes() {
    for (const path of PATHS) assert.doesNotMatch(await read(path, stranger), /private/, path);
    for (const caller of [undefined, stranger]) {
      assert.ok(isHealth(await json("/katalog/app/health", caller)), ajv.errorsText(isHealth.errors));
    }
  }

  for (const name of ["failed", "degrading", "unapproved_resources"]) assert.deepEqual(await series(name), ["{} 0"]);
  assert.deepEqual(await series("failure"), []);

  await change(katalog(child("new")), "awaitingApproval");
  await checkRoutes();
  const waiting = await json("/katalog/app/health", stranger);
  assert.deepEqual([waiting.state, waiting.rollout.deletions], ["degraded", { crs: 6, kinds: { ConfigMap: 6 } }]);
  assert.deepEqual(await series("unapproved_resources"), ["{} 6"]);
  assert.match(await read("/?crd=app"), /Awaits approval[^]*private-6-old/);
  assert.match(await status({ crd: "app" }), /awaiting approval[^]*Would delete +ConfigMap private-1-old of \S+-1\n/);

  await op.apply({ kind: "ConfigMap", metadata: { name: "private-1-taken" } });
  const bad = `${child("old")}, ${child("taken")}`;
  await change(katalog(bad), "halted");
  await checkRoutes();
  const cr = `${op.namespace}/private-1`;
  const { rollout: { failure }, reason } = await json("/katalog/app/health");
  assert.deepEqual([failure.cr, failure.child], [cr, `ConfigMap ${cr}-taken`]);
  assert.match(reason, /private-1 stalled.*private-1-taken/);

  const labels = `resource="apps.${op.group}",revision="3",outcome="halted",cause="stalled",` +
    `reason="${failure.reason}",kind="ConfigMap"`;
  const [open, named] = [[`{${labels}} 1`], [`{${labels},cr="${cr}",child="ConfigMap ${cr}-taken"} 1`]];
  const callers = [stranger, { ...stranger, token: "made-up" }, { ...stranger, token: cluster.adminToken }, undefined];
  assert.deepEqual(await Promise.all(callers.map((caller) => series("failure", caller))), [open, open, named, named]);
  for (const name of ["failed", "degrading"]) assert.deepEqual(await series(name), ["{} 1"]);
  assert.deepEqual((await series("phase")).filter((line) => line.endsWith(" 1")), ['{phase="halted"} 1']);

  const link = `?crd=app&amp;cr=${encodeURIComponent(cr)}`;
  for (const page of ["/", "/?crd=app"]) {
    assert.ok((await read(page)).includes(`<dt>Stopped by</dt><dd><a href="${link}">`), page);
  }
  assert.match(await read(`/?crd=app&cr=${cr}`), /revision 3<[^]*It stopped/);
  assert.match(await read(`/?crd=app&cr=${op.namespace}/private-2`), /revision 1, while the Katalog&#39;s is 3/);
  assert.match(await status({}), /Rollouts\n +app +halted +Revision 3 is halted at 1 of 6 CRs.*private-1-taken/);
  assert.match(await status({ crd: "app" }), /Stopped by +\S+\/private-1\n +Child +ConfigMap \S+\/private-1-taken/);
  assert.match(await status({ crd: "app", name: "private-2" }), /^Revision: 1$/m);
  assert.match(
    overviewLines(await json("/katalog", stranger), [], false).join("\n"),
    /app +halted +On revision 3, a CR stalled at its ConfigMap/,
  );

  folder.save("katalog.yaml", katalog(bad, "endpoints: { info: false }"));
  await runtime.reload();
  await eventually(async () => assert.deepEqual(await series("failure"), open));

  await change(katalog(child("old")), "complete");
  assert.deepEqual([await series("failure"), await series("failed")], [[], ["{} 0"]]);
  assert.doesNotMatch(await read("/"), /id="rollout/);
});
