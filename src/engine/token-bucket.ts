import type { Clock } from "../common/clock.ts";

export interface RateLimit {
  qps: number;
  burst: number;
}

export class TokenBucket {
  readonly #clock: Clock;
  readonly #intervalMs: number;
  readonly #burstMs: number;
  /** When the bucket will be full again. */
  #fullAt = -Infinity;

  constructor(clock: Clock, { qps, burst }: RateLimit) {
    this.#clock = clock;
    this.#intervalMs = 1000 / qps;
    this.#burstMs = (Math.max(burst, 1) - 1) * this.#intervalMs;
  }

  /** Takes a token and returns 0, or takes nothing and returns how many milliseconds away the next one is. */
  take(): number {
    const now = this.#clock.now();
    const wait = this.#fullAt - this.#burstMs - now;
    // Less than this is rounding error.
    if (wait > 1e-3) return wait;
    this.#fullAt = Math.max(this.#fullAt, now) + this.#intervalMs;
    return 0;
  }
}
