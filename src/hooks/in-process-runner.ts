import { type Clock, unlessAborted, withDeadline } from "../common/clock.ts";
import type { JsonObject } from "../common/json.ts";
import type { Logger } from "../common/logger.ts";
import { keyOf } from "../kube/objects.ts";
import { contextOf, describeThrown, type HookCall, hookFailure, overdue } from "./call.ts";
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

  async function run(call: HookCall, cancel: AbortSignal): Promise<Returned> {
    masked.note(call);
    const log = masked.log.with({ key: keyOf(call.cr.metadata), source: "hook" });
    const deadline = { ms: timeoutMs, problem: overdue(timeoutMs), outer: cancel };
    try {
      return await withDeadline(clock, deadline, async (signal) => {
        // A copy, because the objects are the cache's own.
        const context = contextOf(structuredClone(call), log, signal);
        const statusReads = trackStatusReads(context.cr);
        return {
          value: await unlessAborted(Promise.resolve<unknown>(hooks[call.hook]?.(context)), signal),
          statusReads,
        };
      });
    } catch (error) {
      cancel.throwIfAborted();
      throw hookFailure(call.hook, describeThrown(error, []));
    }
  }

  return {
    reconcile: async (cr, children, signal) => outputOf(await run({ hook: "reconcile", cr, children, args }, signal)),
    finalize: async (cr, children, signal) => void await run({ hook: "finalize", cr, children, args }, signal),
    close: () => Promise.resolve(),
  };
}
