import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { KatalogReader } from "../../src/load/katalog-reader.ts";
import { Diagnostics, formatDiagnostic } from "../../src/katalog/diagnostics.ts";
import { katalogOf } from "../support/operator.ts";
import { useFolder } from "./support.ts";

const KATALOG = katalogOf(
  `name: reader
apiTypes: { group: a.test, version: v1, kind: Reader }
operatorBox: { cross: [{ crd: target, selector: { name: x }, as: x }] }`,
  "name: target\napiTypes: { group: a.test, version: v1, kind: Target }",
  "name: filed\ncrdFile: crd.yaml",
);
const CRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: files.a.test }
spec:
  group: a.test
  scope: Namespaced
  names: { kind: File, plural: files }
  versions: [{ name: v1, served: true, storage: true, schema: { openAPIV3Schema: { type: object } } }]
`;

async function changedBy(file, from, to) {
  const files = { "katalog.yaml": KATALOG, "crd.yaml": CRD };
  const folder = useFolder(files);
  const reader = new KatalogReader([folder.path("katalog.yaml")]);
  const diagnostics = new Diagnostics();
  const before = await reader.read(diagnostics);
  assert.ok(before.inputs.includes(folder.path(file)) && files[file].includes(from));
  folder.save(file, files[file].replace(from, to));
  const after = await reader.read(diagnostics);
  assert.ok(!diagnostics.failed, diagnostics.all.map((found) => formatDiagnostic(found)).join("\n"));
  return [...after.fingerprints].filter(([name, print]) => before.fingerprints.get(name) !== print)
    .map(([name]) => name).sort();
}

describe("an entry's meaning", () => {
  it("is the same in another order of keys, and with comments", async () => {
    assert.deepEqual(await changedBy("katalog.yaml", "version: v1, kind: Target", "kind: Target, version: v1"), []);
    assert.deepEqual(await changedBy("crd.yaml", "spec:", "# A comment\nspec:"), []);
  });

  it("takes in the kinds that it reads, and not their settings", async () => {
    assert.deepEqual(await changedBy("katalog.yaml", "kind: Target", "kind: Other"), ["reader", "target"]);
    assert.deepEqual(await changedBy("katalog.yaml", "name: target", "name: target\n      workers: 9"), ["target"]);
  });

  it("takes in the deny rules of the kinds that it reads", async () => {
    const rules = "name: target\n      validation: { rules: [{ field: spec.a, exists: true }] }";
    assert.deepEqual(await changedBy("katalog.yaml", "name: target", rules), ["reader", "target"]);
  });

  it("takes in its CRD and the Katalog's finalizers", async () => {
    assert.deepEqual(await changedBy("crd.yaml", "type: object", "type: object, description: New"), ["filed"]);
    const all = ["filed", "reader", "target"];
    assert.deepEqual(await changedBy("katalog.yaml", "spec:", "spec:\n  finalizers: [a.test/hold]"), all);
  });
});
