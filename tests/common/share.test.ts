import assert from "node:assert/strict";
import { describe, it } from "node:test";
import * as fc from "fast-check";
import { parseJson, stringifyJson } from "../../src/common/json.ts";
import { sharing } from "../../src/common/share.ts";

// Few keys and values, so that parts are often equal or nearly so.
const { json } = fc.letrec((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(null, 0, 1, "1", "a", true, 2n ** 60n),
    fc.array(tie("json"), { maxLength: 2 }),
    fc.array(fc.tuple(fc.constantFrom("a", "b", "0", "__proto__", "constructor"), tie("json")), { maxLength: 3 })
      .map(Object.fromEntries),
  ),
}));

describe("sharing", () => {
  it("gives an equal value, and changes nothing", () => {
    fc.assert(
      fc.property(json, json, json, (...values) => {
        const before = values.map((value) => stringifyJson(value));
        assert.deepEqual(sharing(...values), values[0]);
        assert.deepEqual(values.map((value) => stringifyJson(value)), before);
        assert.equal(sharing(parseJson(before[1]), ...values.slice(1)), values[1]);
      }),
      { numRuns: 3000 },
    );
  });

  it("takes each part from whichever model has it", () => {
    const [first, second] = [{ name: "a", spec: { ports: [80] } }, { name: "b", list: [{ x: 1 }, { y: 1 }] }];
    const shared = sharing({ name: "c", spec: { ports: [80] }, list: [{ x: 1 }, { y: 2 }] }, first, second);
    assert.equal(shared.spec, first.spec);
    assert.equal(shared.list[0], second.list[0]);
    assert.deepEqual(shared.list[1], { y: 2 });
  });

  it("doesn't take an absent key for an undefined one", () => {
    assert.deepEqual(sharing({ a: undefined }, { b: 1 }), { a: undefined });
  });

  it("takes values that nest deeper than the stack", () => {
    const text = `${'{"a":'.repeat(50_000)}1${"}".repeat(50_000)}`;
    assert.equal(stringifyJson(sharing(parseJson(text), parseJson(text))), text);
  });
});
