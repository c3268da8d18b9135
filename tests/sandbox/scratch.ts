import { execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import process from "node:process";

/** Makes temporary folders, all of which `remove` deletes. */
export function scratchFolders() {
  const root = mkdtempSync(join(tmpdir(), "ork-test-"));
  return {
    create: () => mkdtempSync(join(root, "case-")),
    remove: () => rmSync(root, { recursive: true, force: true }),
  };
}

export function writeScripts(folder, scripts) {
  mkdirSync(folder, { recursive: true });
  for (const [name, body] of Object.entries(scripts)) {
    writeFileSync(join(folder, name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  }
  return folder;
}

/** Runs a TypeScript file under the runtime that is running the tests. */
export function runArguments(file) {
  return process.versions.deno ? ["run", "-A", "--no-check", file] : [file];
}

/** An orphan that has died stays listed until init collects it, so its state is what counts. */
export function isRunning(pid) {
  try {
    return !execFileSync("ps", ["-o", "stat=", "-p", `${pid}`], { encoding: "utf8" }).trim().startsWith("Z");
  } catch (error) {
    if (error.status === 1) return false;
    throw error;
  }
}
