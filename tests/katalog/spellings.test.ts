import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { normalise } from "../../src/katalog/normalise.ts";
import { toJson } from "../../src/katalog/source.ts";
import { parseDocuments } from "../../src/katalog/yaml.ts";
import { assertLines, HEADER, linesOf, parse, parseClean, withEntry } from "./support.ts";

function normalised(text) {
  const diagnostics = new Diagnostics();
  const [document] = parseDocuments({ name: "k", text, directory: "/" }, "katalog", diagnostics).documents;
  return { json: toJson(normalise(document, diagnostics)), lines: linesOf(diagnostics) };
}

const child = (fields, list = "pods") => `operatorBox: { onCreate: { ${list}: [{ ${fields} }] } }`;
const rule = (fields) => `validation: { rules: [{ field: a, ${fields} }] }`;
const statusField = (fields) => `operatorBox: { status: { fields: [{ path: a, ${fields} }] } }`;

describe("other spellings", () => {
  const pairs = [
    ["reconciler: { default: false }", "operatorBox: { default: false }"],
    ...["reconciler", "reconcile"].flatMap((group) => [
      ...["workers", "resync", "queue"].map((key) => [
        `operatorBox: { ${group}: { ${key}: 1 } }`,
        `operatorBox: {}\n      ${key}: 1`,
      ]),
      ...["default", "hooks", "onCreate", "onReconcile", "onDelete"].map((key) => [
        `operatorBox: { ${group}: { ${key}: 1 } }`,
        `operatorBox: { ${key}: 1 }`,
      ]),
    ]),
    ["operatorBox: { emit: { status: {} } }", "operatorBox: { status: {} }"],
    ["operatorBox: { runtime: { finalizers: [a.b/c] } }", "operatorBox: { finalizers: [a.b/c] }"],
    ...["validation", "mutation", "conversion"].map((key) => [`admission: { ${key}: { a: 1 } }`, `${key}: { a: 1 }`]),
    ["queue: { maxQueueDepth: 9, degradeThreshold: 2 }", "queue: { maxDepth: 9, failureThreshold: 2 }"],
    ...[child, rule, statusField].map((place) => [place("or: [x]"), place("anyOf: [x]")]),
    [child("labels: [{ key: a, value: b }]"), child("labels: { a: b }")],
    [
      child("metadata: { labels: [{ key: a, value: b }] }", "custom"),
      child("metadata: { labels: { a: b } }", "custom"),
    ],
  ];
  for (const [other, canonical] of pairs) {
    it(`read ${other}`, () => {
      assert.deepEqual(normalised(withEntry(other)), { json: normalised(withEntry(canonical)).json, lines: [] });
    });
  }

  it("cover the document's apiVersion and sources", () => {
    const { json } = normalised("apiVersion: orkestra.konductor.io/v1Alpha\nkind: Komposer\nsources: { files: [a] }");
    assert.deepEqual(json, { apiVersion: "orkestra.orkspace.io/v1", kind: "Komposer", imports: { files: ["a"] } });
  });

  it("combine, and keep their positions", async () => {
    const { entry, lines } = await parse(withEntry(
      "reconciler:",
      "  reconcile:",
      "    queue: { maxQueueDepth: 7, degradeThreshold: lots }",
      "    wrokers: 2",
    ));
    assert.equal(entry.queue.maxDepth, 7);
    assertLines(lines, /^k:10:56 error: .* got "lots"/, /^k:11:11 error: Unknown key "wrokers" .* "workers"/);
  });

  it("are refused beside the canonical one", async () => {
    const { lines } = await parse(withEntry("workers: 2", "operatorBox: { reconciler: { workers: 3 } }"));
    assertLines(lines, /^k:9:36 error: "operatorBox.reconciler.workers" is another spelling of "workers".* k:8:7/);
  });

  it("leave the user's own values alone", () => {
    const text = withEntry(child("manifest: { or: 1, mode: a, labels: [{ key: a, value: b }] }", "resources"));
    const { manifest } = normalised(text).json.spec.crds[0].operatorBox.onCreate.resources[0];
    assert.deepEqual(manifest, { or: 1, mode: "a", labels: [{ key: "a", value: "b" }] });
  });

  it("refuse a list of labels that would lose one", async () => {
    const { lines } = await parse(withEntry(child("labels: [{ key: a, value: b }, { key: a, value: c }, { key: d }]")));
    assertLines(lines, /Duplicate key "a"/, /needs just "key" and "value"/);
  });

  it("note each key that changes nothing", async () => {
    for (
      const line of [
        "mode: dynamic",
        "critical: true",
        "mutation: { mutateFirst: true }",
        "conversion: { participant: true }",
        "admission: { conversion: { updateCRD: true } }",
        rule("min: 1, valueType: int"),
        statusField("value: 1, type: int"),
        child("hasStatus: false", "custom"),
        child("metadata: { namespaced: true }", "custom"),
      ]
    ) assertLines((await parse(withEntry(line))).lines, /^k:8:\d+ note: Key ".*" has no effect/);
  });

  it("say what to use for Go, external calls and Motifs", async () => {
    for (
      const [text, pattern] of [
        [withEntry("reconciler: { hooks: { location: a/b, function: C } }"), /Hooks written in Go.*module/],
        [withEntry("operatorBox: { reconciler: { constructor: { location: a } } }"), /in Go.*default: false/],
        [withEntry("operatorBox: { external: [{ url: a }] }"), /"external" belong in a block.*onReconcile/],
        [withEntry("imports: [{ motif: a }]"), /Motifs.*Komposer/],
        [HEADER.replace("Katalog", "Motif"), /^k:2:7 error: Motifs/],
      ]
    ) assertLines((await parse(text)).lines, pattern);
  });

  it("take anyOf wherever when is taken", async () => {
    const anyOf = "anyOf: [{ field: b, exists: true }]";
    const { entry } = await parseClean(withEntry(
      rule(`min: 1, ${anyOf}`),
      `mutation: { rules: [{ field: a, default: 1, ${anyOf} }] }`,
      `operatorBox: { status: { conditions: [{ type: Up, ${anyOf} }] } }`,
    ));
    assert.equal(JSON.stringify(toJson(entry.node)).match(/"anyOf"/g).length, 3);
  });
});
