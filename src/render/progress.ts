// Works out which children are ready, and what blocks the others.
import { startsWith } from "../common/field-path.ts";
import type { Stall } from "../expression/errors.ts";
import { bind, holds, type Scope } from "../expression/evaluate.ts";
import { type Path, readsOf } from "../expression/expression.ts";
import type { Unready } from "../metadata/conditions.ts";
import { HASH_ANNOTATION } from "../metadata/marks.ts";
import { hasOldReport, isLeaving, reportingOf, unreadiness } from "../metadata/readiness.ts";
import type { Reason } from "../metadata/reasons.ts";
import { scopeOf } from "./candidates.ts";
import { type Child, describe } from "./child.ts";
import type { Rendering } from "./render.ts";
import type { World } from "./world.ts";

/** What keeps a CR from being ready. */
export interface Blocker {
  readonly reason: Reason;
  readonly message: string;
  /** Nothing will change unless someone acts. */
  readonly stalled?: boolean;
  /** The fault lies with a sibling that the child names. */
  readonly isSiblings?: boolean;
  /** It is there only because the hook has not run. */
  readonly awaitsHook?: boolean;
  /** No watch will tell when it has gone, so look again after this long. */
  readonly recheckMs?: number;
}

/** Judges every child, by key: undefined means ready. `failures` are the writes that didn't go through. */
export function assess(
  { children, unplaced, scope }: Rendering,
  world: World,
  failures: ReadonlyMap<string, Blocker> = new Map(),
): Map<string, Blocker | undefined> {
  const blockers = new Map<string, Blocker | undefined>();
  const names = new Map<string, string>();
  for (const { key, field, waitingFor, awaitsHook } of unplaced) {
    blockers.set(key, waiting(field, waitingFor, awaitsHook));
    names.set(key, field);
  }
  for (const child of children) {
    blockers.set(child.key, failures.get(child.key) ?? ownBlocker(child, scope, world));
    names.set(child.key, describe(child));
  }
  for (const child of children) {
    const blocker = child.after.find((key) => blockers.get(key));
    if (blocker === undefined || failures.has(child.key) || (child.live && isUpToDate(child))) continue;
    const awaitsHook = child.awaitsHook || blockers.get(blocker)!.awaitsHook;
    blockers.set(child.key, waiting(describe(child), names.get(blocker)!, awaitsHook));
  }
  return blockers;
}

function waiting(subject: string, what: string, awaitsHook: boolean | undefined): Blocker {
  return { reason: "Waiting", message: `${subject} is waiting for ${what}`, ...awaitsHook && { awaitsHook } };
}

function isUpToDate({ options, desired, live }: Child): boolean {
  return !options.reconcile || !desired || live?.metadata.annotations?.[HASH_ANNOTATION] === desired.hash;
}

function ownBlocker(child: Child, scope: Scope, world: World): Blocker | undefined {
  if (child.waitingFor && (!child.live || child.options.reconcile)) {
    return waiting(describe(child), child.waitingFor, child.awaitsHook);
  }
  const readiness = child.candidates.flatMap(({ declaration }) => declaration.readyWhen);
  const awaited = child.live && scope.needsHook?.(readsOf(readiness));
  if (awaited) return waiting(describe(child), awaited, true);
  const unready = unreadinessOf(child, scope, world);
  return unready && blockerOfUnready(describe(child), unready, world);
}

export function blockerOfUnready(words: string, { why, failed, failsAt }: Unready, { now }: World): Blocker {
  const message = `${words} ${why}`;
  const recheckMs = failsAt === undefined ? undefined : failsAt - (now?.() ?? Infinity);
  return failed || (recheckMs !== undefined && recheckMs <= 0)
    ? { reason: "ChildFailed", message, stalled: true }
    : { reason: "ChildNotReady", message, ...recheckMs && { recheckMs } };
}

function unreadinessOf(child: Child, scope: Scope, world: World): Unready | undefined {
  const { live, candidates, kind } = child;
  if (!live) return { why: "has not been created yet" };
  if (!isUpToDate(child)) return { why: "has not been updated yet" };
  const reporting = reportingOf(kind, world.reportsStatus(kind));
  const unready = unreadiness(live, reporting);
  const candidate = candidates.findLast(({ declaration }) => declaration.readyWhen.length > 0);
  if (!candidate || isLeaving(live)) return unready;
  const { readyWhen } = candidate.declaration;
  if (reliesOnReport(readsOf(readyWhen)) && hasOldReport(live, reporting)) return unready;
  const withSelf = bind(scopeOf(candidate, scope), {
    self: candidate.enriched ? { ...live, pods: candidate.enriched.pods } : live,
  });
  const unmet = readyWhen.find((condition) => !holds(condition, withSelf));
  if (!unmet) return undefined;
  return unready?.failed || unready?.failsAt ? unready : { why: `does not meet ${unmet.field} yet` };
}

/** Whether a `readyWhen` reads the child's status, and doesn't judge for itself which generation that is about. */
function reliesOnReport(reads: readonly Path[]): boolean {
  return reads.some(([root, key = "status"]) => root === "self" && key === "status") &&
    !reads.some((path) => startsWith(path, ["self", "status", "observedGeneration"]));
}

/** The blocker that a CR's status should name: a stall first, then a cause before what merely waits for it. */
export function mainBlocker(blockers: Iterable<Blocker | undefined>): Blocker | undefined {
  const all = [...blockers].filter((blocker) => blocker !== undefined);
  return all.find(({ stalled }) => stalled) ??
    all.find(({ reason }) => reason !== "Waiting" && reason !== "ChildNotReady") ??
    all.find(({ reason }) => reason !== "Waiting") ?? all[0];
}

export function blockerOfStall({ reason, message, mayPass }: Stall): Blocker {
  return { reason, message, stalled: !mayPass };
}

/** The earliest of the times after which something wants another look, if any does. */
export function soonest(...times: readonly (number | undefined)[]): number | undefined {
  const wanted = times.filter((ms) => ms !== undefined);
  return wanted.length > 0 ? Math.min(...wanted) : undefined;
}
