import type { Reporting } from "../metadata/readiness.ts";
import { Budget, type Meter } from "../template/mod.ts";
import type { Timeline } from "./timeline.ts";

/** A render's budget is all that a function is given, so it also carries what functions must know beyond the data. */
export class RenderBudget extends Budget {
  /** For `isReady`: by `apiVersion kind`, for the kinds of the children and of what `cross` reads. */
  readonly reporting = new Map<string, Reporting>();
  readonly timeline: Timeline;
  readonly timeZone: string;

  constructor({ meter, timeline }: { meter?: Meter; timeline: Timeline }, timeZone = "UTC") {
    super(meter);
    this.timeline = timeline;
    this.timeZone = timeZone;
  }

  /** A fresh budget that knows the same, on another timeline. */
  on(timeline: Timeline, meter?: Meter): RenderBudget {
    const other = new RenderBudget({ meter, timeline }, this.timeZone);
    for (const [kind, how] of this.reporting) other.reporting.set(kind, how);
    return other;
  }
}
