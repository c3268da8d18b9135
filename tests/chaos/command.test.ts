import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import process from "node:process";
import { describe, it } from "node:test";
import { ROOT } from "../cli/ork.ts";

function chaos(...args) {
  const command = [...process.versions.deno ? ["run", "-A"] : [], "scripts/chaos.ts", ...args];
  return new Promise((resolve) => {
    execFile(process.execPath, command, { cwd: ROOT, timeout: 60_000 }, (error, stdout, stderr) => {
      resolve({ code: error ? error.code : 0, output: stdout + stderr });
    });
  });
}

describe("the chaos run", () => {
  it("refuses a duration that it can't read", async () => {
    const { code, output } = await chaos("--duration=soon");
    assert.equal(code, 1);
    assert.match(output, /'soon' is invalid\. Use a duration/);
  });
});
