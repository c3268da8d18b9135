import { type Clock, unlessAborted, withDeadline } from "../common/clock.ts";
import type { JsonObject } from "../common/json.ts";
import type { Logger } from "../common/logger.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { contextOf, describeThrown, type HookCall, hookFailure, overdue } from "./call.ts";
import { ENDED, type HookQuery, NO_VIEW } from "./client.ts";
import { MaskedLog } from "./masked-log.ts";
import { outputOf, type Returned } from "./result.ts";
import type { HookRunner } from "./runner.ts";
import { trackStatusReads } from "./status-reads.ts";
import type { Hooks } from "./types.ts";

export interface InProcessOptions {
  timeoutMs?: number;
  args?: JsonObject;
  clock: Clock;
  log: Logger;
}

const DEFAULT_TIMEOUT_MS = 30_000;

/** Runs a program's own hooks on the main thread, where only the time spent awaiting can be limited. */
export function inProcessRunner(hooks: Hooks, options: InProcessOptions): HookRunner {
  const { timeoutMs = DEFAULT_TIMEOUT_MS, args = {}, clock } = options;
  const masked = new MaskedLog(options.log);

  async function run(given: HookCall, cancel: AbortSignal): Promise<Returned> {
    const { read, ...call } = masked.noting(given);
    let hasEnded = false;
    const log = masked.log.with({ key: keyOf(call.cr.metadata), source: "hook" });
    async function readCopies(query: HookQuery): Promise<KubeObject[]> {
      if (hasEnded) throw new Error(ENDED);
      return structuredClone(await read(query));
    }
    const deadline = { ms: timeoutMs, problem: overdue(timeoutMs), outer: cancel };
    try {
      return await withDeadline(clock, deadline, async (signal) => {
        // A copy, because the objects are the cache's own.
        const context = contextOf({ ...structuredClone(call), read: readCopies }, log, signal);
        const statusReads = trackStatusReads(context.cr);
        return {
          value: await unlessAborted(Promise.resolve<unknown>(hooks[call.hook]?.(context)), signal),
          statusReads,
        };
      });
    } catch (error) {
      cancel.throwIfAborted();
      throw hookFailure(call.hook, describeThrown(error, []));
    } finally {
      hasEnded = true;
    }
  }

  return {
    reconcile: async (cr, children, signal, view = NO_VIEW) =>
      outputOf(await run({ hook: "reconcile", cr, children, args, ...view }, signal)),
    finalize: async (cr, children, signal, view = NO_VIEW) =>
      void await run({ hook: "finalize", cr, children, args, ...view }, signal),
    close: () => Promise.resolve(),
  };
}
