// An entry that reads the status which it writes is a state machine. This lets it take each step at once, and slows
// down one that never comes to rest.
import { backoffMs } from "../../common/backoff.ts";
import type { Clock } from "../../common/clock.ts";
import { shortHash } from "../../common/hash.ts";
import { canonicalJson, type Json, type JsonObject } from "../../common/json.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { conditionOf } from "../../metadata/conditions.ts";
import type { Blocker } from "../../render/progress.ts";
import { changedField, readsConditions, statusAfter, type StatusRead, valuesRead } from "../../render/status-reads.ts";
import { renderStatus, type StatusInput } from "../../render/status.ts";
import { asSeenByTemplates } from "../../render/world.ts";
import type { Circumstances } from "../circumstances.ts";

/** In a row, besides one for each field and condition that is declared. */
const MOST_STEPS = 100;
/** What a step that answers someone else counts for. CRs that read each other can spin on such steps alone. */
const ANSWER = 1 / 4;
const MOST_VISITS = 4;
const PAUSES = { initialMs: 10_000, maxMs: 5 * 60_000 };

interface StepInput extends StatusInput {
  readonly reads: readonly StatusRead[];
  /** The fields of the CR's status that the runtime wrote. */
  readonly owned: JsonObject;
  readonly circumstances?: Circumstances;
}

export interface Step {
  readonly status: JsonObject;
  readonly blocker?: Blocker;
  /** Takes the status as it has been stored. Returns when to reconcile again, if at all: 0 is at once. */
  taken(stored: Json | undefined): number | undefined;
}

/** The steps since the status was last at rest. */
interface Streak {
  readonly request: string;
  steps: number;
  /** How often each state has been reached. */
  readonly visits: Map<string, number>;
  pauses: number;
  stop?: { readonly field: string; readonly isCycle: boolean; readonly isOwn: boolean; until: number };
  last?: { readonly field: string; readonly status: Json | undefined; readonly versions?: Circumstances["versions"] };
}

/** For one CR. */
export class StatusSteps {
  readonly #clock: Pick<Clock, "now">;
  #streak: Streak | undefined;
  /** A step that changed nothing when it was written, as when the server refuses or alters it. */
  #futile: string | undefined;

  constructor(clock: Pick<Clock, "now">) {
    this.#clock = clock;
  }

  /** As `renderStatus`, but a CR isn't ready between two steps, and its fields stay as they are while it is stopped. */
  render(input: StepInput): Step {
    const { cr, reads, owned, circumstances } = input;
    const rendered = renderStatus(input);
    if (reads.length === 0) return { ...rendered, taken: () => undefined };
    const next = statusAfter(cr.status, owned, rendered.status);
    const state = digest(valuesRead(reads, next).map(([, value]) => value));
    const move = digest([state, valuesRead(reads, cr.status).map(([, value]) => value)]);
    const declared = changedField(reads, cr.status, next, false);
    const field = move === this.#futile ? undefined : declared ?? changedField(reads, cr.status, next);
    const hasMoved = (stored: Json | undefined) => !!changedField(reads, cr.status, stored);
    const blockedBy = (blocker: Blocker | undefined) =>
      blocker && (blocker.stalled ? !rendered.blocker?.stalled : !rendered.blocker)
        ? { status: rendered.blockedBy(blocker), blocker }
        : rendered;

    const request = requestIn(cr);
    if (this.#streak?.request !== request) this.#streak = undefined;
    if (!field) {
      if (!circumstances?.hasPruned) this.#streak = undefined;
      const { stop, last } = this.#streak ?? {};
      const blocker = stop ? unsettled(stop.field) : last && following(input, last.field);
      return { ...blockedBy(blocker), taken: (stored) => last || hasMoved(stored) ? 0 : undefined };
    }

    const streak: Streak = this.#streak ??= { request, steps: 0, visits: new Map(), pauses: 0 };
    const isSelfDriven = !hasOutsideCause(streak, input);
    this.#review(streak, input, { field, state, isOwn: !declared, isSelfDriven });
    const { stop } = streak;
    const waitMs = stop ? stop.until - this.#clock.now() : 0;
    if (stop && waitMs > 0) {
      const blocker = rendered.blocker?.stalled ? rendered.blocker : unsettled(stop.field);
      const { status } = renderStatus({ ...input, scope: undefined, base: owned, blocker });
      return { status, blocker, taken: (stored) => hasMoved(stored) ? 0 : waitMs };
    }

    const step = blockedBy(stop ? unsettled(stop.field) : declared ? following(input, declared) : undefined);
    const taken = (stored: Json | undefined) => {
      if (!changedField(reads, cr.status, stored, !declared)) {
        [this.#futile, this.#streak] = [move, undefined];
        return step === rendered && !hasMoved(stored) ? undefined : 0;
      }
      if (stop) stop.until = this.#clock.now() + backoffMs(PAUSES, streak.pauses++);
      streak.steps += isSelfDriven ? 1 : ANSWER;
      if (isSelfDriven && !stop) streak.visits.set(state, (streak.visits.get(state) ?? 0) + 1);
      streak.last = { field, status: stored, versions: circumstances?.versions };
      return 0;
    };
    return { ...step, taken };
  }

  /** Stops a streak that has gone on for too long, and lets one go on that may have found its way out. */
  #review(
    streak: Streak,
    { declared: { fields, conditions } }: StepInput,
    { field, state, isOwn, isSelfDriven }: { field: string; state: string; isOwn: boolean; isSelfDriven: boolean },
  ): void {
    const { stop, visits } = streak;
    // The runtime's own conditions can't be held as they are, since they have to tell of the stop.
    if (stop && (isOwn ? !stop.isOwn || stop.until <= this.#clock.now() : stop.isCycle && !visits.has(state))) {
      Object.assign(streak, { stop: undefined, steps: 0 });
      if (isOwn) visits.clear();
    }
    const isCycle = isSelfDriven && (visits.get(state) ?? 0) >= MOST_VISITS;
    if (streak.stop || !(isCycle || streak.steps >= MOST_STEPS + fields.length + conditions.length)) return;
    streak.stop = { field, isCycle, isOwn, until: this.#clock.now() + backoffMs(PAUSES, streak.pauses++) };
  }
}

function digest(value: Json): string {
  return shortHash(canonicalJson(value));
}

/** Whoever edits the CR is answered at once. */
function requestIn(cr: KubeObject): string {
  const { generation, labels, annotations } = asSeenByTemplates(cr).metadata;
  return digest({ generation, labels, annotations });
}

/** Whether someone else has changed anything since the last step. A step that answers that is no sign of a cycle. */
function hasOutsideCause({ last }: Streak, { cr, reads, circumstances }: StepInput): boolean {
  if (!last) return false;
  return !!changedField(reads, last.status, cr.status, false) ||
    [...circumstances?.versions ?? []].some(([key, { version, isWritten }]) =>
      !isWritten && (last.versions?.get(key)?.version ?? version) !== version
    );
}

function following({ cr, reads }: StepInput, field: string): Blocker | undefined {
  const ready = conditionOf(cr, "Ready");
  // A field that follows Ready would never settle if its own change took Ready away.
  const isReady = ready?.status === "True" &&
    (ready.observedGeneration ?? cr.metadata.generation) === cr.metadata.generation;
  if (isReady && readsConditions(reads)) return undefined;
  return { reason: "Waiting", message: `${field} has changed, and what reads it has yet to follow` };
}

function unsettled(field: string): Blocker {
  const message = `${field} never settles: each change to it leads to another. Its changes are backing off. ` +
    "Mend the conditions, values or hook that read it";
  return { reason: "StatusUnsettled", message, stalled: true };
}
