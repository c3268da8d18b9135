import { Ajv } from "ajv";
import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { parse, parseAllDocuments } from "yaml";
import { editorSchemaText } from "../../src/tools/generate/editor-schema/mod.ts";
import { SHORTHANDS } from "../../src/compile/shorthands/mod.ts";
import { ROOT } from "../cli/ork.ts";

const schema = JSON.parse(editorSchemaText());
const check = new Ajv({ allowUnionTypes: true, allowMatchingProperties: true, inlineRefs: false }).compile(schema);

function faults(document) {
  return check(document) ? "" : JSON.stringify(check.errors);
}

function entry(text) {
  return parse(`{kind: Katalog, spec: {crds: [{name: web, ${text}}]}}`);
}

function children(text) {
  return entry(`operatorBox: {onCreate: {${text}}}`);
}

describe("the schema for editors", () => {
  it("accepts every Katalog and Komposer among the examples", () => {
    const folder = join(ROOT, "katalogs");
    const files = readdirSync(folder, { recursive: true }).filter((name) => /(?<!\.test)\.yaml$/.test(name));
    const kinds = new Set();
    for (const file of files) {
      for (const parsed of parseAllDocuments(readFileSync(join(folder, file), "utf8"), { merge: true })) {
        const document = parsed.toJS();
        if (!["Katalog", "Komposer"].includes(document?.kind)) continue;
        kinds.add(document.kind);
        assert.equal(faults(document), "", file);
      }
    }
    assert.equal(kinds.size, 2);
  });

  it("accepts templates, directives, scratch keys, loose scalars and partial overrides", () => {
    for (
      const document of [
        children('deployments: [{replicas: "{{ .spec.n }}", env: "{{ .spec.env }}", resources: "{{ .spec.r }}"}]'),
        children('deployments: [{env: [{$when: "{{ .a }}", $forEach: {field: spec.b}, name: A}, "{{ .c }}"]}]'),
        children('deployments: [{env: {A: 1}, resources: {"{{ .key }}": {}, limits: {$when: ["{{ .a }}"], cpu: 1}}}]'),
        children('x-note: 1, services: [{x-note: 1, port: "80", headless: yes, when: {field: spec.a, exists: true}}]'),
        children("custom: [{apiVersion: v1, kind: A, anything: 1, id: a}], resources: [{manifest: {spec: {}}}]"),
        entry('resync: 0, workers: "2", enabled: no, x-note: 1, dependsOn: {db: null}'),
        entry("workers: null, operatorBox: {hooks: {timeout: 5s}, status: null, onCreate: {jobs: null}}"),
        parse("{kind: Komposer, anchors: [1], x-a: 1, imports: {files: [a]}, spec: {crds: {web: null, db: {}}}}"),
        parse("{kind: Komposer, imports: {files: [a]}}"),
      ]
    ) assert.equal(faults(document), "", JSON.stringify(document));
  });

  it("refuses a misspelt key or a wrong value at any depth, and names it", () => {
    for (
      const [document, named] of [
        [parse("{kind: Katalog, spek: {}}"), "spek"],
        [parse("{kind: Katalogue}"), "/kind"],
        [parse("{kind: Katalog, spec: {crds: {web: {wokers: 2}}}}"), "wokers"],
        [entry("wokers: 2"), "wokers"],
        [entry("workers: many"), "/workers"],
        [entry("workers: 0"), "/workers"],
        [entry("validation: {rules: [{equals: 1}]}"), "'field'"],
        [entry("operatorBox: {onDelete: {jobs: [{imgae: a}]}}"), "imgae"],
        [children("deploymnets: []"), "deploymnets"],
        [children("deployments: [{imgae: a}]"), "imgae"],
        [children("deployments: [{replicas: two}]"), "/replicas"],
        [children("deployments: [{probes: {liveness: {httpGet: {paht: /}}}}]"), "paht"],
        [children("deployments: [{when: [{field: a, equls: 1}]}]"), "equls"],
        [children("resources: [{kind: Pod}]"), '"kind"'],
      ]
    ) assert.ok(faults(document).includes(named), `${named}: ${faults(document)}`);
  });

  it("describes every key of the document, an entry and each shorthand", () => {
    const { entry, children, onDelete, ...others } = schema.definitions;
    for (
      const { properties } of [
        schema,
        entry,
        children,
        onDelete,
        ...SHORTHANDS.keys().map((n) => others[n].items),
      ]
    ) {
      for (const [key, { description }] of Object.entries(properties)) assert.ok(description, key);
    }
  });
});
