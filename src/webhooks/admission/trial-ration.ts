// A review can't wait for a turn, and anyone who may write a CR can ask for any number of them. The reconciler finds
// what a trial render would, so expensive ones are rationed, and left out when the ration is spent.
import type { Clock } from "../../common/clock.ts";
import { TokenBucket } from "../../engine/token-bucket.ts";
import { ALLOWANCE_STEPS } from "../../reconcile/metered-pass.ts";
import type { Meter } from "../../template/mod.ts";

const RATE = { qps: 1, burst: 5 };

class RationSpent extends Error {}

export class TrialRation {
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
        if (this.#bucket.take() > 0) throw new RationSpent();
        allowance = Infinity;
      });
      return true;
    } catch (error) {
      if (error instanceof RationSpent) return false;
      throw error;
    }
  }
}
