import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, it } from "node:test";
import { load } from "../../src/load/load.ts";
import { runExtraChecks } from "../../src/check/extra-checks.ts";
import { kindFinder } from "../../src/compile/known-kinds.ts";
import { readSamples } from "../../src/cli/inputs.ts";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { inFolder, ork, ROOT, WEBSITE } from "../cli/ork.ts";
import { katalogOf } from "../support/operator.ts";
import { MISTAKES, SCHEMA, SOUND } from "./mistakes.ts";

const entry = (body) =>
  katalogOf(`name: app\napiTypes: { group: a.io, version: v1, kind: App }\nschema: ${SCHEMA}\n${body}`);

async function findings(source) {
  const diagnostics = new Diagnostics();
  const compiled = await load([source], {}, diagnostics);
  runExtraChecks(
    compiled,
    await readSamples(compiled.katalog, diagnostics),
    kindFinder(compiled.revisions),
    diagnostics,
  );
  return diagnostics.all.map(({ severity, message, hint }) => `${severity}: ${message}${hint ? ` (${hint})` : ""}`);
}

const textOf = (text, directory = ".") => ({ name: "katalog.yaml", directory, text });

describe("validate finds", () => {
  for (const [mistake, body, message] of MISTAKES) {
    it(mistake, async () => assert.deepEqual(await findings(textOf(entry(body))), [message]));
  }

  it("a status field that the CRD would prune", async () => {
    const text = `${
      readFileSync(join(WEBSITE, "katalog.yaml"), "utf8")
    }        status: { fields: [{ path: url, value: x }] }\n`;
    assert.deepEqual(await findings(textOf(text, WEBSITE)), [
      "warning: The CRD has no field status.url, so it would be pruned (Use one of: observedGeneration, conditions)",
    ]);
  });

  it("a sample that doesn't fit its CRD, or can't be rendered", () =>
    inFolder(
      { "cr.yaml": "{ apiVersion: a.io/v1, kind: App, metadata: { name: a }, spec: { imgae: x } }" },
      async (folder) => {
        const text = entry(`crFiles: cr.yaml\noperatorBox: { onCreate: { pods: [{ image: "{{ .spec.image }}" }] } }`);
        const [missing, unknown, stalled] = await findings(textOf(text, folder));
        assert.match(missing, /The sample App "a" doesn't fit its CRD: spec\.image is required/);
        assert.match(unknown, /spec\.imgae is not in the schema/);
        assert.match(stalled, /would be Stalled\. Cannot render onCreate\.pods\[0\]\.image/);
      },
    ));

  it("only a doubt in a path that the table of built-in kinds lacks, unless it is in the metadata", async () => {
    const reading = (path) =>
      findings(
        textOf(katalogOf(`name: d\napiTypes: { kind: Service }\noperatorBox: { vars: { a: "{{ ${path} }}" } }`)),
      );
    assert.match((await reading(".spec.newField")).join(), /^warning: \.spec has no field "newField"/);
    assert.match((await reading(".metadata.lables")).join(), /^error: \.metadata has no field "lables"/);
  });

  it("misspelt metadata and roots where the schema is unknown", async () => {
    const found = await findings(textOf(katalogOf(`
      name: app
      apiTypes: { group: a.io, version: v1, kind: App }
      operatorBox: { onReconcile: { configMaps: [{ when: ["{{ .metadata.lables.a }}", "{{ .sepc.a }}", "{{ .spec.a }}"] }] } }`)));
    assert.deepEqual(found.map((text) => text.replace(/[,(].*/, "")), [
      'error: .metadata has no field "lables" ',
      'warning: The CR declares no field "sepc"',
    ]);
  });

  it("nothing in what is guarded or has a default", async () => {
    for (const body of SOUND) assert.deepEqual(await findings(textOf(entry(body))), [], body);
  });

  it("nothing but notes in the examples", async () => {
    const files = globSync(["katalogs/*/katalog.yaml", "katalogs/komposer/{staging,production}.yaml"], { cwd: ROOT });
    assert.ok(files.length >= 10);
    for (const file of files) {
      assert.deepEqual((await findings(join(ROOT, file))).filter((found) => !found.startsWith("note")), [], file);
    }
  });
});

describe("ork validate", () => {
  it("points at the misspelt word", async () => {
    const { code, stderr } = await ork(["validate", "-f", "-"], {
      input: entry('operatorBox:\n  vars:\n    a: "x {{ .spec.imgae }}"'),
    });
    assert.equal(code, 1);
    assert.match(stderr, /^<stdin>:11:26: error: \.spec has no field "imgae"/);
  });

  it("has its errors shared by the other commands, which print nothing else", () =>
    inFolder({ "katalog.yaml": entry('operatorBox: { vars: { a: "{{ .spec.imgae }}" } }') }, async (cwd) => {
      const commands = [["generate", "bundle", "--image=ork"], ["dev"], ["compose"]];
      for (const command of commands) {
        const { code, stdout, stderr } = await ork(command, { cwd });
        assert.match(stderr, /error: \.spec has no field "imgae"/);
        assert.deepEqual([code, stdout], [1, ""]);
      }
    }));

  it("fails on a warning only with --strict", async () => {
    const input = entry('operatorBox: { vars: { a: "x {{ .spec.host }}" } }');
    const [lax, strict] = await Promise.all(
      [[], ["--strict"]].map((flags) => ork(["validate", "-f", "-", "-o", "json", ...flags], { input })),
    );
    assert.deepEqual([lax.code, JSON.parse(lax.stdout).valid, strict.code, JSON.parse(strict.stdout).valid], [
      0,
      true,
      1,
      false,
    ]);
  });
});
