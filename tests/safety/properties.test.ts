import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { fuzz } from "../fuzz/support.ts";
import { HARD_CASES } from "./model/hard-cases.ts";
import { HISTORY, play } from "./model/history.ts";

const RULES = [
  "backed up",
  "deleted on request",
  "deleted with its CR",
  "pruned ConfigMap",
  "pruned Deployment",
  "pruned Job",
  "settled",
];

describe("over random edits, restarts, restores, faults and stale caches", () => {
  it("nothing irreplaceable is deleted unless its CR was or someone asked", async () => {
    const seen = new Set();
    await fuzz(150, HISTORY, async (history) => {
      const { oracle, trace } = await play(history);
      assert.deepEqual(oracle.violations, [], trace.join("\n"));
      for (const rule of oracle.seen) seen.add(rule);
    });
    assert.deepEqual(RULES.filter((rule) => !seen.has(rule)), [], "No history put these rules to the test");
  });

  for (const [name, [groups, ...steps]] of Object.entries(HARD_CASES)) {
    it(name, async () => {
      const { oracle, trace } = await play({ groups, steps });
      assert.deepEqual(oracle.violations, [], trace.join("\n"));
    });
  }
});
