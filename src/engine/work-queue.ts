import type { Clock } from "../common/clock.ts";
import { type RateLimit, TokenBucket } from "./token-bucket.ts";

type Priority = "change" | "resync";

export interface WorkQueueOptions {
  clock: Clock;
  backoff: { initialMs: number; maxMs: number };
  /** How fast keys are handed out. */
  rateLimit?: RateLimit;
}

interface Timer {
  due: number;
  isBackoff: boolean;
  cancel(): void;
}

/** While both kinds wait, one resync goes after this many changes. */
const CHANGES_PER_RESYNC = 9;
/** Up to this share is taken off a backoff, so that keys that failed together drift apart. */
const JITTER = 0.1;

/** A set that gives up its members in the order they came. */
class Lane<T> extends Set<T> {
  // A fresh iterator would scan past every deleted slot, which makes draining quadratic.
  readonly #cursor = this.values();

  shift(): T | undefined {
    if (this.size === 0) return undefined;
    const member = this.#cursor.next().value as T;
    this.delete(member);
    return member;
  }
}

/** Keys that need work. Repeats collapse, no key is handed out twice at once, and no change is lost. */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #bucket: TokenBucket | undefined;
  readonly #changes = new Lane<string>();
  readonly #resyncs = new Lane<string>();
  readonly #takers = new Lane<(key: string | undefined) => void>();
  /** Keys that are handed out, each with the priority at which it has been added since. */
  readonly #active = new Map<string, Priority | undefined>();
  /** Those of them that were handed out for a resync alone. */
  readonly #resyncing = new Set<string>();
  readonly #timers = new Map<string, Timer>();
  readonly #failures = new Map<string, number>();
  #changesInARow = 0;
  #cancelThrottle: (() => void) | undefined;
  #closed = false;

  constructor(options: WorkQueueOptions) {
    this.#options = options;
    this.#bucket = options.rateLimit && new TokenBucket(options.clock, options.rateLimit);
  }

  /** How many keys are ready and waiting for a worker. */
  get depth(): number {
    return this.#changes.size + this.#resyncs.size;
  }

  /** How many of those wait for a change. */
  get changes(): number {
    return this.#changes.size;
  }

  /** Whether a key that is handed out has seen no change since it was last. */
  isResync(key: string): boolean {
    return this.#resyncing.has(key);
  }

  /** A change goes ahead of resyncs, and doesn't wait for the key's backoff or delay. A resync gives way to a backoff. */
  add(key: string, priority: Priority = "change"): void {
    if (this.#closed) return;
    if (priority === "resync" && (this.#timers.get(key)?.isBackoff || this.#changes.has(key))) return;
    if (this.#active.has(key)) {
      if (this.#active.get(key) !== "change") this.#active.set(key, priority);
      return;
    }
    if (priority === "resync") this.#resyncs.add(key);
    else {
      this.#resyncs.delete(key);
      this.#changes.add(key);
    }
    this.#dispatch();
  }

  /** A key has one timer, and the earliest wins. */
  addAfter(key: string, ms: number, isBackoff = false): void {
    if (ms > 0) this.#delay(key, ms, isBackoff);
    else this.add(key);
  }

  retry(key: string): void {
    if (this.#closed) return;
    const { clock, backoff } = this.#options;
    const failures = this.#failures.get(key) ?? 0;
    this.#failures.set(key, failures + 1);
    const ms = Math.min(backoff.initialMs * 2 ** Math.min(failures, 64), backoff.maxMs);
    this.#delay(key, ms * (1 - JITTER * clock.random()), true);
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
    this.#resyncing.delete(key);
    if (again) this.add(key, again);
  }

  close(): void {
    this.#closed = true;
    this.#stopThrottle();
    for (const timer of this.#timers.values()) timer.cancel();
    for (const give of this.#takers) give(undefined);
    for (const held of [this.#timers, this.#failures, this.#changes, this.#resyncs, this.#takers]) held.clear();
  }

  #delay(key: string, ms: number, isBackoff: boolean): void {
    if (this.#closed) return;
    const { clock } = this.#options;
    const due = clock.now() + ms;
    const existing = this.#timers.get(key);
    if (existing && existing.due <= due) return;
    existing?.cancel();
    this.#resyncs.delete(key);
    const cancel = clock.after(ms, () => {
      this.#timers.delete(key);
      this.add(key);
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
    while (this.#takers.size > 0 && this.depth > 0 && !this.#cancelThrottle) {
      const wait = this.#bucket?.take();
      if (wait) {
        this.#cancelThrottle = this.#options.clock.after(Math.ceil(wait), () => {
          this.#cancelThrottle = undefined;
          this.#dispatch();
        });
        return;
      }
      const lane = this.#nextLane();
      const key = lane.shift() as string;
      if (lane === this.#resyncs) this.#resyncing.add(key);
      // This run is the retry.
      if (this.#timers.get(key)?.isBackoff) this.#cancelTimer(key);
      this.#active.set(key, undefined);
      this.#takers.shift()?.(key);
    }
  }

  #nextLane(): Lane<string> {
    if (this.#resyncs.size === 0) return this.#changes;
    if (this.#changes.size > 0 && this.#changesInARow++ < CHANGES_PER_RESYNC) return this.#changes;
    this.#changesInARow = 0;
    return this.#resyncs;
  }
}
