import type { Clock } from "../common/clock.ts";

/** One unbroken stretch of holding a Lease. */
export class Term {
  readonly #clock: Clock;
  readonly #stop = new AbortController();
  readonly #abort = new AbortController();
  readonly #work = new Set<Promise<void>>();
  #deadline = { monotonic: Infinity, wall: Infinity };
  #cancelTimer = () => {};

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Aborts when no more work may start. */
  get stop(): AbortSignal {
    return this.#stop.signal;
  }

  /** Aborts when even the work in flight must end. */
  get abort(): AbortSignal {
    return this.#abort.signal;
  }

  /**
   * Whether writes may start. It reads the clocks, because a process that was paused runs its timers late. The wall
   * clock is there for a suspended machine, on which the monotonic one stands still.
   */
  get isValid(): boolean {
    const { monotonic, wall } = this.#deadline;
    if (this.#clock.now() >= monotonic || this.#clock.date().getTime() >= wall) this.end("it was not renewed in time");
    return !this.abort.aborted;
  }

  extend(remainingMs: number): void {
    if (!this.isValid) return;
    this.#deadline = { monotonic: this.#clock.now() + remainingMs, wall: this.#clock.date().getTime() + remainingMs };
    this.#cancelTimer();
    this.#cancelTimer = this.#clock.after(remainingMs, () => this.end("it was not renewed in time"));
  }

  /** Keeps the Lease from being released until `work` has ended. */
  async during(work: Promise<void>): Promise<void> {
    this.#work.add(work);
    await work.finally(() => this.#work.delete(work));
  }

  /** Starts no more work, and resolves when what is in flight has ended. */
  async drain(): Promise<void> {
    this.#stop.abort();
    await Promise.allSettled(this.#work);
  }

  end(why: string): void {
    this.#cancelTimer();
    this.#abort.abort(new Error(`The Lease was lost: ${why}`));
    this.#stop.abort();
  }
}
