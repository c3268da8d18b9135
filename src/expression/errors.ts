import { UserError } from "../common/errors.ts";
import { locate } from "../katalog/diagnostics.ts";
import type { Origin } from "../katalog/source.ts";
import type { Reason } from "../metadata/reasons.ts";

/** Where in the Katalog something is declared: `deployments[0].image`, and its position. */
export interface Place {
  readonly field: string;
  readonly origin: Origin;
}

/** A CR can't progress until it or the Katalog changes. `reason` goes in its `Stalled` condition. */
export class Stall extends UserError {
  readonly reason: Reason;
  /** Set where a timer tries again, so that the CR isn't shown as stalled. */
  readonly mayPass: boolean = false;

  constructor(reason: Reason, message: string) {
    super(message);
    this.reason = reason;
  }
}

export class RenderError extends Stall {
  readonly place: Place;
  readonly problem: string;

  constructor(place: Place, problem: string, reason: Reason = "RenderFailed") {
    super(reason, `Cannot render ${place.field} (${locate(place.origin)}): ${problem}`);
    this.place = place;
    this.problem = problem;
  }
}

/** A value from another object isn't there yet. That is waiting, not failure. */
export class Pending extends Error {}

export const HOOK_VALUES = "values from the hook";

/** A value depends on a hook that has not run or a call that has no answer, so not even its `default` applies. */
export class AwaitsHook extends Pending {
  constructor(what = HOOK_VALUES) {
    super(what);
  }
}

/** The result of `compute`, or what `handle` makes of an error of that class. Any other error passes through. */
export function recover<T, E, R>(compute: () => T, kind: new (...args: never[]) => E, handle: (error: E) => R): T | R {
  try {
    return compute();
  } catch (error) {
    if (error instanceof kind) return handle(error);
    throw error;
  }
}

/** The result of `compute`, or the `Stall` that it threw. */
export function catchStall<T>(compute: () => T): T | Stall {
  return recover(compute, Stall, (stall) => stall);
}
