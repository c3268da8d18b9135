import type { Clock } from "../common/clock.ts";
import type { Outcome } from "../engine/workers.ts";
import type { Meter } from "../template/budget.ts";

/** What an ordinary reconcile may spend without letting go of the event loop: a twentieth of a render's budget. */
export const ALLOWANCE_STEPS = 50_000;

/** Ends a reconcile with no status and no failure. It is no `UserError`, so nothing takes it for a template's fault. */
export class CutShort extends Error {
  readonly outcome: Outcome;

  constructor(outcome: Outcome) {
    super("The reconcile was cut short");
    this.outcome = outcome;
  }
}

/** Counts what the renders of one reconcile cost, and cuts it short once they pass the allowance. */
export class RenderMeter {
  isExpensive = false;
  /** For how long the renders have held the event loop. */
  spentMs = 0;
  /** Once set, every further cost throws it again, in case something caught it. */
  cutShort: CutShort | undefined;
  readonly #clock: Clock;
  readonly #onSpent: ((ms: number) => void) | undefined;
  /** Since the event loop was last let go. */
  #steps: number | undefined;

  /** `onSpent` is for a turn in the slow lane. It hears how long the event loop was held, and lifts the allowance. */
  constructor(clock: Clock, onSpent?: (ms: number) => void) {
    this.#clock = clock;
    this.#onSpent = onSpent;
  }

  readonly charge: Meter = (steps) => {
    if (this.#steps === undefined) this.#startTiming();
    this.#steps = (this.#steps ?? 0) + steps;
    this.isExpensive ||= this.#steps > ALLOWANCE_STEPS;
    if (this.isExpensive && !this.#onSpent) this.cutShort ??= new CutShort({ result: "deferred" });
    if (this.cutShort) throw this.cutShort;
  };

  /** Rendering is synchronous, so a microtask runs just after it. */
  #startTiming(): void {
    const startedAt = this.#clock.now();
    void Promise.resolve().then(() => {
      this.#steps = undefined;
      const ms = this.#clock.now() - startedAt;
      this.spentMs += ms;
      this.#onSpent?.(ms);
    });
  }
}
