import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { systemClock } from "../../src/common/clock.ts";
import { loadModules } from "../../src/hooks/modules.ts";
import { ThreadRunner } from "../../src/hooks/thread-runner.ts";
import { recordingLogger } from "../support/operator.ts";
import { afterTest } from "../support/cleanup.ts";

/** A temporary folder with these files, which goes with the test. */
export function folderOf(files) {
  const folder = mkdtempSync(join(tmpdir(), "ork-hooks-"));
  afterTest(() => rmSync(folder, { recursive: true, force: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

/** Runs the `hooks.ts` among `files` in a thread. `run` reconciles a CR with that spec. */
export async function useRunner(files, options = {}) {
  const modules = await loadModules(join(folderOf(files), "hooks.ts"));
  const log = recordingLogger();
  const defaults = { timeoutMs: 30_000, memoryMb: 128, args: {}, clock: systemClock };
  const runner = new ThreadRunner({ ...defaults, modules, log, ...options });
  afterTest(() => runner.close());
  function run(spec, { children = [], signal = new AbortController().signal, hook = "reconcile", name = "web" } = {}) {
    const cr = { apiVersion: "test.io/v1", kind: "App", metadata: { name, namespace: "shop" }, spec };
    return runner[hook](cr, children, signal);
  }
  return { run, log, runner };
}
