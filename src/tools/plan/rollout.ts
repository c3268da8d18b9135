// How a change would reach one kind's CRs. It is worked out with the runtime's own rules, from the stored state.
import { UserError } from "../../common/errors.ts";
import { someOf } from "../../common/numbers.ts";
import type { Revision } from "../../compile/revision.ts";
import type { Client } from "../../kube/client.ts";
import { keyOf, type KubeObject } from "../../kube/objects.ts";
import { isPaused } from "../../metadata/requests.ts";
import {
  crIdOf,
  type Failure,
  pinnedRevision,
  pinOf,
  type Progress,
  revisionIn,
  revisionOfCr,
  type RolloutState,
} from "../../metadata/rollout.ts";
import { type Forecast, UNKNOWN } from "../../reconcile/forecast.ts";
import { withNewest } from "../../rollout/history.ts";
import { unreadinessIn } from "../../rollout/observations.ts";
import { type Candidate, needingApproval, remainingWaves } from "../../rollout/waves.ts";
import { type Expected, expectedOf } from "../rollout/expected.ts";
import { chooseRollout, listRollouts, overlap, readable, type Runtime } from "../rollout/find.ts";

const MOST_NAMED = 5;

export type RolloutPlan = {
  entry: string;
  crd: string;
  /** The revision's id, and the number that it has or would get. The number is absent if the state can't be read. */
  id: string;
  revision?: number;
  /** Why every CR would change at once. */
  atOnce?: "rollout: false" | "no stored revision";
  /** Why no wave would start. */
  stopped?: "halted" | "undone" | "paused";
  failure?: Failure;
  /** How many waves have been begun, and the CRs of each that is still to come. */
  begun: number;
  waves: string[][];
  /** Those of them that an earlier revision has hurt. */
  hurt: string[];
  /** Paused, or pinned to another revision. */
  held: string[];
  /** What would have to be approved first. */
  approval?: Progress["deletions"];
  /** The hooks weren't run, so every CR is taken to change, and what they would prune isn't known. */
  isEstimate: boolean;
};

/** The state is undefined where none is stored, and the problem says why it can't be told. */
type Lookup = { state?: RolloutState; problem?: string };

async function lookUp(client: Client, resource: string, runtime: Runtime): Promise<Lookup> {
  try {
    const objects = await listRollouts(client, runtime.runtimeNamespace);
    // A runtime whose --namespace changes takes over the state that it had.
    const apart = readable(objects, resource).filter(({ state }) => !overlap(state.namespaces, runtime.namespaces));
    const near = objects.filter((object) => !apart.some((other) => other.object === object));
    const found = chooseRollout(near, resource, runtime) ??
      chooseRollout(near, resource, { ...runtime, namespaces: undefined });
    return { state: found?.state };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    return { problem: error.message.replace(/\n\s*/, " ").replace(/\n\s*/g, ", or ") };
  }
}

export class RolloutPlanner {
  readonly #problem: string | undefined;
  readonly #revision: Revision;
  readonly #resource: string;
  readonly #expected: Expected;
  /** As it would be once the runtime has loaded the Katalog. */
  readonly #state: RolloutState | undefined;

  static async open(client: Client, revision: Revision, resource: string, runtime: Runtime): Promise<RolloutPlanner> {
    const lookup = revision.entry.rollout ? await lookUp(client, resource, runtime) : {};
    return new RolloutPlanner(revision, resource, await expectedOf(revision), lookup);
  }

  private constructor(revision: Revision, resource: string, expected: Expected, { state, problem }: Lookup) {
    this.#revision = revision;
    this.#resource = resource;
    this.#expected = expected;
    this.#problem = problem;
    const arrival = { id: expected.id, entry: revision.entry.name, createdAt: "", contents: { digest: "", parts: 0 } };
    this.#state = state && withNewest(state, arrival);
  }

  get #atOnce(): RolloutPlan["atOnce"] {
    if (!this.#revision.entry.rollout) return "rollout: false";
    return this.#state || this.#problem ? undefined : "no stored revision";
  }

  /** Whether a pin keeps the CR on another revision. */
  isPinnedAway(cr: KubeObject): boolean {
    const [state, pin, { id }] = [this.#state, pinOf(cr), this.#expected];
    if (!pin || this.#atOnce) return false;
    return (state ? pinnedRevision(state, cr) ?? revisionOfCr(state, cr) : pin) !== id;
  }

  *notesOn(crs: readonly KubeObject[]): Generator<string> {
    const { name } = this.#revision.entry;
    if (this.#problem) yield `The waves are planned as if no rollout were under way. ${this.#problem}`;
    const paused = someOf(keysOf(crs.filter(isPaused)), MOST_NAMED);
    if (paused) yield `Paused objects of "${name}" are left out, and change once resumed: ${paused}`;
    const pinned = someOf(keysOf(crs.filter((cr) => this.isPinnedAway(cr))), MOST_NAMED);
    if (pinned) yield `Objects of "${name}" that are pinned to another revision are left out: ${pinned}`;
  }

  /** `crs` are all of the entry's. `forecast` is asked only about those that a wave may move. */
  async plan(
    crs: readonly KubeObject[],
    forecast: (crs: KubeObject[]) => Promise<Forecast[]>,
  ): Promise<RolloutPlan> {
    const [state, { id, settings: hash }] = [this.#state, this.#expected];
    const { name: entry, rollout: settings, hooks } = this.#revision.entry;
    const isBehind = (cr: KubeObject) => !state || revisionOfCr(state, cr) !== id;
    const held = keysOf(crs.filter((cr) => this.isPinnedAway(cr) || (isPaused(cr) && isBehind(cr))));
    const revision = state && revisionIn(state, id).number;
    const about = { entry, crd: this.#resource, id, revision, held, begun: 0, waves: [], hurt: [], isEstimate: false };
    if (!settings || this.#atOnce) return { ...about, atOnce: this.#atOnce };

    const attempt = state?.attempt?.target === id ? state.attempt : undefined;
    const isMoved = (cr: KubeObject) => !!attempt && state!.moved.has(crIdOf(cr));
    const suspects = state?.hurt.union(state.watched);
    const isHurt = (cr: KubeObject) => !!unreadinessIn(cr) && !!suspects?.has(crIdOf(cr)) && !isMoved(cr);
    const free = crs.filter((cr) => !isPaused(cr) && !pinOf(cr) && (isBehind(cr) || isHurt(cr)));
    const forecasts = await forecast(free);
    const candidates = free.map((cr, at): Candidate => ({
      key: keyOf(cr.metadata),
      labels: cr.metadata.labels,
      health: isHurt(cr) ? "hurt" : unreadinessIn(cr) ? "broken" : "ready",
      forecast: isBehind(cr) ? forecasts[at]! : UNKNOWN,
    })).filter(({ health, forecast }) => forecast.changes || health === "hurt");

    const position = attempt && { wave: attempt.wave, moved: state!.moved.size, isProven: state!.watched.size > 0 };
    // Other settings lift what a failure has stopped.
    const failure = state?.settings === hash ? attempt?.halt ?? state.undo?.failure : undefined;
    const isUndone = !!state?.undo && (!state.undo.failure || !!failure);
    const isWaiting = (state?.paused || settings.paused) && candidates.length > 0;
    return {
      ...about,
      stopped: isUndone ? "undone" : failure ? "halted" : isWaiting ? "paused" : undefined,
      failure,
      begun: attempt?.begun ?? 0,
      waves: remainingWaves(settings.waves, candidates, position).map((wave) => wave.map(({ key }) => key)),
      hurt: keysOf(free.filter(isHurt)),
      approval: needingApproval(candidates, [...settings.allowDeleting, ...state?.approved ?? []], attempt?.unapproved),
      isEstimate: !!hooks && candidates.length > 0,
    };
  }
}

function keysOf(crs: readonly KubeObject[]): string[] {
  return crs.map(({ metadata }) => keyOf(metadata)).sort();
}
