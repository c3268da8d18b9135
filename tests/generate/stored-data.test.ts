import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { systemClock } from "../../src/common/clock.ts";
import { installCrds } from "../../src/crds/install-crds.ts";
import { connect } from "../../src/kube/connect.ts";
import { planOf } from "../plan/support.ts";
import { runOrk, useFolder } from "../reload/support.ts";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { compile, katalogOf } from "../support/operator.ts";
import { useWebhooks } from "../support/webhooks.ts";

const cluster = await useCluster();
const CRD = "CustomResourceDefinition";

async function useBlogs() {
  const op = await useWebhooks(cluster);
  // Time runs fast, so that the wait for objects that can't be read is short.
  const services = { clock: { ...systemClock, now: () => systemClock.now() * 4 }, log: op.log };
  const { client } = await connect({ kubeconfig: op.proxy.kubeconfig }, { clock: systemClock, log: op.log });
  afterTest(() => client.close());
  const name = `blogs.${op.group}`;
  const at = (version) => ({ group: op.group, version, kind: "Blog", plural: "blogs", namespaced: true });
  const id = (name) => ({ name, namespace: op.namespace });
  return {
    op,
    name,
    entry: (version, spec, more = "") =>
      `name: blog-${version}\napiTypes: { group: ${op.group}, version: ${version}, kind: Blog }\n` +
      `schema: { spec: { ${spec} }, status: { id: string } }\n${more}`,
    install: async (...entries) =>
      installCrds((await compile(katalogOf(...entries))).katalog, { ...services, client, instance: op.instance }),
    /** The server takes a moment to use a new schema. */
    put: (version, name, spec) =>
      eventually(() =>
        op.client.apply(at(version), { apiVersion: `${op.group}/${version}`, kind: "Blog", metadata: id(name), spec }, {
          fieldManager: "author",
          force: true,
        })
      ),
    setStatus: (name, status, fieldManager) =>
      op.client.patch(at("v1"), id(name), { status }, { subresource: "status", fieldManager }),
    specOf: async (version, name) => (await op.client.get(at(version), id(name))).spec,
    allow: (words) => op.patch(CRD, name, { metadata: { annotations: { "orkestra.orkspace.io/allow-loss": words } } }),
    crd: () => op.get(CRD, name),
  };
}

describe("installing a CRD over stored objects", () => {
  it("drops the fields that nobody uses, and the others only on request", async () => {
    const { op, name, entry, install, put, specOf, allow, crd } = await useBlogs();
    const rest = "size: integer, extra: object";
    await install(entry("v1", `${rest}, authors: [{ name: string, mail: string }], unused: string, n: integer = 1`));
    const spec = { size: 3, extra: { deep: { a: 1 } }, authors: [{ name: "a" }, { mail: "b" }] };
    await put("v1", "full", spec);
    await put("v1", "empty", {});
    const holding = entry("v1", `${rest}, authors: [{ name: string, mail: string }]`);
    await install(holding);
    await eventually(async () => assert.deepEqual(await specOf("v1", "full"), spec));

    const narrow = entry("v1", "size: string, extra: { other: string }, authors: [{ name: string }]");
    const fields = ["spec.authors[].mail", "spec.extra.deep", "spec.size"];
    await assert.rejects(install(narrow), {
      message: `Cannot install the CRD "${name}": It has no room for stored data: ` +
        `${fields.map((field) => `${field} (${op.namespace}/full)`).join("; ")}. ` +
        "Keep such a field in the schema, or take it out of the objects first. To lose the data, run: " +
        `kubectl annotate --overwrite crd ${name} 'orkestra.orkspace.io/allow-loss=${fields}'`,
    });
    await allow("spec.authors[].mail,spec.extra.deep");
    await assert.rejects(install(narrow), /stored data: spec.size \(/);
    assert.deepEqual(await specOf("v1", "full"), spec);

    await install(narrow.replace("size: string", "size: integer"));
    const left = { size: 3, extra: {}, authors: [{ name: "a" }, {}] };
    await eventually(async () => assert.deepEqual(await specOf("v1", "full"), left));
    assert.equal((await crd()).metadata.annotations["orkestra.orkspace.io/allow-loss"], undefined);
  });

  it("guards a status field, unless the runtime's templates wrote it", async () => {
    const { op, entry, install, put, setStatus } = await useBlogs();
    const without = entry("v1", "a: string").replace("id: string", "other: string");
    await install(entry("v1", "a: string"));
    await put("v1", "x", {});
    await setStatus("x", { id: "1" }, "someone");
    await assert.rejects(install(without), /stored data: status.id \(/);
    await setStatus("x", { id: "2" }, `orkestra-status-${op.instance}`);
    await install(without);
  });

  it("adds a version without conversion only if every object fits it", async () => {
    const { entry, install, put, crd } = await useBlogs();
    const v1 = entry("v1", "a: string, b: string");
    await install(v1);
    await put("v1", "x", { a: "kept" });
    await assert.rejects(install(v1, entry("v2", "b: string")), /spec.a in v2 \(.*declare a "conversion"/);
    await assert.rejects(install(v1, entry("v1beta1", "b: string")), /spec.a in v1beta1 \(/);
    await install(v1, entry("v1beta1", "a: string"));

    await put("v1", "y", { b: "kept" });
    await install(v1, entry("v1beta1", "a: string, c: string"));
    await put("v1beta1", "z", { a: "kept" });
    await assert.rejects(install(v1), /drop version "v1beta1", in which objects are written \(.*\/z\)/);
    assert.equal((await crd()).spec.versions.length, 2);
  });

  it("guards what conversion keeps for a version that isn't stored", async () => {
    const { op, entry, install, put } = await useBlogs();
    const paths = "[{ from: v2, to: v1, copy: true, spec: { theme: plain } }]";
    const v2 = entry("v2", "a: string", `conversion: { paths: ${paths} }`);
    await op.host([entry("v1", "a: string, theme: string, mood: string"), v2]);
    await put("v2", "new", { a: "x" });
    await put("v1", "old", { mood: "dark", theme: "plain" });
    await assert.rejects(install(entry("v1", "a: string"), v2), /stored data: spec.mood in v1 \([^,]*\/old\)\. Keep/);
    await install(entry("v1", "a: string, mood: string"), v2);
  });

  it("refuses to narrow, but not to widen, when it can't read the objects", async () => {
    const { op, entry, install, allow } = await useBlogs();
    await install(entry("v1", "a: string"));
    op.proxy.answer({ verb: "list", resource: "blogs" }, 403, { message: "not for you" });
    await install(entry("v1", "a: string, b: string"));
    await assert.rejects(install(entry("v1", "b: string")), /spec.a, which .* can't be read: .*not for you/);
    await allow("spec.a");
    await install(entry("v1", "b: string"));
  });

  it("refuses to narrow while conversion is down", async () => {
    const { op, entry, install, put } = await useBlogs();
    const [v1, v2] = [entry("v1", "a: string"), entry("v2", "b: string", "conversion: { storageVersion: v2 }")];
    await op.host(v1);
    await put("v1", "x", { a: "kept" });
    await (await op.host([v1, v2])).stop();
    await assert.rejects(install(v1, v2.replace("b: string", "c: string")), /can't be read: .*(conversion|storage)/);
  });

  it("is refused alike by plan, a reload and a replica that starts with an older Katalog", async () => {
    const { op, entry, put, specOf } = await useBlogs();
    const [older, newer] = [entry("v1", "a: string"), entry("v1", "a: string, b: string")];
    const refusal = /no room for stored data: spec.b \(/;
    const folder = useFolder({ "katalog.yaml": katalogOf(newer) });
    const run = await runOrk(op, folder, ["--install-crds"]);
    await Promise.all([run.settled(), put("v1", "x", { b: "kept" })]);

    assert.match((await planOf(op, older)).text, refusal);
    assert.equal((await run.after(() => folder.save("katalog.yaml", katalogOf(older)))).cause, "cluster");
    assert.match((await run.overview()).reload.refused.errors[0].message, refusal);
    await assert.rejects(op.host(older, { install: false, installCrds: true, alongside: true }), refusal);
    assert.deepEqual(await specOf("v1", "x"), { b: "kept" });
  });
});
