// Limits the rate of expensive trial renders. Anyone who may write a CR can cause any number of them, and a review
// can't be queued. Skipping one is safe, since the reconciler finds the same faults.
import type { Clock } from "../../common/clock.ts";
import { TokenBucket } from "../../engine/token-bucket.ts";
import { ALLOWANCE_STEPS } from "../../reconcile/render-meter.ts";
import type { Meter } from "../../template/mod.ts";

const RATE = { qps: 1, burst: 5 };

class LimitReached extends Error {}

export class RenderLimiter {
  readonly #bucket: TokenBucket;

  constructor(clock: Clock) {
    this.#bucket = new TokenBucket(clock, RATE);
  }

  /** Returns whether `trial` ran to its end. */
  run(trial: (meter: Meter) => void): boolean {
    let allowance = ALLOWANCE_STEPS;
    try {
      trial((steps) => {
        if ((allowance -= steps) >= 0) return;
        if (this.#bucket.take() > 0) throw new LimitReached();
        allowance = Infinity;
      });
      return true;
    } catch (error) {
      if (error instanceof LimitReached) return false;
      throw error;
    }
  }
}
