import { type Backoff, backoffMs } from "../common/backoff.ts";
import type { Clock } from "../common/clock.ts";
import { FairQueue, Fifo } from "./fair-queue.ts";
import { type RateLimit, TokenBucket } from "./token-bucket.ts";

/** Most urgent first. A key's first retry counts as a change, so that it doesn't wait for keys that keep failing. */
const PRIORITIES = ["change", "retry", "resync"] as const;
type Priority = typeof PRIORITIES[number];

export interface WorkQueueOptions {
  clock: Clock;
  backoff: Backoff;
  /** How fast keys are handed out. */
  rateLimit?: RateLimit;
  /** How many keys that keep failing may be handed out at once. */
  mostRetriesAtOnce?: number;
  /** A change to such a key gets every other turn of its namespace. */
  isHealthy?(key: string): boolean;
}

interface Timer {
  due: number;
  isBackoff: boolean;
  cancel(): void;
}

/** A retry or a resync that waits goes after this many changes. */
const MOST_CHANGES_IN_A_ROW = 9;
/** Up to this share is taken off a backoff, so that keys that failed together drift apart. */
const JITTER = 0.1;

/**
 * Keys that need work. Repeats collapse, no key is handed out twice at once, and no change is lost. Within each
 * priority, namespaces take turns.
 */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #bucket: TokenBucket | undefined;
  readonly #ready = { change: new FairQueue(), retry: new FairQueue(), resync: new FairQueue() };
  readonly #takers = new Fifo<(key: string | undefined) => void>();
  /** Keys that are handed out, each with the priority at which it has been added since. */
  readonly #active = new Map<string, Priority | undefined>();
  /** The active keys that were handed out only for a retry or a resync. */
  readonly #activeFor = { retry: new Set<string>(), resync: new Set<string>() };
  readonly #timers = new Map<string, Timer>();
  readonly #failures = new Map<string, number>();
  #changesInARow = 0;
  #isRetrysTurn = true;
  #cancelThrottle: (() => void) | undefined;
  #closed = false;

  constructor(options: WorkQueueOptions) {
    this.#options = options;
    this.#bucket = options.rateLimit && new TokenBucket(options.clock, options.rateLimit);
  }

  /** How many keys are ready and waiting for a worker. */
  get depth(): number {
    return this.#ready.change.size + this.#ready.retry.size + this.#ready.resync.size;
  }

  /** How many of the ready keys are queued because of a change. */
  get changes(): number {
    return this.#ready.change.size;
  }

  /** Whether an active key was handed out only for a resync, with no change since its last run. */
  isResync(key: string): boolean {
    return this.#activeFor.resync.has(key);
  }

  /** A change goes ahead of the rest, and doesn't wait for the key's backoff or delay. A resync gives way to a backoff. */
  add(key: string, priority: Priority = "change"): void {
    if (this.#closed || (priority === "resync" && this.#timers.get(key)?.isBackoff)) return;
    const isActive = this.#active.has(key);
    const known = isActive ? this.#active.get(key) : PRIORITIES.find((other) => this.#ready[other].has(key));
    if (known && PRIORITIES.indexOf(known) <= PRIORITIES.indexOf(priority)) return;
    if (isActive) return void this.#active.set(key, priority);
    if (known) this.#ready[known].delete(key);
    this.#ready[priority].add(key, priority === "change" && this.#options.isHealthy?.(key));
    this.#dispatch();
  }

  /** A key has one timer, and the earliest wins. */
  addAfter(key: string, ms: number, isBackoff = false): void {
    if (ms > 0) this.#delay(key, ms, isBackoff);
    else this.add(key);
  }

  /** `latestMs` cuts the backoff short, for a key that has something to do by then anyway. */
  retry(key: string, latestMs = Infinity): void {
    if (this.#closed) return;
    const { clock, backoff } = this.#options;
    // A key that timed out may stay active, but has no worker, so it no longer counts as a running retry.
    this.#activeFor.retry.delete(key);
    const failures = this.#failures.get(key) ?? 0;
    this.#failures.set(key, failures + 1);
    this.#delay(key, Math.min(backoffMs({ ...backoff, jitter: JITTER }, failures, clock.random()), latestMs), true);
  }

  succeed(key: string): void {
    this.#failures.delete(key);
    if (this.#timers.get(key)?.isBackoff) this.#cancelTimer(key);
  }

  /** Forgets the timer and backoff of an object that is gone. If the key is ready, it is still handed out. */
  drop(key: string): void {
    this.#failures.delete(key);
    this.#cancelTimer(key);
  }

  /** The next key, which must be given back with `done`; or undefined once `signal` aborts or the queue closes. */
  next(signal: AbortSignal): Promise<string | undefined> {
    if (this.#closed || signal.aborted) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const give = (key: string | undefined) => {
        signal.removeEventListener("abort", leave);
        resolve(key);
      };
      const leave = () => {
        this.#takers.delete(give);
        if (this.#takers.size === 0) this.#stopThrottle();
        give(undefined);
      };
      this.#takers.add(give);
      this.#dispatch();
      if (this.#takers.has(give)) signal.addEventListener("abort", leave);
    });
  }

  done(key: string): void {
    const again = this.#active.get(key);
    this.#active.delete(key);
    this.#activeFor.resync.delete(key);
    this.#activeFor.retry.delete(key);
    if (again) this.add(key, again);
    this.#dispatch();
  }

  close(): void {
    this.#closed = true;
    this.#stopThrottle();
    for (const timer of this.#timers.values()) timer.cancel();
    for (const give of this.#takers) give(undefined);
    for (const held of [this.#timers, this.#failures, this.#takers, ...Object.values(this.#ready)]) held.clear();
  }

  #delay(key: string, ms: number, isBackoff: boolean): void {
    if (this.#closed) return;
    const { clock } = this.#options;
    const due = clock.now() + ms;
    const existing = this.#timers.get(key);
    if (existing && existing.due <= due) return;
    existing?.cancel();
    this.#ready.resync.delete(key);
    const cancel = clock.after(ms, () => {
      this.#timers.delete(key);
      this.add(key, isBackoff && (this.#failures.get(key) ?? 0) > 1 ? "retry" : "change");
    });
    this.#timers.set(key, { due, isBackoff, cancel });
  }

  #cancelTimer(key: string): void {
    this.#timers.get(key)?.cancel();
    this.#timers.delete(key);
  }

  #stopThrottle(): void {
    this.#cancelThrottle?.();
    this.#cancelThrottle = undefined;
  }

  #dispatch(): void {
    while (this.#takers.size > 0 && this.#hasWork && !this.#cancelThrottle) {
      const wait = this.#bucket?.take();
      if (wait) {
        this.#cancelThrottle = this.#options.clock.after(Math.ceil(wait), () => {
          this.#cancelThrottle = undefined;
          this.#dispatch();
        });
        return;
      }
      const priority = this.#nextPriority();
      const key = this.#ready[priority].shift()!;
      if (priority !== "change") this.#activeFor[priority].add(key);
      // This run is the retry.
      if (this.#timers.get(key)?.isBackoff) this.#cancelTimer(key);
      this.#active.set(key, undefined);
      this.#takers.shift()?.(key);
    }
  }

  get #mayRetry(): boolean {
    return this.#ready.retry.size > 0 && this.#activeFor.retry.size < (this.#options.mostRetriesAtOnce ?? Infinity);
  }

  get #hasWork(): boolean {
    return this.#ready.change.size + this.#ready.resync.size > 0 || this.#mayRetry;
  }

  #nextPriority(): Priority {
    const { change, resync } = this.#ready;
    if (resync.size === 0 && !this.#mayRetry) return "change";
    if (change.size > 0 && this.#changesInARow++ < MOST_CHANGES_IN_A_ROW) return "change";
    this.#changesInARow = 0;
    const isRetry = this.#mayRetry && (this.#isRetrysTurn || resync.size === 0);
    this.#isRetrysTurn = !isRetry;
    return isRetry ? "retry" : "resync";
  }
}
