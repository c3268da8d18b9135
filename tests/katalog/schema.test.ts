import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { fileURLToPath } from "node:url";
import { compareVersions, pluralOf } from "../../src/katalog/schema/names.ts";
import { assertLines, parse, parseClean, withEntries, withEntry } from "./support.ts";

const OPEN = { "x-kubernetes-preserve-unknown-fields": true };
const STRING = { type: "string" };
const types = (version = "v1", more = "") => `apiTypes: { group: a.io, version: ${version}, kind: Policy${more} }`;
const withTypes = (...lines) => withEntry(...lines).replace("apiTypes: { kind: Website }", types());
const withField = (field) => withTypes("schema:", "  spec:", `    f: ${field}`);
const rootOf = ({ crd }) => crd.spec.versions[0].schema.openAPIV3Schema;

describe("a field of a schema", () => {
  const object = (properties, more) => ({ type: "object", properties, ...more });
  for (
    const [written, expected] of [
      ["integer = 1", { type: "integer", default: 1 }],
      ["string = 1.10", { ...STRING, default: "1.10" }],
      ["string = a=b!", { ...STRING, default: "a=b!" }],
      ['string = ""', { ...STRING, default: "" }],
      ['"[]string = [no, 007]"', { type: "array", items: STRING, default: ["no", "007"] }],
      ["map[string][]string", { type: "object", additionalProperties: { type: "array", items: STRING } }],
      ["object", { type: "object", ...OPEN }],
      ["[{ a: string! }]", { type: "array", items: object({ a: STRING }, { required: ["a"] }) }],
      ["{ type: string, size: string }", object({ type: STRING, size: STRING })],
      ["{ type: string! }", object({ type: STRING }, { required: ["type"] })],
      ["{ type: string, enum: [on, 1.0], default: on }", { ...STRING, enum: ["on", "1.0"], default: "on" }],
      ["{ type: integer, minimum: -1 }", { type: "integer", minimum: -1 }],
      ["{ x-kubernetes-int-or-string: true }", { "x-kubernetes-int-or-string": true }],
      [
        "{ type: object, required: [a], properties: { a: string, b: { type: string, required: true } } }",
        object({ a: STRING, b: STRING }, { required: ["a", "b"] }),
      ],
      ["{ a: string = x }", object({ a: { ...STRING, default: "x" } }, { default: {} })],
      ["{ a: string = x, b: string! }", object({ a: { ...STRING, default: "x" }, b: STRING }, { required: ["b"] })],
    ]
  ) {
    it(`may be ${written}`, async () => {
      assert.deepEqual(rootOf((await parseClean(withField(written))).entry).properties.spec.properties.f, expected);
    });
  }

  for (
    const [written, pattern] of [
      ["strng", /^k:10:14 error: "strng" is not a type \| Did you mean "string"/],
      ["int", /Did you mean "integer"/],
      ["", /has no type/],
      ["integer = 1.5", /^k:10:24 error: The value must be a whole number/],
      ["string =", /Cannot read the default/],
      ["[a, b]", /has one item/],
      ["[string!]", /Only a named field/],
      ["{ type: integer, minimun: 1 }", /Did you mean "minimum"/],
      ["{ type: integer, minimum: low }", /"minimum" must be a number/],
      ["{ type: array }", /needs "items"/],
      ["{ type: array, items: string, uniqueItems: true }", /list-type: set/],
      ["{ type: string, enum: [a], default: b }", /must be one of "a"/],
      ["{ type: object }", /warning: .* will drop/],
      ["{ type: object, required: [nme], properties: { name: string } }", /Did you mean "name"/],
    ]
  ) it(`may not be ${written}`, async () => assertLines((await parse(withField(written))).lines, pattern));
});

describe("a generated CRD", () => {
  it("has an open status only with hooks and no declared status", async () => {
    const hooks = `operatorBox: { hooks: { module: ${JSON.stringify(fileURLToPath(import.meta.url))} } }`;
    const cases = [["schema: {}", hooks], ["schema: {}"], ["schema: { status: { a: string } }", hooks]];
    const entries = await Promise.all(cases.map(async (lines) => (await parseClean(withTypes(...lines))).entry));
    assert.deepEqual(entries.map((entry) => Object.keys(OPEN)[0] in rootOf(entry).properties.status), [
      true,
      false,
      false,
    ]);
  });

  it("is shared by a kind's versions, and stores the highest", async () => {
    const entries = ["v2beta1", "v1", "v1alpha1"].map((name) => `name: ${name}, ${types(name)}, schema: {}`);
    const { katalog } = await parseClean(withEntries(...entries.with(0, `${entries[0]}, namespaced: false`)));
    const { spec, metadata } = katalog.entries[0].crd;
    assert.deepEqual([metadata.name, spec.scope], ["policies.a.io", "Cluster"]);
    const versions = spec.versions.map(({ name, storage }) => `${name} ${storage}`);
    assert.deepEqual(versions, ["v1 true", "v2beta1 false", "v1alpha1 false"]);
    for (const { crd, apiTypes } of katalog.entries) assert.deepEqual([crd.spec, apiTypes.plural], [spec, "policies"]);
  });

  it("orders versions and forms plurals as Kubernetes does", () => {
    const order = ["v10", "v2", "v11beta2", "v10beta3", "v3beta2", "v3beta1", "v12alpha1", "foo1", "foo10"];
    assert.deepEqual(order.toReversed().sort(compareVersions), order);
    assert.deepEqual(["Gateway", "Ingress", "Batch"].map(pluralOf), ["gateways", "ingresses", "batches"]);
  });

  const first = `name: a, ${types()}, schema: {}`;
  for (
    const [fault, text, ...patterns] of [
      ["no group", withEntry("schema: {}"), /^k:7:17 .* needs "group" and "version"/],
      ["a group with no dot", withTypes("schema: {}").replace("a.io", "apps"), /needs a dot/],
      ["crdFile", withTypes("schema: {}", "crdFile: gone.yaml"), /^k:8:7 .* together with "crdFile"/, /Cannot read/],
      ["a scalar spec", withTypes("schema: { spec: string }"), /must describe an object/],
      ["a required status", withTypes("schema: { status: { a: string! } }"), /cannot be required/],
      ["a misspelt column", withTypes("schema: { spec: { size: string }, columns: { S: .spec.siez } }"), /"size"/],
      [
        "a status path through text",
        withTypes(
          "schema: { status: { a: string } }",
          "operatorBox: { status: { fields: [{ path: a.b, value: 1 }] } }",
        ),
        /^k:9:49 .* cannot hold "a.b"/,
      ],
      ["a version without one", withEntries(first, `name: b, ${types("v2")}`), /"b" needs "schema"/],
      [
        "two scopes",
        withEntries(`${first}, namespaced: true`, `name: b, ${types("v2")}, schema: {}, namespaced: false`),
        /^k:7:.* must agree/,
      ],
      [
        "another kind's plural",
        withEntries(first, `name: b, ${types("v2", ", plural: policies").replace("Policy", "Rule")}, schema: {}`),
        /different CRDs named "policies.a.io"/,
      ],
    ]
  ) it(`is refused with ${fault}`, async () => assertLines((await parse(text)).lines, ...patterns));
});
