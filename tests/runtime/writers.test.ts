import assert from "node:assert/strict";
import { it } from "node:test";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { compileRevisions } from "../../src/compile/revision.ts";
import { useCluster } from "../support/cluster.ts";
import { eventually, waitFor } from "../support/eventually.ts";
import { compile, FREE_FORM, katalogOf, useOperator } from "../support/operator.ts";

const cluster = await useCluster();

function entry(group, version, writes = true) {
  const box = writes
    ? `\noperatorBox: { onReconcile: { configMaps: [{ data: { by: ${version}, n: "{{ .spec.n }}" } }] } }`
    : "";
  return `name: ${version}\nresync: 200ms\napiTypes: { group: ${group}, version: ${version}, kind: App }${box}`;
}

it("one version's entry writes, and hands over only after its pass has ended", async () => {
  const op = await useOperator(cluster);
  const schema = { openAPIV3Schema: { type: "object", properties: { spec: FREE_FORM, status: FREE_FORM } } };
  const storeAt = (storage) =>
    op.install({
      apiVersion: "apiextensions.k8s.io/v1",
      kind: "CustomResourceDefinition",
      metadata: { name: `apps.${op.group}` },
      spec: {
        group: op.group,
        scope: "Namespaced",
        names: { kind: "App", plural: "apps" },
        versions: ["v1", "v2"].map((name) => ({
          name,
          served: true,
          storage: name === storage,
          schema,
          subresources: { status: {} },
        })),
      },
    });
  await storeAt("v1");
  await op.start([entry(op.group, "v2"), entry(op.group, "v1")]);
  await op.put("a", { n: 1 });
  await op.ready("a");
  await op.assertQuiet();
  const { metadata: { uid }, data } = await op.get("ConfigMap", "a-config");
  assert.equal(data.by, "v1");
  assert.ok(op.log.records.some(({ message }) => message === '"v1" writes, because the installed CRD stores v1'));
  assert.deepEqual(op.proxy.writes({ path: /\/v2\// }), []);
  assert.equal(op.report("v2").resourceCount, 1);

  const release = op.proxy.hang({ resource: "configmaps", verb: "patch" }, { times: 1 });
  await op.put("a", { n: 2 });
  await waitFor(() => op.proxy.writes({ resource: "configmaps" }).length === 2);
  await storeAt("v2");
  await eventually(() => op.runtime.operators().every(({ served }) => served.storageVersion === "v2"));
  const { totalReconciles } = op.report("v2");
  await eventually(() => op.report("v2").totalReconciles > totalReconciles + 2);
  assert.equal(op.proxy.writes({ resource: "configmaps" }).length, 2);

  release();
  const moved = await op.until("ConfigMap", "a-config", ({ data }) => data.by === "v2");
  assert.deepEqual([moved.metadata.uid, moved.metadata.ownerReferences[0].apiVersion], [uid, `${op.group}/v2`]);
  // Changing the CRD ended the watches, and until they are back the new writer may send a status that is refused as outdated.
  await eventually(() => op.assertQuiet());
});

it("loading names the writer and warns about the templates that it shadows", async () => {
  const diagnostics = new Diagnostics();
  compileRevisions(
    (await compile(katalogOf(entry("a.io", "v1"), entry("a.io", "v2"), entry("a.io", "v3", false)))).katalog,
    diagnostics,
  );
  assert.deepEqual(diagnostics.all.map(({ message }) => message), [
    'The templates of "v1" are not used while "v2" writes',
    'Entry "v2" writes the children, status and finalizers of every App, unless the installed CRD stores v1',
  ]);
});
