// Works out whether a Secret is due for new values.
import { parseDuration } from "../common/duration.ts";
import { asObject } from "../common/json.ts";
import { durationProblem, PREVIOUS_PROBLEM, SHORTEST_AGE_MS } from "../compile/aging.ts";
import type { Revision } from "../compile/revision.ts";
import { Pending, recover, RenderError } from "../expression/errors.ts";
import { bind, evaluateText, type Scope } from "../expression/evaluate.ts";
import type { Value } from "../expression/expression.ts";
import type { KubeObject } from "../kube/objects.ts";
import { hasPrevious, PREVIOUS, rotatedAt, rotationsOf } from "../metadata/rotation.ts";
import { rotationDemand } from "./operations/rotation.ts";
import type { World } from "./world.ts";

export type Rotation =
  /** Its manifest has the new values. `reason` completes "because …". */
  | { readonly is: "due"; readonly reason: string }
  /** Only workloads may still need its previous values. The next rotation may be waiting for that. */
  | { readonly is: "ending"; readonly holdsUpNext: boolean };

/** What a rotation depends on beside its Secret. */
export interface Circumstances {
  readonly revision: Revision;
  readonly world: World;
  /** The CR is denied or being deleted, so no operation could follow a rotation. */
  readonly isHalted: boolean;
}

interface Aging {
  readonly id?: string;
  readonly rotateAfter?: Value;
}

const REQUESTED: Rotation = { is: "due", reason: "its operation was requested" };

/** For a `once` Secret. */
export function rotationOf(
  declaration: Aging,
  live: KubeObject | undefined,
  scope: Scope,
  { revision, world, isHalted }: Circumstances,
): Rotation | undefined {
  const longestMs = longestAgeOf(declaration, scope);
  if (!live?.metadata.uid || isHalted) return undefined;
  const { isAwaited, isRequested, isBarred } = rotationDemand(revision, world, declaration.id ?? "", live);
  if (hasPrevious(live)) {
    return isAwaited ? undefined : { is: "ending", holdsUpNext: isRequested || hasAged(live, longestMs, world) };
  }
  if (isBarred || isAwaited) return undefined;
  if (isRequested) return REQUESTED;
  return hasAged(live, longestMs, world) ? { is: "due", reason: 'it is older than its "rotateAfter"' } : undefined;
}

/** For a certificate. Its expiry would be an outage, so nothing puts the renewal off for long. */
export function renewalOf(
  declaration: Aging,
  live: KubeObject | undefined,
  lifeMs: number,
  scope: Scope,
  { revision, world, isHalted }: Circumstances,
): Rotation | undefined {
  const longestMs = Math.min(longestAgeOf(declaration, scope), lifeMs * 2 / 3);
  if (!live) return undefined;
  const { isRequested, isBarred } = rotationDemand(revision, world, declaration.id ?? "", live);
  if (isRequested && !isBarred && !isHalted) return REQUESTED;
  const isDue = hasAged(live, isBarred ? lifeMs * 5 / 6 : longestMs, world);
  return isDue ? { is: "due", reason: "its certificate is due for renewal" } : undefined;
}

function hasAged(secret: KubeObject, ms: number, { timeline }: World): boolean {
  const since = rotatedAt(secret);
  return since !== undefined && ms < Infinity && timeline.hasReached(Math.ceil(since + ms));
}

function longestAgeOf({ rotateAfter }: Aging, scope: Scope): number {
  const text = recover(() => evaluateText(rotateAfter, scope), Pending, () => undefined);
  return text ? durationIn(text, SHORTEST_AGE_MS, rotateAfter!) : Infinity;
}

export function durationIn(text: string, leastMs: number, place: Value): number {
  const problem = durationProblem(text, leastMs);
  if (problem) throw new RenderError(place, problem);
  return parseDuration(text)!;
}

/** The scope of a `once` Secret's contents. A CR's own field of that name goes first. */
export function withNextCount(scope: Scope, live: KubeObject | undefined): Scope {
  return bind(scope, { rotation: scope.data.rotation ?? { count: live ? rotationsOf(live) + 1 : 0 } });
}

/** Loading has checked the keys that no template decides. */
export function checkRotatedKeys({ data }: KubeObject, place: Value): void {
  const key = Object.keys(asObject(data)).find((key) => key.endsWith(PREVIOUS));
  if (key) throw new RenderError(place, `The key "${key}" ${PREVIOUS_PROBLEM}`);
}
