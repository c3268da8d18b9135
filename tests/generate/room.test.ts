import assert from "node:assert/strict";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { accepts } from "../../src/conversion/schema.ts";
import { fieldName, fieldsWithoutRoom, isWithin, misfitsOf } from "../../src/crds/stored-data/room.ts";

const TEXT = { type: "string" };
const OPEN = { "x-kubernetes-preserve-unknown-fields": true };
const object = (properties, more) => ({ type: "object", properties, ...more });
const list = (items) => ({ type: "array", items });
const map = (additionalProperties) => ({ type: "object", additionalProperties });
const lost = (spec, from, to) =>
  misfitsOf({ spec }, object({ spec: from }), object({ spec: to })).map(({ path }) => fieldName(path));
const atRisk = (from, to) => fieldsWithoutRoom(object({ spec: from }), object({ spec: to }));

describe("a schema's room", () => {
  const embedded = object({}, { "x-kubernetes-embedded-resource": true });
  const narrowings = [
    ["a dropped field", object({ a: TEXT }), object({ b: TEXT }), { a: "x" }, "spec.a"],
    ["a field of a list's items", list(object({ a: TEXT })), list(object({})), [{}, { a: "x" }], "spec[].a"],
    ["a field of a map's values", map(object({ a: TEXT })), map(object({})), { k: { a: "x" } }, "spec.k.a"],
    ["a map that becomes an object", map(TEXT), object({ a: TEXT }), { a: "x", b: "y" }, "spec.b"],
    ["a free-form map that is closed", object({}, OPEN), object({ a: TEXT }), { a: "x", b: 1 }, "spec.b"],
    ["a free-form field that gets a type", object({}, OPEN), object({ a: TEXT }, OPEN), { a: 1 }, "spec.a"],
    ["a free-form map that becomes flat", object({}, OPEN), map(true), { a: { b: 1 }, c: 1 }, "spec.a.b"],
    ["a changed type", { type: "number" }, { type: "integer" }, 1.5, "spec"],
    ["a null", { ...TEXT, nullable: true }, TEXT, null, "spec"],
    ["an embedded object's kind", embedded, object({}), { kind: "Pod" }, "spec.kind"],
  ];
  for (const [what, from, to, spec, field] of narrowings) {
    it(`is missed for ${what}`, () => {
      assert.deepEqual(lost(spec, from, to), [field]);
      assert.ok(atRisk(from, to).some((outer) => isWithin(field, outer)));
    });
  }

  it("is not in doubt when the schema only widens", () => {
    const wider = { a: { "x-kubernetes-int-or-string": true }, b: { type: "number" }, c: OPEN, d: TEXT };
    assert.deepEqual(atRisk(object({ a: TEXT, b: { type: "integer" }, c: list(map(TEXT)) }), object(wider)), []);
  });

  it("is not needed for a default", () => {
    const from = object({ cache: object({ size: { type: "integer", default: 1 } }, { default: {} }) });
    assert.deepEqual(lost({ cache: { size: 1 } }, from, object({})), []);
    assert.deepEqual(lost({ cache: { size: 2 } }, from, object({})), ["spec.cache"]);
  });

  // Objects are read only where the schemas leave a doubt, so a doubt that is missed would erase data.
  it("is in doubt for every field that an object can lose", () => {
    const key = fc.constantFrom("a", "b");
    const { schema, value } = fc.letrec((tie) => ({
      schema: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom(TEXT, { ...TEXT, nullable: true }, { type: "integer" }, OPEN, map(true)),
        fc.tuple(fc.dictionary(key, tie("schema")), fc.constantFrom({}, OPEN)).map((parts) => object(...parts)),
        tie("schema").map(list),
        tie("schema").map(map),
      ),
      value: fc.oneof(
        { maxDepth: 2 },
        fc.constantFrom("x", 1, null),
        fc.array(tie("value"), { maxLength: 1 }),
        fc.dictionary(key, tie("value")),
      ),
    }));
    const property = fc.property(schema, schema, value, (from, to, spec) => {
      fc.pre(spec !== null && accepts(from, spec));
      const risks = atRisk(from, to);
      return lost(spec, from, to).every((field) => risks.some((outer) => isWithin(field, outer)));
    });
    fc.assert(property, { seed: 1, numRuns: 2000 });
  });
});
