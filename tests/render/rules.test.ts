import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { renderer } from "./rendering.ts";

/** A test of `spec.v`, the values that pass it, and those that don't. */
const TESTS = [
  ["equals: true", [true, "true"], [false, undefined]],
  ["equals: 1.10", ["1.10", 1.1], ["1.1"]],
  ['equals: ""', ["", undefined], [0]],
  ["operator: notEquals, value: 3", [4, undefined], [3, "3"]],
  ["in: [a, 007]", ["a", "007"], ["7", undefined]],
  ['in: "a, b"', ["b"], ["a, b"]],
  ["notIn: [a]", ["b", undefined], ["a"]],
  ["contains: 1.10", ["v1.10", ["1.10"], [1.1]], ["1.1", ["1.100"], undefined]],
  ["contains: a", [{ a: 1 }], [{ b: "a" }]],
  ["prefix: ab", ["abc"], ["cab", undefined]],
  ["suffix: ab", ["cab"], ["abc"]],
  ['regex: "^(a+)+$"', ["aa"], [`${"a".repeat(100)}!`, undefined]],
  ["exists: true", [0, false, [], "a"], [undefined, null, ""]],
  ["exists: false", [undefined], [0]],
  ["operator: notExists", [undefined], ["a"]],
  ...["greaterThan", "gt"].map((name) => [`${name}: 2`, [3, "10", 2.5], [2, "x", undefined]]),
  ...["lessThan", "lt"].map((name) => [`${name}: 2`, [1, "-1"], [2, "", undefined]]),
  ...["min", "gte"].map((name) => [`${name}: 0x10`, [16, "16"], [15, undefined]]),
  ...["max", "lte"].map((name) => [`${name}: 2`, [2], [3, true, undefined]]),
  ['gt: "9007199254740992"', [9007199254740993n], [9007199254740992n]],
  ["min: 1, max: 3", [2], [0, 4]],
];

describe("operators", () => {
  for (const [test, passing, failing] of TESTS) {
    it(`judges ${test} alike in a condition and in a rule`, async () => {
      const run = await renderer(
        `onCreate: { configMaps: [{ when: [{ field: spec.v, ${test} }] }] }`,
        `validation: { rules: [{ field: spec.v, ${test}, action: warn }] }`,
      );
      const verdict = (v) => [run({ v }).children.length, run({ v }).warnings.length];
      for (const v of passing) assert.deepEqual(verdict(v), [1, 0], `${v}`);
      for (const v of failing) assert.deepEqual(verdict(v), [0, 1], `${v}`);
    });
  }
});

describe("validation", () => {
  it("gives every denial, and never echoes text", async () => {
    const run = await renderer(
      "",
      `validation:
        rules:
          - { field: spec.size, max: 5 }
          - { field: spec.tier, in: [free, pro] }
          - { field: spec.host, exists: true, message: "{{ .metadata.name }} needs one", when: "{{ .spec.public }}" }`,
    );
    assert.throws(() => run({ size: 6, tier: "hunter2", public: true }), {
      reason: "ValidationFailed",
      message: "spec.size must be at most 5, but it is 6; spec.tier must be one of free, pro; spec.host: web needs one",
    });
    assert.deepEqual(run({ size: 5, tier: "pro" }).warnings, []);
  });
});

describe("mutation", () => {
  it("applies in order, before validation, to a copy", async () => {
    const run = await renderer(
      "",
      `
      validation: { rules: [{ field: spec.size, min: 0 }] }
      mutation:
        rules:
          - { field: spec.size, default: 2 }
          - { field: spec.a.b, override: "{{ .spec.size }}", when: [{ field: spec.size, gt: 1 }] }
          - { field: spec.c, override: "{{ .spec.none }}" }
          - { field: metadata.labels.example.com/v, default: 1.10 }`,
    );
    const spec = { c: 1 };
    const { admitted } = run(spec);
    assert.deepEqual(admitted.spec, { c: 1, size: 2, a: { b: 2 } });
    assert.deepEqual(admitted.metadata.labels, { "example.com/v": "1.10" });
    assert.deepEqual(spec, { c: 1 });
    assert.deepEqual(run({ size: 0 }).admitted.spec, { size: 0 });
  });

  it("invents no list item and replaces nothing above its field", async () => {
    const run = await renderer("", 'mutation: { rules: [{ field: "spec.ports[0].name", default: web }] }');
    for (const spec of [{}, { ports: [] }, { ports: "80" }, { ports: [80] }]) {
      assert.deepEqual(run(spec).admitted.spec, spec);
    }
    assert.deepEqual(run({ ports: [{}] }).admitted.spec, { ports: [{ name: "web" }] });
  });
});
