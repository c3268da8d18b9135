import { Worker } from "node:worker_threads";
import type { Clock } from "../common/clock.ts";
import { formatDuration } from "../common/duration.ts";
import { codeOf, messageOf } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import { keyOf } from "../kube/objects.ts";
import { type HookCall, hookFailure, overdue, unlessAborted } from "./call.ts";
import type { HookModule } from "./modules.ts";
import { type FromThread, type ThreadData, threadProgram, type ToThread } from "./thread-program.ts";

export interface ThreadOptions {
  modules: HookModule[];
  timeoutMs: number;
  memoryMb: number;
  clock: Clock;
  log: Logger;
  /** Called once, unless it was closed first. */
  onBroken(reason: string): void;
}

const MIB = 2 ** 20;
const BUSY_CHECK_MS = 25;
const IDLE_CHECK_MS = 1000;
const LEAST_LOAD_LIMIT_MS = 10_000;
/** Node aborts the whole process if one allocation crosses a thread's heap limit, so that limit is kept out of reach. */
const HEAP_HEADROOM_MB = 4096;
const CHECK_MEMORY = 1;
const EXIT = -1;

/** One worker thread, from its start until it breaks a limit, crashes or is closed. */
export class HookThread {
  readonly #options: ThreadOptions;
  readonly #worker: Worker;
  readonly #loading = Promise.withResolvers<void>();
  readonly #calls = new Map<number, { resolve(value: unknown): void; fail(reason: string): void }>();
  readonly #order = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  #lastId = 0;
  #loaded = false;
  #loadingMs = 0;
  /** Set while a ping is unanswered. */
  #silentMs?: number;
  #cancelCheck = () => {};
  #endReason?: string;

  constructor(options: ThreadOptions) {
    this.#options = options;
    this.#worker = new Worker(threadProgram(), {
      eval: true,
      execArgv: [],
      workerData: {
        modules: options.modules,
        memoryBytes: options.memoryMb * MIB,
        order: this.#order,
      } satisfies ThreadData,
      resourceLimits: { maxOldGenerationSizeMb: options.memoryMb + HEAP_HEADROOM_MB },
    });
    this.#worker.on("message", (message: FromThread) => this.#receive(message));
    this.#worker.on("error", (error) => {
      this.#break(codeOf(error) === "ERR_WORKER_OUT_OF_MEMORY" ? this.#outOfMemory() : messageOf(error));
    });
    this.#worker.on("exit", (code) => this.#break(`it ended its thread with exit code ${code}`));
    this.#checkAfter(BUSY_CHECK_MS);
  }

  async call(call: HookCall, signal: AbortSignal): Promise<unknown> {
    await unlessAborted(this.#loading.promise, signal);
    if (this.#endReason) throw hookFailure(call.hook, this.#endReason);
    const { clock, timeoutMs } = this.#options;
    const id = ++this.#lastId;
    const { promise, resolve, reject } = Promise.withResolvers<unknown>();
    this.#send({ type: "call", id, key: keyOf(call.cr.metadata), call });
    this.#calls.set(id, { resolve, fail: (reason) => reject(hookFailure(call.hook, reason)) });
    if (this.#calls.size === 1) this.#checkAfter(BUSY_CHECK_MS);
    // The thread fails the call itself. If it is too busy to, the checks end it and give the true reason.
    const cancelDeadline = clock.after(timeoutMs, () => this.#send({ type: "abort", id, reason: overdue(timeoutMs) }));
    try {
      return await unlessAborted(promise, signal);
    } finally {
      cancelDeadline();
      this.#calls.delete(id);
      if (signal.aborted) this.#send({ type: "abort", id, reason: "the reconcile was cancelled" });
    }
  }

  close(): void {
    this.#end("the operator stopped");
  }

  #send(message: ToThread): void {
    if (!this.#endReason) this.#worker.postMessage(message);
  }

  #receive(message: FromThread): void {
    switch (message.type) {
      case "loaded":
        this.#loaded = true;
        return this.#loading.resolve();
      case "returned":
        return this.#calls.get(message.id)?.resolve(message.value);
      case "failed":
        return this.#calls.get(message.id)?.fail(message.reason);
      case "broken":
        return this.#break(message.reason);
      case "log":
        return this.#options.log[message.level](message.message, { ...message.fields, source: "hook" });
      case "pong":
        this.#silentMs = undefined;
        return;
      case "outOfMemory":
        return this.#break(this.#outOfMemory());
    }
  }

  /** Time is counted in checks, so that a stall of the main thread is not blamed on the hook. */
  #checkAfter(ms: number): void {
    this.#cancelCheck();
    this.#cancelCheck = this.#options.clock.after(ms, () => {
      const isBusy = this.#calls.size > 0 || this.#silentMs !== undefined || !this.#loaded;
      this.#checkAfter(isBusy ? BUSY_CHECK_MS : IDLE_CHECK_MS);
      Atomics.compareExchange(this.#order, 0, 0, CHECK_MEMORY);
      if (this.#loaded) this.#checkResponse(ms);
      else this.#checkLoading(ms);
    });
  }

  #checkLoading(elapsedMs: number): void {
    const limitMs = Math.max(this.#options.timeoutMs, LEAST_LOAD_LIMIT_MS);
    this.#loadingMs += elapsedMs;
    if (this.#loadingMs > limitMs) this.#break(`its module did not load within ${formatDuration(limitMs)}`);
  }

  #checkResponse(elapsedMs: number): void {
    const { timeoutMs } = this.#options;
    if (this.#silentMs === undefined) {
      this.#silentMs = 0;
      return this.#send({ type: "ping" });
    }
    this.#silentMs += Math.min(elapsedMs, BUSY_CHECK_MS);
    if (this.#silentMs > timeoutMs) {
      this.#break(`it kept its thread busy for longer than hooks.timeout (${formatDuration(timeoutMs)})`);
    }
  }

  #outOfMemory(): string {
    return `it used more than its memory limit (${this.#options.memoryMb} MiB)`;
  }

  #break(reason: string): void {
    if (this.#endReason) return;
    this.#end(reason);
    this.#options.onBroken(reason);
  }

  #end(reason: string): void {
    this.#endReason ??= reason;
    this.#cancelCheck();
    this.#loading.resolve();
    for (const { fail } of this.#calls.values()) fail(reason);
    Atomics.store(this.#order, 0, EXIT);
    // Not awaited: a thread inside a blocking system call ends only when that returns.
    this.#worker.terminate();
    this.#worker.unref();
  }
}
