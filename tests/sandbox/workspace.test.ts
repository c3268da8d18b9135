import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import process from "node:process";
import { after, describe, it } from "node:test";
import { eventually } from "../support/eventually.ts";
import { isRunning, runArguments, scratchFolders } from "./scratch.ts";

async function startOwner(parent) {
  const args = [...runArguments(join(import.meta.dirname, "workspace-owner.ts")), parent];
  const owner = spawn(process.execPath, args, { detached: true, stdio: ["pipe", "pipe", "inherit"] });
  const pids = await eventually(() => readFileSync(join(parent, "pids"), "utf8").trim().split(" "));
  assert.deepEqual(pids.map(isRunning), [true, true]);
  const nothingLeft = () => {
    assert.deepEqual(pids.map(isRunning), [false, false]);
    assert.deepEqual(readdirSync(parent), ["pids"]);
  };
  return { owner, pids, nothingLeft };
}

describe("a workspace", () => {
  const folders = scratchFolders();
  after(folders.remove);

  it("leaves no process or folder when its owner's process group is killed", async () => {
    const { owner, nothingLeft } = await startOwner(folders.create());
    process.kill(-owner.pid, "SIGKILL");
    await eventually(nothingLeft);
  });

  it("keeps its programs through Ctrl-C until the owner has drained", async () => {
    const { owner, pids, nothingLeft } = await startOwner(folders.create());
    process.kill(-owner.pid, "SIGINT");
    await once(owner.stdout, "data");
    assert.deepEqual(pids.map(isRunning), [true, true]);
    owner.stdin.end();
    assert.equal((await once(owner, "exit"))[0], 0);
    await eventually(nothingLeft);
  });
});
