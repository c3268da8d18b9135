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
}
