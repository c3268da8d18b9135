import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import process from "node:process";
import { describe, it } from "node:test";
import { ROOT } from "../cli/ork.ts";

function chaos(...args) {
  const command = [...process.versions.deno ? ["run", "-A"] : [], "scripts/chaos.ts", ...args];
  return new Promise((resolve) => {
    execFile(process.execPath, command, { cwd: ROOT, timeout: 300_000 }, (error, stdout, stderr) => {
      resolve({ code: error ? error.code : 0, output: stdout + stderr });
    });
  });
}

describe("the chaos run", () => {
  it("keeps every invariant through each kind of fault", async () => {
    const { code, output } = await chaos("--seed=1", "--duration=25s", "--crs=60");
    assert.equal(code, 0, output);
    for (const count of ["kill", "terminate", "pause", "cut", "silence", "restart", "edited", "deleted", "takeovers"]) {
      assert.match(output, new RegExp(`[:,] ${count} [1-9]`));
    }
    assert.equal(output.match(/^ok /gm).length, 6, output);
  });

  it("refuses a duration that it can't read", async () => {
    const { code, output } = await chaos("--duration=soon");
    assert.equal(code, 1);
    assert.match(output, /'soon' is invalid\. Use a duration/);
  });
});
