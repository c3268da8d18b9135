import { constants, setPriority } from "node:os";
import process from "node:process";
import { Worker } from "node:worker_threads";
import { type Clock, unlessAborted } from "../common/clock.ts";
import { formatDuration } from "../common/duration.ts";
import { codeOf, messageOf } from "../common/errors.ts";
import type { Logger } from "../common/logger.ts";
import { MIB } from "../common/numbers.ts";
import { keyOf } from "../kube/objects.ts";
import { type HookCall, hookFailure, overdue } from "./call.ts";
import { ENDED } from "./client.ts";
import type { FromThread, ThreadData, ToThread } from "./messages.ts";
import type { HookModule } from "./modules.ts";
import type { Returned } from "./result.ts";
import { WORKER_ENTRY } from "./worker-entry.ts";

/** Why a thread broke. */
export interface Fault {
  readonly reason: string;
  /** Only "running" can be one call's fault. Memory may have been kept by any earlier call. */
  readonly kind: "loading" | "memory" | "running";
  /** The CR for which the faulty code was running, where that is known. */
  readonly key?: string;
}

/** The thread broke during a call, which may be another call's fault. */
export class Interrupted extends Error {
  readonly fault: Fault;

  constructor(fault: Fault) {
    super(fault.reason);
    this.fault = fault;
  }
}

export interface ThreadOptions {
  modules: readonly HookModule[];
  timeoutMs: number;
  memoryMb: number;
  clock: Clock;
  log: Logger;
}

export interface ThreadUse {
  /** Runs the thread at the lowest CPU priority, because its call has broken a thread before. */
  isSuspect?: boolean;
  /** Called once, unless it was closed first. */
  onBroken(fault: Fault): void;
}

const BUSY_CHECK_MS = 25;
const IDLE_CHECK_MS = 1000;
const LEAST_LOAD_LIMIT_MS = 10_000;
/** Node aborts the whole process if one allocation crosses a thread's heap limit, so that limit is kept out of reach. */
const HEAP_HEADROOM_MB = 4096;
/** How much longer than the timeout a silent thread is given, so that it can name the culprit itself. */
const GRACE_MS = 250;
const TIME_TO_END_MS = 1000;
const EXIT = -1;

/** One worker thread, from its start until it breaks a limit, crashes or is closed. */
export class HookThread {
  /** Settles when the thread has ended, or has been found stuck. */
  readonly settled: Promise<void>;
  readonly #settling = Promise.withResolvers<void>();
  readonly #options: ThreadOptions & ThreadUse;
  readonly #worker: Worker;
  readonly #loading = Promise.withResolvers<void>();
  readonly #calls = new Map<number, PromiseWithResolvers<Returned> & Pick<HookCall, "hook" | "read">>();
  readonly #request = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  readonly #missedMs = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT));
  #lastId = 0;
  #loaded = false;
  #loadingMs = 0;
  /** Set while a ping is unanswered. */
  #silentMs?: number;
  /** All the time for which the thread has been too busy to answer. */
  #stalledMs = 0;
  #cancelCheck = () => {};
  #fault?: Fault;
  #taskId?: number;
  #hasEnded = false;
  #isOverdue = false;

  constructor(options: ThreadOptions & ThreadUse) {
    this.#options = options;
    this.settled = this.#settling.promise;
    this.#worker = new Worker(WORKER_ENTRY, {
      eval: typeof WORKER_ENTRY === "string",
      execArgv: [],
      workerData: {
        modules: options.modules,
        memoryBytes: options.memoryMb * MIB,
        timeoutMs: options.timeoutMs,
        request: this.#request,
        missedMs: this.#missedMs,
      } satisfies ThreadData,
      resourceLimits: { maxOldGenerationSizeMb: options.memoryMb + HEAP_HEADROOM_MB },
    });
    this.#worker.on("message", (message: FromThread) => this.#receive(message));
    this.#worker.on("error", (error) => {
      if (codeOf(error) === "ERR_WORKER_OUT_OF_MEMORY") this.#receive({ type: "outOfMemory" });
      else this.#break(messageOf(error));
    });
    this.#worker.on("exit", (code) => {
      this.#break(`it ended its thread with exit code ${code}`);
      this.#hasEnded = true;
      this.#cancelCheck();
      this.#settling.resolve();
    });
    this.#checkAfter(BUSY_CHECK_MS);
  }

  get hasEnded(): boolean {
    return this.#hasEnded;
  }

  /** It was told to end some time ago, and hasn't. */
  get isStuck(): boolean {
    return this.#isOverdue && !this.#hasEnded;
  }

  /** Rejects with `Interrupted` if the thread breaks or is closed first. */
  async call({ read, ...call }: HookCall, signal: AbortSignal): Promise<Returned> {
    await unlessAborted(this.#loading.promise, signal);
    if (this.#fault) throw new Interrupted(this.#fault);
    const id = ++this.#lastId;
    const answer = Promise.withResolvers<Returned>();
    this.#send({ type: "call", id, key: keyOf(call.cr.metadata), call });
    this.#calls.set(id, { ...answer, hook: call.hook, read });
    if (this.#calls.size === 1) this.#checkAfter(BUSY_CHECK_MS);
    const cancelDeadline = this.#abortWhenOverdue(id);
    try {
      return await unlessAborted(answer.promise, signal);
    } finally {
      cancelDeadline();
      this.#calls.delete(id);
      if (signal.aborted) this.#send({ type: "abort", id, reason: "the reconcile was cancelled" });
    }
  }

  close(): void {
    this.#end({ kind: "running", reason: "the operator stopped" });
  }

  /** Time in which the thread was stalled doesn't count, since another CR's call may have been the cause. */
  #abortWhenOverdue(id: number): () => void {
    const { clock, timeoutMs } = this.#options;
    let cancel: () => void;
    const wait = (ms: number) => {
      const before = this.#stalledMs;
      cancel = clock.after(ms, () => {
        if (this.#stalledMs > before) wait(this.#stalledMs - before);
        else this.#send({ type: "abort", id, reason: overdue(timeoutMs) });
      });
    };
    wait(timeoutMs);
    return () => cancel();
  }

  #send(message: ToThread): void {
    if (!this.#fault) this.#worker.postMessage(message);
  }

  #receive(message: FromThread): void {
    switch (message.type) {
      case "loaded":
        this.#loaded = true;
        this.#taskId = message.taskId;
        if (this.#options.isSuspect) this.#lowerPriority();
        return this.#loading.resolve();
      case "returned":
        return this.#calls.get(message.id)?.resolve(message);
      case "read": {
        const { id, request, query } = message;
        return void (this.#calls.get(id)?.read(query) ?? Promise.reject(new Error(ENDED))).then(
          (objects) => this.#send({ type: "answer", request, objects }),
          (error) => this.#send({ type: "answer", request, error: messageOf(error) }),
        );
      }
      case "failed": {
        const call = this.#calls.get(message.id);
        return call?.reject(hookFailure(call.hook, message.reason));
      }
      case "broken":
        return this.#break(message.reason, message.key);
      case "overran":
        return this.#break(this.#overran(), message.key);
      case "log":
        return this.#options.log[message.level](message.message, { ...message.fields, source: "hook" });
      case "pong":
        this.#silentMs = undefined;
        return;
      case "outOfMemory":
        return this.#break(`it used more than its memory limit (${this.#options.memoryMb} MiB)`, undefined, "memory");
    }
  }

  /** Time is counted in checks, so that a stall of the main thread is not blamed on the hook. */
  #checkAfter(ms: number): void {
    this.#cancelCheck();
    this.#cancelCheck = this.#options.clock.after(ms, () => {
      const isBusy = this.#calls.size > 0 || this.#silentMs !== undefined || !this.#loaded;
      this.#checkAfter(isBusy ? BUSY_CHECK_MS : IDLE_CHECK_MS);
      if (Atomics.compareExchange(this.#request, 0, 0, ms) > 0) Atomics.add(this.#missedMs, 0, ms);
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
    const silentMs = Math.min(elapsedMs, BUSY_CHECK_MS);
    this.#silentMs += silentMs;
    this.#stalledMs += silentMs;
    if (this.#silentMs > timeoutMs + GRACE_MS) this.#break(this.#overran());
  }

  #overran(): string {
    return `it kept its thread busy for longer than hooks.timeout (${formatDuration(this.#options.timeoutMs)})`;
  }

  #break(reason: string, key?: string, kind: Fault["kind"] = "running"): void {
    if (this.#fault) return;
    const fault: Fault = this.#loaded ? { reason, key, kind } : { reason, kind: "loading" };
    this.#end(fault);
    this.#options.onBroken(fault);
  }

  #end(fault: Fault): void {
    if (this.#fault) return;
    Atomics.store(this.#request, 0, EXIT);
    // Deno's `terminate` stops no running code, and disables the `process.exit` that would. There the thread is woken,
    // to find the request and exit by itself.
    if (process.versions.deno) this.#send({ type: "ping" });
    else this.#worker.terminate();
    this.#worker.unref();
    this.#fault = fault;
    this.#loading.resolve();
    for (const { reject } of this.#calls.values()) reject(new Interrupted(fault));
    this.#cancelCheck();
    // A thread inside a system call, or under Deno inside any built-in operation, ends only when that returns.
    this.#cancelCheck = this.#options.clock.after(TIME_TO_END_MS, () => {
      this.#isOverdue = true;
      this.#lowerPriority();
      this.#settling.resolve();
    });
  }

  #lowerPriority(): void {
    try {
      // Linux keeps a priority for each thread.
      if (this.#taskId && !this.#hasEnded) setPriority(this.#taskId, constants.priority.PRIORITY_LOW);
    } catch {
      // It has ended just now, or a sandbox forbids the call.
    }
  }
}
