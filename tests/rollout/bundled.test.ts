import assert from "node:assert/strict";
import { join } from "node:path";
import { it } from "node:test";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { load } from "../../src/load/load.ts";
import { filesOf, KATALOG_FILE } from "../../src/tools/generate/bundle/files.ts";
import { expectedOf } from "../../src/tools/rollout/expected.ts";
import { ROOT } from "../cli/ork.ts";
import { useFolder } from "../reload/support.ts";
import { katalogOf } from "../support/operator.ts";

async function read(path) {
  const diagnostics = new Diagnostics();
  const { katalog, revisions } = await load([path], {}, diagnostics);
  assert.deepEqual(diagnostics.errors, []);
  return { katalog, expected: await Promise.all(revisions.map(expectedOf)) };
}

const ODD = katalogOf(`
  name: odd
  apiTypes: { group: example.com, version: v1, kind: Odd }
  rollout: { waves: [2, 12.5%, env=dev], soak: 1m }
  operatorBox:
    onCreate:
      configMaps:
        - { reconcile: True, data: { a: 1.10, b: 0x10, c: 010, d: "1", e: ~, f: null, g: , h: 1e3, i: yes, j: '' } }`)
  .replace("spec:\n", "spec:\n  finalizers: [example.com/shared]\n");

it("a Katalog has the same revisions in its bundle, so that status --file can wait for them", async () => {
  const examples = ["backup/katalog.yaml", "platform/katalog.yaml", "komposer/production.yaml"];
  const odd = useFolder({ "odd.yaml": ODD }).path("odd.yaml");
  for (const file of [odd, ...examples.map((file) => join(ROOT, "katalogs", file))]) {
    const source = await read(file);
    const folder = useFolder(Object.fromEntries(await filesOf(source.katalog)));
    assert.deepEqual((await read(folder.path(KATALOG_FILE))).expected, source.expected, file);
  }
});
