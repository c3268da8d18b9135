import assert from "node:assert/strict";
import { join } from "node:path";
import { describe, it } from "node:test";
import { Diagnostics } from "../../src/katalog/diagnostics.ts";
import { loadKatalog } from "../support/loading.ts";
import { assertLines, inFolder, parse, withEntry } from "./support.ts";

describe("an entry's hooks", () => {
  for (
    const [written, expected] of [
      ["", { timeoutMs: 30_000, memoryMb: 128, args: {} }],
      [", timeout: 2s, memory: 1Gi, args: { x-a: [1] }", { timeoutMs: 2000, memoryMb: 1024, args: { "x-a": [1] } }],
    ]
  ) {
    it(`are read from {module${written}}`, () => {
      const files = { "a/k.yaml": withEntry(`operatorBox: { hooks: { module: ./h.ts${written} } }`), "a/h.ts": "" };
      return inFolder(files, async (folder) => {
        const diagnostics = new Diagnostics();
        const { origin: _, ...hooks } = (await loadKatalog([join(folder, "a/k.yaml")], diagnostics)).entries[0].hooks;
        assert.deepEqual(diagnostics.all, []);
        assert.deepEqual(hooks, { module: join(folder, "a/h.ts"), ...expected });
      });
    });
  }

  it("report a missing module and a memory limit without its unit", async () => {
    const { lines } = await parse(withEntry("operatorBox: { hooks: { module: ./gone.ts, memory: 256 } }"));
    assertLines(lines, /^k:8:39 error: There is no hooks module ".\/gone.ts"/, /^k:8:58 error: .*Add a unit: 256Mi/);
  });
});
