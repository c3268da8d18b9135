import type { Clock } from "../common/clock.ts";
import type { ActivitySample, OperatorDetails } from "./details.ts";

const STEP_MS = 10_000;
const STEPS = 30;
/** Each bucket's upper bound is this many times the one before, so a p95 is too high by at most this factor. */
const GROWTH = 1.25;
const SHORTEST_MS = 0.01;
const BUCKETS = 80;

interface Step {
  readonly number: number;
  readonly durations: Uint32Array;
  errors: number;
}

/** The reconciles of the last minutes, in memory that doesn't grow with their number. */
export class Activity {
  readonly #clock: Clock;
  readonly #startedAt: number;
  readonly #steps: (Step | undefined)[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
    this.#startedAt = clock.now();
  }

  count(durationMs: number, failed: boolean): void {
    const number = this.#currentStep();
    const step = this.#stepOf(number) ??
      (this.#steps[number % STEPS] = { number, durations: new Uint32Array(BUCKETS), errors: 0 });
    const bucket = Math.ceil(Math.log(Math.max(durationMs / SHORTEST_MS, 1)) / Math.log(GROWTH));
    step.durations[Math.min(bucket, BUCKETS - 1)]!++;
    step.errors += Number(failed);
  }

  report(): OperatorDetails["activity"] {
    const last = this.#currentStep();
    const steps = Array.from({ length: STEPS }, (_, index) => this.#stepOf(last - STEPS + 1 + index));
    const whole = sampleOf(steps);
    const windowStart = Math.max(this.#startedAt, (last - STEPS + 1) * STEP_MS);
    const seconds = Math.max(this.#clock.now() - windowStart, STEP_MS) / 1000;
    const samples = steps.map((step) => sampleOf([step]));
    return { stepSeconds: STEP_MS / 1000, perSecond: whole.reconciles / seconds, p95Ms: whole.p95Ms, samples };
  }

  #currentStep(): number {
    return Math.floor(this.#clock.now() / STEP_MS);
  }

  #stepOf(number: number): Step | undefined {
    const step = this.#steps[number % STEPS];
    return step?.number === number ? step : undefined;
  }
}

function sampleOf(steps: readonly (Step | undefined)[]): ActivitySample {
  const sum = (of: (step: Step) => number) => steps.reduce((total, step) => total + (step ? of(step) : 0), 0);
  const durations = Array.from({ length: BUCKETS }, (_, bucket) => sum((step) => step.durations[bucket]!));
  const reconciles = durations.reduce((total, count) => total + count);
  const errors = sum((step) => step.errors);
  let seen = 0;
  const bucket = durations.findIndex((count) => (seen += count) >= reconciles * 0.95);
  return { reconciles, errors, p95Ms: reconciles && Number((SHORTEST_MS * GROWTH ** bucket).toPrecision(3)) };
}
