export interface Backoff {
  readonly initialMs: number;
  readonly maxMs: number;
  /** What each failure multiplies the delay by. It is 2 unless given. */
  readonly factor?: number;
  /** Up to this share of a delay is taken off at random, so that what failed together drifts apart. */
  readonly jitter?: number;
}

/** The delay before the next try. It is `initialMs` when `earlierFailures` is 0, and grows with each one. */
export function backoffMs(
  { initialMs, maxMs, factor = 2, jitter = 0 }: Backoff,
  earlierFailures: number,
  random = 0,
): number {
  // A larger exponent could overflow to Infinity, and 0 × Infinity is NaN.
  return Math.min(initialMs * factor ** Math.min(earlierFailures, 64), maxMs) * (1 - jitter * random);
}
