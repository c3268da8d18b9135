// What a case, or one of its steps, has come to.
import { type JsonObject, withPath } from "../../common/json.ts";
import { Stall } from "../../expression/errors.ts";
import type { Scope } from "../../expression/evaluate.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { HASH_ANNOTATION } from "../../metadata/marks.ts";
import type { Change } from "../../reconcile/change.ts";
import type { Desired } from "../../render/desired.ts";
import type { NewEvent } from "../../render/events.ts";
import { measure } from "../../render/metrics.ts";
import { notesOn } from "../../render/offline.ts";
import type { Blocker } from "../../render/progress.ts";
import { type Reach, reachOf } from "./calls.ts";
import type { Moment } from "./fake-cluster.ts";
import type { Rest } from "./steps.ts";

export interface Outcome {
  readonly children: KubeObject[];
  readonly reach: Reach;
  /** Why declared children aren't among `children`. */
  readonly notes: string[];
  readonly status?: JsonObject;
  readonly warnings: readonly string[];
  /** A denial, or a fault in rendering. */
  readonly stall?: Blocker;
  /** Unset where there were no children to render, or a stall came first. */
  readonly isRendered?: boolean;
  /** When `deleteWhen` deleted the CR, if it did. */
  readonly deletedAt?: number;
  /** By name, for those that have a series. */
  readonly metrics: JsonObject;
  /** Why declared metrics aren't among them. */
  readonly metricFaults: readonly string[];
  /** These three have all that happened since the outcome before. `ran` has a step's name for each attempt. */
  readonly ran: readonly string[];
  readonly events: readonly NewEvent[];
  readonly changes: readonly Change[];
  /** What deleting the CR would do once it is ready. */
  deletion(): Change[];
  /** The requests of `onDelete`. */
  cleanupCalls(): readonly JsonObject[];
}

export const HASH_PATH = ["metadata", "annotations", HASH_ANNOTATION];

export const NO_OUTCOME: Outcome = {
  children: [],
  reach: { calls: [], patches: [] },
  notes: [],
  warnings: [],
  metrics: {},
  metricFaults: [],
  ran: [],
  events: [],
  changes: [],
  deletion: () => [],
  cleanupCalls: () => [],
};

/** Without the changes. */
export function outcomeOf({ moment, progress, status, stall, events, isExpired }: Rest): Outcome {
  const outcome = { ...NO_OUTCOME, warnings: moment.admission.warnings, status, stall, events };
  if (progress instanceof Stall) return { ...outcome, notes: [progress.message] };
  const { rendering, manifests: children } = progress;
  const rest = isExpired ? { deletedAt: moment.world.timeline.now } : metricsIn(moment, rendering.scope);
  return { ...outcome, isRendered: true, children, reach: reachOf(rendering), notes: notesOn(rendering), ...rest };
}

export function metricsIn({ revision, world }: Moment, scope?: Scope): Pick<Outcome, "metrics" | "metricFaults"> {
  const { series = [], faults = [] } = scope ? measure(revision.signals.metrics, scope) : {};
  const entries = series.map((
    { metric, labels, valueAt },
  ) => [metric.name, { value: valueAt(world.timeline.now), labels }]);
  return { metrics: Object.fromEntries(entries), metricFaults: faults.map(({ message }) => message) };
}

export function manifestsOf(all: readonly (Desired | undefined)[]): KubeObject[] {
  return all.flatMap((desired) => desired ? [withPath(desired.manifest, HASH_PATH, undefined)] : []);
}
