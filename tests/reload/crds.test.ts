import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { afterTest } from "../support/cleanup.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually } from "../support/eventually.ts";
import { katalogOf, useOperator } from "../support/operator.ts";
import { runOrk, useFolder } from "./support.ts";

const cluster = await useCluster();

describe("a reload with CRDs and conversion", () => {
  it("installs first, and keeps every kind's conversion up through faults, refusals and removals", async () => {
    const op = await useOperator(cluster);
    const crdName = (kind) => `${kind.toLowerCase()}s.${op.group}`;
    const resource = (kind, version) => ({
      group: op.group,
      version,
      kind,
      plural: `${kind.toLowerCase()}s`,
      namespaced: true,
    });
    const entry = (kind, version, rest) =>
      `name: ${kind.toLowerCase()}-${version}\n` +
      `apiTypes: { group: ${op.group}, version: ${version}, kind: ${kind}, plural: ${kind.toLowerCase()}s }\n${rest}`;
    const versions = (kind, mark, more = "") => [
      entry(kind, "v1", "schema: { spec: { old: string } }"),
      entry(
        kind,
        "v2",
        `schema: { spec: { new: string${more} } }
conversion:
  storageVersion: v2
  paths:
    - { from: v1, to: v2, spec: { new: "{{ .spec.old }}" } }
    - { from: v2, to: v1, spec: { old: "{{ .spec.new }}${mark}" } }`,
      ),
    ];
    const converted = async (kind) =>
      (await op.client.get(resource(kind, "v1"), { name: "x", namespace: op.namespace })).spec.old;
    const create = (kind) =>
      eventually(() =>
        op.client.create(resource(kind, "v2"), {
          apiVersion: `${op.group}/v2`,
          kind,
          metadata: { name: "x", namespace: op.namespace },
          spec: { new: kind },
        })
      );
    const both = () => Promise.all([converted("Site"), converted("Shop")]);

    const folder = useFolder({ "katalog.yaml": katalogOf(entry("Site", "v2", "schema: { spec: { new: string } }")) });
    const run = await runOrk(op, folder, ["--install-crds", "--webhook-listen=127.0.0.1:0"]);
    afterTest(async () => {
      await run.stop();
      const patch = { spec: { conversion: { strategy: "None", webhook: null } } };
      for (const kind of ["Site", "Shop"]) await op.patch("CustomResourceDefinition", crdName(kind), patch);
    }, { first: true });
    const save = (...entries) => run.after(() => folder.save("katalog.yaml", katalogOf(...entries)));
    await Promise.all([run.settled(), create("Site")]);

    assert.equal((await save(...versions("Site", "!"), ...versions("Shop", "!"))).added, "site-v1,shop-v1,shop-v2");
    await create("Shop");
    await eventually(async () => assert.deepEqual(await both(), ["Site!", "Shop!"]));

    assert.equal((await save(...versions("Site", "?"), ...versions("Shop", "{{ oops"))).cause, "invalid");
    assert.deepEqual(await both(), ["Site!", "Shop!"]);

    const dropping = entry("Shop", "v1", "schema: { spec: { old: string } }");
    assert.equal((await save(...versions("Site", "?", ", size: integer"), dropping)).cause, "cluster");
    assert.match((await run.overview()).reload.refused.errors[0].message, /would drop version "v2"/);
    assert.deepEqual(await both(), ["Site!", "Shop!"]);
    const hasSize = async () =>
      /"size"/.test(JSON.stringify((await op.get("CustomResourceDefinition", crdName("Site"))).spec));
    assert.equal(await hasSize(), false);

    assert.equal((await save(...versions("Site", "?", ", size: integer"))).removed, "shop-v1,shop-v2");
    assert.equal(await hasSize(), true);
    await eventually(async () => assert.deepEqual(await both(), ["Site?", "Shop!"]));
    assert.match((await run.overview()).reload.warnings[0], /no longer converts .*Shop/);
  });

  it("runs a changed entry on the schema that it has just installed", async () => {
    const op = await useOperator(cluster);
    const katalog = (field) =>
      katalogOf(op.entry(
        `schema: { spec: { a: string }, status: { ${field}: string } }\n` +
          `operatorBox: { status: { fields: [{ path: ${field}, value: here }] } }`,
      ));
    const resource = { group: op.group, version: "v1", kind: "App", plural: "apps", namespaced: true };
    const metadata = { name: "x", namespace: op.namespace };
    const has = (field) =>
      eventually(async () => assert.equal((await op.client.get(resource, metadata)).status[field], "here"));
    const folder = useFolder({ "katalog.yaml": katalog("first") });
    const run = await runOrk(op, folder, ["--install-crds"]);
    await eventually(() => op.client.create(resource, { apiVersion: `${op.group}/v1`, kind: "App", metadata }));
    await has("first");
    folder.save("katalog.yaml", katalog("second"));
    run.hangUp();
    await has("second");
  });
});
