import assert from "node:assert/strict";
import { it } from "node:test";
import { runExtraChecks } from "../../src/check/extra-checks.ts";
import { checkKatalog } from "../../src/check/mod.ts";
import { kindFinder } from "../../src/compile/known-kinds.ts";
import { compileRevisions } from "../../src/compile/revision.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { compile, katalogOf } from "../support/operator.ts";

/** How often compiling and checking look at an entry or its kind. Each entry has a sample, and reads the one before. */
async function workFor(count, kindOf) {
  const kinds = Array.from({ length: count }, (_, index) => kindOf(index));
  const { katalog } = await compile(katalogOf(...kinds.map(({ group, kind }, index) => `
    name: e${index}
    apiTypes: { group: ${group}, version: v1, kind: ${kind} }
    schema: { spec: { image: string, replicas: integer = 1 } }
    validation: { rules: [{ field: spec.replicas, max: 5 }] }
    operatorBox:
      cross: [{ crd: e${Math.max(0, index - 1)}, as: other, selector: { name: a } }]
      onCreate: { deployments: [{ image: "{{ .spec.image }}" }] }`)));
  let looks = 0;
  const counted = (object) => new Proxy(object, { get: (target, key) => (looks++, target[key]) });
  const entries = katalog.entries.map((entry) => counted({ ...entry, apiTypes: counted(entry.apiTypes) }));
  const samples = kinds.map(({ group, kind }, index) => ({
    object: {
      apiVersion: `${group}/v1`,
      kind,
      metadata: { name: "a" },
      spec: { image: "web", replicas: 9 - index % 2 * 8 },
    },
    node: katalog.entries[index].node,
  }));

  const diagnostics = new Diagnostics();
  const compiled = { revisions: compileRevisions({ ...katalog, entries }, diagnostics), conversions: [] };
  checkKatalog(compiled, diagnostics);
  runExtraChecks(compiled, samples, kindFinder(compiled.revisions), diagnostics);
  assert.equal(diagnostics.all.filter(({ message }) => message.includes("must be at most 5")).length, count / 2);
  return looks;
}

for (
  const [layout, kindOf] of Object.entries({
    "many kinds in one group": (index) => ({ group: "test.io", kind: `Thing${index}` }),
    "one kind in many groups": (index) => ({ group: `g${index}.test.io`, kind: "Thing" }),
  })
) {
  it(`validating ten times the entries takes ten times the work, with ${layout}`, async () => {
    const [few, many] = [await workFor(10, kindOf), await workFor(100, kindOf)];
    assert.ok(many <= 10.5 * few, `${few} looks at 10 entries, and ${many} at 100`);
  });
}
