// Reconciles a case's CR again for as long as that changes a part of its status that the entry reads.
import { getPath, type JsonObject, withPath } from "../../common/json.ts";
import { mergeOver } from "../../common/merge.ts";
import { catchStall, Stall } from "../../expression/errors.ts";
import type { KubeObject } from "../../kube/objects.ts";
import type { CrRecord } from "../../metadata/record.ts";
import { isExpired } from "../../reconcile/decide/expiry.ts";
import { StatusSteps } from "../../reconcile/memory/status-steps.ts";
import { judgeEvents, type NewEvent } from "../../render/events.ts";
import { runPipeline } from "../../render/pipeline.ts";
import { type Blocker, blockerOfStall } from "../../render/progress.ts";
import type { Rendering } from "../../render/render.ts";
import { statusAfter, statusReadsOf } from "../../render/status-reads.ts";
import { declaredFieldsOf, type OperationsInStatus, takesStatus } from "../../render/status.ts";
import { SchemaRefusal } from "../../render/stored.ts";
import type { Moment } from "./fake-cluster.ts";

/** How the CR's children stand after one reconcile. */
export interface Progress {
  readonly rendering: Rendering;
  readonly manifests: KubeObject[];
  readonly blocker?: Blocker;
  readonly leftOver?: string;
  readonly hasPruned?: boolean;
  readonly operations?: OperationsInStatus;
  readonly isOperating?: boolean;
}

/** What the last reconcile found. */
export interface Rest {
  readonly moment: Moment;
  readonly progress: Progress | Stall;
  readonly status: JsonObject;
  /** A denial, or a fault in rendering or in the status. */
  readonly stall?: Blocker;
  /** The whole status, with what others wrote. */
  readonly stored: JsonObject;
  readonly record: CrRecord;
  /** Of all the steps. */
  readonly events: readonly NewEvent[];
  readonly isExpired: boolean;
}

export function stepUntilRest(first: Moment, record: CrRecord, reconcile: (moment: Moment) => Progress | Stall): Rest {
  const { revision, revision: { status: declared }, world: { kind, timeline }, hook } = first;
  const isStored = !(first.admission.denial instanceof SchemaRefusal);
  const reads = isStored && takesStatus(kind) ? statusReadsOf(revision) : [];
  const hookStatus = hook.is === "ran" ? hook.output.status : undefined;
  const steps = new StatusSteps({ now: () => 0 });
  const events: NewEvent[] = [];
  for (let moment = first;;) {
    const { denial, stored: cr } = moment.admission;
    const progress = catchStall(() => reconcile(moment));
    const [fault, done] = progress instanceof Stall ? [denial ?? progress, undefined] : [denial, progress];
    const given = fault ? blockerOfStall(fault) : done?.blocker;
    const owned = (done?.operations?.paths ?? []).reduce(
      (owned, path) => withPath(owned, path, getPath(cr.status, path)),
      mergeOver(declaredFieldsOf(cr, declared), hookStatus ?? {}),
    );
    const { status, blocker, taken } = steps.render({
      ...{ declared, cr, type: kind.type, now: new Date(timeline.now), blocker: given, reads, owned },
      scope: done?.rendering.scope,
      leftOver: done?.leftOver,
      operations: done?.operations,
      base: done && hookStatus,
      circumstances: { versions: new Map(), hasPruned: !!done?.hasPruned },
    });
    const stored = statusAfter(cr.status, owned, status);
    const scope = done?.rendering.scope;
    const hasExpired = !!scope && !denial && !done.isOperating && isExpired(revision, scope);
    if (scope && !hasExpired) {
      const { holding, turnedTrue, faults } = judgeEvents(revision.signals.events, scope, record.events ?? []);
      record = { ...record, events: holding };
      events.push(...turnedTrue);
      for (const { message } of faults) {
        if (!events.some((told) => told.message === message)) {
          events.push({ type: "Warning", reason: "EventFailed", message });
        }
      }
    }
    if (hasExpired || taken(stored) !== 0) {
      record = { ...record, since: timeline.heldSince(!!scope) };
      const stall = fault || blocker !== given || given?.reason === "RenderFailed" ? blocker : undefined;
      return { moment, progress, status, stall, stored, record, events, isExpired: hasExpired };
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
