// Reconciles a case's CR again for as long as that changes a part of its status that the entry reads.
import type { JsonObject } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import { catchStall, Stall } from "../../expression/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { StatusSteps } from "../../reconcile/memory/status-steps.ts";
import { runPipeline } from "../../render/pipeline.ts";
import { type Blocker, blockerOfStall } from "../../render/progress.ts";
import type { Rendering } from "../../render/render.ts";
import { statusAfter, statusReadsOf } from "../../render/status-reads.ts";
import { declaredFieldsOf, takesStatus } from "../../render/status.ts";
import { SchemaRefusal } from "../../render/stored.ts";
import type { Moment } from "./fake-cluster.ts";

/** How the CR's children stand after one reconcile. */
export interface Progress {
  readonly rendering: Rendering;
  readonly manifests: KubeObject[];
  readonly blocker?: Blocker;
  readonly leftOver?: string;
  readonly hasPruned?: boolean;
}

/** What the last reconcile found. */
export interface Rest {
  readonly moment: Moment;
  readonly progress: Progress | Stall;
  readonly status: JsonObject;
  /** A denial, or a fault in rendering or in the status. */
  readonly stall?: Blocker;
}

export const NOW = new Date("2000-01-01T00:00:00Z");

export function stepUntilRest(first: Moment, reconcile: (moment: Moment) => Progress | Stall): Rest {
  const { revision, revision: { status: declared }, world: { kind }, hook } = first;
  const isStored = !(first.admission.denial instanceof SchemaRefusal);
  const reads = isStored && takesStatus(kind) ? statusReadsOf(revision) : [];
  const hookStatus = hook.is === "ran" ? hook.output.status : undefined;
  const steps = new StatusSteps({ now: () => 0 });
  for (let moment = first;;) {
    const { denial, stored: cr } = moment.admission;
    const progress = catchStall(() => reconcile(moment));
    const [fault, done] = progress instanceof Stall ? [denial ?? progress, undefined] : [denial, progress];
    const given = fault ? blockerOfStall(fault) : done?.blocker;
    const owned = mergeOver(declaredFieldsOf(cr, declared), hookStatus ?? {});
    const { status, blocker, taken } = steps.render({
      ...{ declared, cr, type: kind.type, now: NOW, blocker: given, reads, owned },
      scope: done?.rendering.scope,
      leftOver: done?.leftOver,
      base: done && hookStatus,
      circumstances: { versions: new Map(), hasPruned: !!done?.hasPruned },
    });
    const stored = statusAfter(cr.status, owned, status);
    if (taken(stored) !== 0) {
      return { moment, progress, status, stall: fault || blocker !== given ? blocker : undefined };
    }
    moment = withStatus(moment, stored);
  }
}

/** The CR has been through its schema and conversion already. */
export function withStatus(moment: Moment, status: JsonObject): Moment {
  const { revision, admission: { stored }, world, accepted } = moment;
  const earlier = accepted && { ...accepted, status };
  return {
    ...moment,
    admission: runPipeline(revision, { ...stored, status }, { ...world, apiServer: undefined }, earlier),
  };
}
