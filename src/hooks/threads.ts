import { backoffMs } from "../common/backoff.ts";
import { sleep, unlessAborted } from "../common/clock.ts";
import { formatDuration } from "../common/duration.ts";
import { Semaphore } from "../common/semaphore.ts";
import { type HookCall, hookFailure } from "./call.ts";
import type { Returned } from "./result.ts";
import { type Fault, HookThread, type ThreadOptions, type ThreadUse } from "./thread.ts";

const BACKOFF = { initialMs: 100, maxMs: 10_000 };
const MOST_ALONE = 4;
const MOST_STUCK = 8;
/** A thread that fills its memory twice in this time has a leak, and not just one large call. */
const LEAK_WINDOW_MS = 5 * 60_000;

export interface AloneOptions {
  /** The call may reach the memory limit, so only one such call runs at a time. */
  mayFillMemory: boolean;
  isSuspect?: boolean;
}

/** An entry's threads: the one that its CRs share, and those that each run a single call. */
export class Threads {
  readonly #options: ThreadOptions;
  readonly #closed: AbortSignal;
  readonly #aFewAtATime = new Semaphore(MOST_ALONE);
  readonly #oneAtATime = new Semaphore(1);
  readonly #live = new Set<HookThread>();
  /** Closed threads that may still be running, each with the CR that broke it if that is known. */
  readonly #retired = new Map<HookThread, string | undefined>();
  #shared?: HookThread;
  /** Settles when the last shared thread has given back its memory, and any backoff is over. */
  #canStart: Promise<unknown> = Promise.resolve();
  #failedLoads = 0;
  /** When the shared thread last ran out of memory, and the time before. */
  #filledAt: number[] = [];

  constructor(options: ThreadOptions, closed: AbortSignal) {
    this.#options = options;
    this.#closed = closed;
    closed.addEventListener("abort", () => this.#live.forEach((thread) => thread.close()));
  }

  async runShared(call: HookCall, signal: AbortSignal, onBroken: (fault: Fault) => void): Promise<Returned> {
    if (!this.#shared) await unlessAborted(this.#canStart, signal);
    const thread = this.#shared ??= this.#start(call, {
      onBroken: (fault) => {
        this.#replaceShared(thread, fault);
        onBroken(fault);
      },
    });
    const returned = await thread.call(call, signal);
    this.#failedLoads = 0;
    return returned;
  }

  /** Runs a call in a thread of its own, so that any fault is known to be this call's. */
  runAlone(key: string, call: HookCall, signal: AbortSignal, alone: AloneOptions): Promise<Returned> {
    return (alone.mayFillMemory ? this.#oneAtATime : this.#aFewAtATime).run(async () => {
      await unlessAborted(this.#canStart, signal);
      const thread = this.#start(call, { isSuspect: alone.isSuspect, onBroken: () => {} });
      try {
        return await thread.call(call, signal);
      } finally {
        this.#retire(thread, key);
        await thread.settled;
      }
    }, signal);
  }

  /** A problem of the whole entry, which may not show as any CR's failure. */
  problem(): string | undefined {
    if ([...this.#retired.keys()].some((thread) => thread.isStuck)) {
      return "A thread of the hook is stuck in an operation that cannot be stopped";
    }
    const { clock, memoryMb } = this.#options;
    const isLeaking = clock.now() - (this.#filledAt[1] ?? -Infinity) < LEAK_WINDOW_MS;
    if (isLeaking) return `The hook keeps filling its memory limit (${memoryMb} MiB), and its thread is replaced`;
  }

  /** Whether a thread that this CR broke could not be stopped, and is running still. */
  isStuckOn(key: string): boolean {
    return [...this.#retired].some(([thread, culprit]) => culprit === key && thread.isStuck);
  }

  #start(call: HookCall, options: ThreadUse): HookThread {
    this.#closed.throwIfAborted();
    for (const thread of this.#retired.keys()) if (thread.hasEnded) this.#retired.delete(thread);
    if ([...this.#retired.keys()].filter((thread) => thread.isStuck).length >= MOST_STUCK) {
      const reason = `${MOST_STUCK} of its threads are stuck in operations that cannot be stopped: restart the runtime`;
      throw hookFailure(call.hook, reason);
    }
    const thread = new HookThread({ ...this.#options, ...options });
    this.#live.add(thread);
    return thread;
  }

  #retire(thread: HookThread, key: string | undefined): void {
    thread.close();
    this.#live.delete(thread);
    this.#retired.set(thread, key);
  }

  #replaceShared(thread: HookThread, { kind, key, reason }: Fault): void {
    const { clock, log } = this.#options;
    // No CR should wait for another's fault, so only a module that can't load is tried ever more slowly.
    const delayMs = kind === "loading" ? backoffMs(BACKOFF, this.#failedLoads++) : 0;
    this.#shared = undefined;
    if (kind === "memory") this.#filledAt = [clock.now(), ...this.#filledAt.slice(0, 1)];
    this.#retire(thread, key);
    this.#canStart = Promise.all([thread.settled, delayMs && sleep(clock, delayMs, this.#closed)]);
    const fields = { reason, ...key && { key }, ...delayMs && { after: formatDuration(delayMs) } };
    log.error("The hook's thread will be replaced", fields);
  }
}
