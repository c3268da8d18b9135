import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { checkConversion } from "../../src/conversion/check.ts";
import { compileConversions } from "../../src/conversion/conversion.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { compile } from "../support/operator.ts";
import { siteKatalog } from "./support.ts";

async function findings(schemas, paths) {
  const diagnostics = new Diagnostics();
  const [conversion] = compileConversions((await compile(siteKatalog(schemas, paths))).katalog, diagnostics);
  if (!diagnostics.failed) checkConversion(conversion, [], diagnostics);
  return diagnostics.all.map(({ severity, message }) => `${severity}: ${message}`).sort();
}

const SAME = { v1: "{ spec: { a: string } }", v2: "{ spec: { a: string } }" };
const BACK = "\n- { from: v2, to: v1, copy: true }";

describe("checking a conversion", () => {
  it("finds nothing in one that is complete", async () => {
    assert.deepEqual(await findings(SAME, `- { from: v1, to: v2, copy: true }${BACK}`), []);
  });

  it("reports a missing path, invalid output, a dropped value and what only an annotation preserves", async () => {
    const schemas = {
      v1: "{ spec: { tier: { type: string, enum: [free, pro] }, theme: string, count: string } }",
      v2: "{ spec: { tier: { type: string, enum: [free, paid] }, owner: string!, count: integer } }",
    };
    assert.deepEqual(
      await findings(
        schemas,
        `- { from: v1, to: v2, spec: { tier: "{{ .spec.tier }}", ownr: me, count: "{{ .spec.count }}" } }`,
      ),
      [
        "note: From v1 to v2, only an annotation preserves spec.count, spec.theme",
        "note: From v2 to v1, only an annotation preserves spec.owner",
        'warning: From v1 to v2, a field is left out. spec.count: Expected an integer, got "sample"',
        "warning: From v1 to v2, the result can be invalid: spec.owner is required",
        "warning: From v1 to v2, the result can be invalid: spec.tier must be one of [free paid]",
        "warning: From v2 to v1, the result can be invalid: spec.tier must be one of [free pro]",
        "warning: No path leads from v2 to v1, so only the fields that both have are copied",
        "warning: v2 has no field spec.ownr, so the value is dropped",
      ],
    );
  });

  it("refuses paths that contradict each other, go nowhere or read other objects", async () => {
    const found = await findings(
      SAME,
      `- { from: v1, to: v1 }\n- { from: v2, to: v1, spec: { a: "{{ .cross.x }}" } }${BACK}`,
    );
    assert.equal(found.length, 3);
    assert.match(
      found.join("\n"),
      /can't read ".cross"\n.*A different path from "v2" to "v1".*\n.*from "v1" to itself/,
    );
  });
});
