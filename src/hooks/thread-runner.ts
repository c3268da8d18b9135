import { type Clock, sleep } from "../common/clock.ts";
import { formatDuration } from "../common/duration.ts";
import { messageOf } from "../common/errors.ts";
import type { JsonObject } from "../common/json.ts";
import type { Logger } from "../common/logger.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { HookOutput, HookRunner } from "../reconcile/hooks.ts";
import { type HookCall, hookFailure } from "./call.ts";
import { type HookModule, loadModules } from "./modules.ts";
import { checkResult } from "./result.ts";
import { HookThread } from "./thread.ts";

export interface ThreadRunnerOptions {
  /** An absolute path. */
  module: string;
  /** The code to run. Otherwise it is read from `module` at the first call. */
  modules?: HookModule[];
  timeoutMs: number;
  memoryMb: number;
  args: JsonObject;
  clock: Clock;
  log: Logger;
}

const BACKOFF = { initialMs: 100, maxMs: 10_000 };

/** Runs a module's hooks in a worker thread, which starts with the first call and is replaced when it breaks. */
export class ThreadRunner implements HookRunner {
  readonly #options: ThreadRunnerOptions;
  readonly #closed = new AbortController();
  /** Read once, so that a replacement thread runs the same code. */
  #modules?: Promise<HookModule[]>;
  #thread?: HookThread;
  #breaksInARow = 0;
  #restartAt = 0;

  constructor(options: ThreadRunnerOptions) {
    this.#options = options;
    this.#modules = options.modules && Promise.resolve(options.modules);
  }

  async reconcile(cr: KubeObject, children: KubeObject[], signal: AbortSignal): Promise<HookOutput> {
    return checkResult(await this.#call({ hook: "reconcile", cr, children, args: this.#options.args }, signal));
  }

  async finalize(cr: KubeObject, children: KubeObject[], signal: AbortSignal): Promise<void> {
    await this.#call({ hook: "finalize", cr, children, args: this.#options.args }, signal);
  }

  close(): Promise<void> {
    this.#closed.abort(new Error("The operator stopped"));
    this.#thread?.close();
    return Promise.resolve();
  }

  async #call(call: HookCall, signal: AbortSignal): Promise<unknown> {
    const { clock, module } = this.#options;
    const modules = await (this.#modules ??= loadModules(module)).catch((error) => {
      this.#modules = undefined;
      throw hookFailure(call.hook, messageOf(error));
    });
    // Waiting, rather than failing, spares the CRs that did not break the thread.
    const waitMs = this.#restartAt - clock.now();
    if (waitMs > 0) await sleep(clock, waitMs, AbortSignal.any([signal, this.#closed.signal]));
    signal.throwIfAborted();
    this.#closed.signal.throwIfAborted();
    this.#thread ??= new HookThread({ ...this.#options, modules, onBroken: (reason) => this.#retire(reason) });
    const returned = await this.#thread.call(call, signal);
    this.#breaksInARow = 0;
    return returned;
  }

  #retire(reason: string): void {
    const { clock, log } = this.#options;
    const delayMs = Math.min(BACKOFF.initialMs * 2 ** this.#breaksInARow++, BACKOFF.maxMs);
    this.#thread = undefined;
    this.#restartAt = clock.now() + delayMs;
    log.error("The hook's thread will be replaced", { reason, after: formatDuration(delayMs) });
  }
}
