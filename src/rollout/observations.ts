// What one leader has found out about each CR. None of it is stored: the next leader reconciles them all again.
import { asText } from "../common/json.ts";
import type { KubeObject } from "../kube/objects.ts";
import { conditionOf, hasCondition } from "../metadata/conditions.ts";
import type { Forecast } from "../reconcile/forecast.ts";
import type { Unreadiness } from "../reconcile/context.ts";
import { isOperating, type Member, type Standing } from "./fleet.ts";

const LONGEST_MESSAGE = 1000;
/** A condition's time is cut to whole seconds. */
const SECOND_MS = 1000;

interface Observation {
  standing?: Standing;
  /** The CR's generation when it was last Ready on that revision. */
  readyAt?: number;
  /** What a child had failed with before the CR came to that revision, until the CR is Ready. */
  inherited?: string;
  forecast?: Forecast & { readonly revision: string; readonly generation: number | undefined };
  untouchedOn?: string;
}

export class Observations {
  /** By uid. */
  readonly #all = new Map<string | undefined, Observation>();

  /** A forecast for an earlier spec is left out. */
  of({ metadata: { uid, generation } }: KubeObject): Pick<Member, "standing" | "forecast" | "untouchedOn"> {
    const { standing, forecast, untouchedOn } = this.#all.get(uid) ?? {};
    return { standing, forecast: forecast?.generation === generation ? forecast : undefined, untouchedOn };
  }

  /** `cr` is as the reconcile left it. */
  noteStanding(cr: KubeObject, revision: string, unreadiness: Unreadiness | undefined, now: number): void {
    const known = this.#own(cr);
    const last = known.standing?.revision === revision ? known.standing : undefined;
    const { generation } = cr.metadata;
    known.readyAt = !unreadiness ? generation : last && known.readyAt;
    const earlier = known.standing?.problem;
    if (!last && earlier?.reason === "ChildFailed") known.inherited = earlier.message;
    if (!unreadiness) known.inherited = undefined;
    if (!unreadiness) return void (known.standing = last && !last.problem ? last : { revision });
    // A failover doesn't give a CR more time.
    const since = (isOperating(last?.problem) ? undefined : last?.problem?.since) ??
      (known.standing ? now : unreadySince(cr, now));
    const message = unreadiness.message.slice(0, LONGEST_MESSAGE).toWellFormed();
    // A child that has been mended may go on telling of its failure for a while, as a Deployment does of its deadline.
    const problem = { ...unreadiness, message, since, isStalled: unreadiness.isStalled && message !== known.inherited };
    known.standing = { revision, problem, isExcused: known.readyAt !== undefined && known.readyAt !== generation };
  }

  noteForecast(cr: KubeObject, revision: string, forecast: Forecast): void {
    this.#own(cr).forecast = { ...forecast, revision, generation: cr.metadata.generation };
  }

  noteUntouched(cr: KubeObject, revision: string | undefined): void {
    if (revision || this.#all.has(cr.metadata.uid)) this.#own(cr).untouchedOn = revision;
  }

  forget({ metadata }: KubeObject): void {
    this.#all.delete(metadata.uid);
  }

  #own({ metadata: { uid } }: KubeObject): Observation {
    if (!this.#all.has(uid)) this.#all.set(uid, {});
    return this.#all.get(uid)!;
  }
}

function unreadySince(cr: KubeObject, now: number): number {
  const ready = conditionOf(cr, "Ready");
  const since = ready?.status === "False" ? Date.parse(asText(ready.lastTransitionTime)) + SECOND_MS : NaN;
  return since < now ? since : now;
}

/** What a CR's conditions say, for one that could not be reconciled. Without any, nothing is known to be wrong. */
export function unreadinessIn(cr: KubeObject): Unreadiness | undefined {
  const { status = "True", reason, message } = conditionOf(cr, "Ready") ?? {};
  if (status === "True") return undefined;
  return { reason: asText(reason), message: asText(message), isStalled: hasCondition(cr, "Stalled") };
}
