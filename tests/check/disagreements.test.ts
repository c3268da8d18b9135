// Where the Katalog, its CRD file and the installed CRD don't say the same of a kind.
import assert from "node:assert/strict";
import { it } from "node:test";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { load } from "../../src/load/load.ts";
import { checkCluster } from "../../src/cli/cluster-check.ts";
import { useFolder } from "../reload/support.ts";
import { useCluster } from "../support/cluster.ts";
import { FREE_FORM, katalogOf, useOperator } from "../support/operator.ts";

const cluster = await useCluster();

function crdOf(group, name = `apps.${group}`) {
  const schema = { openAPIV3Schema: { type: "object", properties: { spec: FREE_FORM } } };
  const versions = ["v1", "v2"].map((name) => ({ name, served: true, storage: name === "v1", schema }));
  const spec = { group, scope: "Namespaced", names: { kind: "App", plural: "apps" }, versions };
  return { apiVersion: "apiextensions.k8s.io/v1", kind: "CustomResourceDefinition", metadata: { name }, spec };
}

const entryOf = (group, version, rest = "", names = "kind: App") =>
  `name: ${version}\napiTypes: { group: ${group}, version: ${version}, ${names} }\n${rest}`;
const WRITES = "operatorBox: { onReconcile: { configMaps: [{}] } }";

async function warningsOf(entries, { directory = ".", kubeconfig } = {}) {
  const diagnostics = new Diagnostics();
  const compiled = await load([{ name: "k", directory, text: katalogOf(...entries) }], {}, diagnostics);
  assert.deepEqual(diagnostics.errors, []);
  if (kubeconfig) await checkCluster(compiled, { kubeconfig }, diagnostics);
  return diagnostics.all.filter(({ severity }) => severity === "warning").map(({ message }) => message);
}

it("loading says where the Katalog and its CRD file disagree", async () => {
  const files = { "crd.json": crdOf("a.io"), "misnamed.json": crdOf("a.io", "app.a.io") };
  const { root } = useFolder(
    Object.fromEntries(Object.entries(files).map(([name, crd]) => [name, JSON.stringify(crd)])),
  );
  const check = (rest, other) =>
    warningsOf([entryOf("a.io", "v1", `${rest}\n${WRITES}`), ...other ? [other] : []], { directory: root });
  assert.deepEqual(await check("crdFile: crd.json\nconversion: { storageVersion: v1 }"), []);
  assert.deepEqual(
    await check("crdFile: crd.json\nconversion: { storageVersion: v2 }", entryOf("a.io", "v2", WRITES)),
    [
      '"storageVersion: v2" has no effect, because the CRD in "crdFile" stores v1',
      'The templates of "v2" are not used while "v1" writes',
    ],
  );
  assert.deepEqual(await check("crdFile: crd.json", entryOf("a.io", "v3")), [
    `The Katalog's CRD serves App with the version "v1", and not "v3"`,
  ]);
  assert.deepEqual(await check("crdFile: crd.json", entryOf("a.io", "v2", "", "kind: App, plural: appz")), [
    `The Katalog's CRD serves App with the plural "apps", and not "appz"`,
  ]);
  assert.deepEqual(await check("crdFile: misnamed.json"), [
    'Kubernetes refuses this CRD, because its plural and group make its name "apps.a.io"',
  ]);
});

it("validate --cluster says where the installed CRD differs, and who really writes", async () => {
  const op = await useOperator(cluster);
  await op.install(crdOf(op.group));
  await cluster.untilPublished(`${op.group}/v2`);
  const check = (...entries) => warningsOf(entries.map((parts) => entryOf(op.group, ...parts)), cluster);
  assert.deepEqual(await check(["v1", "schema: {}"]), []);
  assert.deepEqual(await check(["v1", WRITES], ["v2", `conversion: { storageVersion: v2 }\n${WRITES}`]), [
    'The templates of "v1" are not used while "v2" writes',
    'The installed CRD stores App as v1 and not v2, so entry "v1" writes',
  ]);
  assert.deepEqual(await check(["v1", "schema: {}\nnamespaced: false"]), [
    "The installed App is namespaced, and the Katalog's is cluster-scoped",
  ]);
  assert.deepEqual(await check(["v3"]), ['The cluster serves App with the version "v2", and not "v3"']);
  assert.deepEqual(await check(["v1", "schema: {}", "kind: App, plural: appz"]), [
    'The cluster serves App with the plural "apps", and not "appz"',
  ]);
  assert.deepEqual(await check(["v1", "", "kind: Ap, plural: apps"]), [
    'The cluster serves App with the kind "App", and not "Ap"',
  ]);
});
