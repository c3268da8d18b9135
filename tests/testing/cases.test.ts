import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { matches } from "../../src/tools/test/match.ts";
import { failuresOf, noteCase, withKatalog } from "./support.ts";

const PASSING = [
  ["{ children: [{ kind: ConfigMap, metadata: { name: hi }, data: { text: hi, other: null } }] }"],
  ["{ children: [{ kind: Secret, data: { user: YWRtaW4=, digit: <random> } }] }"],
  ["{ absent: [{ kind: Ingress }, { kind: ConfigMap, name: other }] }"],
  ["{ status: { text: hi }, warnings: [], denied: false }", "{ size: null }"],
  ["{ warnings: rather large }", "{ size: 5 }"],
  ["{ denied: too large, status: { conditions: [{ type: Stalled, reason: ValidationFailed }] } }", "{ size: 10 }"],
  ["{ denied: true }", "{ size: big }"],
  ["{ denied: not a valid ConfigMap name }", "{ text: No Name }"],
];

/** What is expected, the CR's spec, the line of the failure and its message. */
const FAILING = [
  ["{}", "{}", 4, /^The case expects nothing$/],
  ["{ status: {}, absent: [], snapshot: false, converted: { to: v1 } }", "{}", 4, /^The case expects nothing$/],
  ["{ childern: [] }", "{}", 4, /^Unknown key "childern"$/],
  ["{ children: [{ data: {} }] }", "{}", 4, /^An expected child needs "kind"$/],
  ["{ converted: { spec: {} } }", "{}", 4, /needs "to"$/],
  ["{ converted: { to: v2, spec: {} } }", "{}", 2, /declares no conversion/],
  ["{ children: [] }", "{}", 4, /^Expected no children, but got Secret "key", ConfigMap "hi"$/],
  ["{ children: [{ kind: ConfigMap, metadata: { name: ho } }] }", "{}", 4, /^No child is ConfigMap "ho"$/],
  ["{ children: [{ kind: ConfigMap }, { kind: ConfigMap }] }", "{}", 4, /^No child is ConfigMap$/],
  ["{ absent: [{ kind: ConfigMap }] }", "{}", 4, /^Expected no ConfigMap "hi"/],
  ["{ absent: [{ kind: Configmap }] }", "{}", 4, /has the kind "Configmap"$/],
  ["{ status: { text: ho } }", "{}", 4, /^The status differs at text$/],
  ["{ warnings: [] }", "{ size: 5 }", 4, /^The warnings differ$/],
  ["{ warnings: [large] }", "{}", 4, /^The warnings differ$/],
  ["{ denied: true }", "{}", 4, /^Expected a denial/],
  ["{ denied: too small }", "{ size: 10 }", 4, /denied for another reason$/],
  ["{ denied: true }", "{ text: No Name }", 4, /^Cannot render/],
  ["{ absent: [{ kind: Ingress }] }", "{ size: 10 }", 2, /^The CR was denied: spec.size: is too large$/],
  ["{ absent: [{ kind: Ingress }] }", "{ txet: a }", 2, /spec.txet is not in the schema$/],
];

describe("a test case", () => {
  it("passes when what it expects holds", () =>
    withKatalog(async (folder) => {
      for (const [expect, spec] of PASSING) assert.deepEqual(await failuresOf(folder, noteCase(expect, spec)), []);
    }));

  for (const [expect, spec, line, message] of FAILING) {
    it(`fails for ${expect} on ${spec}`, () =>
      withKatalog(async (folder) => {
        const failures = await failuresOf(folder, noteCase(expect, spec));
        assert.deepEqual(failures.map(({ at }) => at), [`a.test.yaml:${line}`]);
        assert.match(failures[0].message, message);
      }));
  }

  it("points at the value that differs, and shows only the fields that it names", () =>
    withKatalog(async (folder) => {
      const expect = "\n      children:\n        - kind: ConfigMap\n          data:\n            text: ho";
      const [{ at, diff }] = await failuresOf(folder, noteCase(expect));
      assert.equal(at, "a.test.yaml:8");
      assert.equal(diff, "- expected\n+ actual\n\n  kind: ConfigMap\n  data:\n-   text: ho\n+   text: hi");
    }));

  it("can't run in a file that is faulty", () =>
    withKatalog(async (folder) => {
      const valid = noteCase("{ denied: false }");
      for (
        const [cases, message] of [
          ["  []", /has no cases/],
          [valid + valid, /also named "a note"/],
          [`${valid}katalog: gone.yaml`, /There is no ".*gone.yaml"/],
          [`${valid}    observed: gone.yaml`, /no such file/],
          [`${valid}    observed: [{ kind: Secret, metadata: { name: key } }]`, /needs "apiVersion"/],
          [`${valid}    hook: { value: {} }`, /Unknown key "value"/],
          [valid.replace("kind: Note", "kind: Memo"), /No entry is for Memo/],
        ]
      ) assert.match((await failuresOf(folder, cases))[0].message, message);
    }));
});

describe("partial matching", () => {
  it("gives each map in a list an item of its own, in any order", () => {
    assert.ok(matches([{ a: 1 }, { a: 1, b: 2 }], [{ a: 1, b: 2 }, { c: 3 }, { a: 1 }]));
    assert.ok(!matches([{ a: 1 }, { a: 1 }], [{ a: 1 }]));
  });

  it("takes everything else exactly", () => {
    for (const [expected, actual] of [[["a"], ["a", "b"]], [[], [1]], ["80", 80], [{ a: null }, { a: 0 }], [{}, 1]]) {
      assert.ok(!matches(expected, actual), JSON.stringify(expected));
    }
  });
});
