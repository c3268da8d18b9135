import type { LinkedChild } from "../compile/child-graph.ts";
import { AwaitsHook, Pending, recover, RenderError } from "../expression/errors.ts";
import { evaluate, evaluateText, type Scope, unmetConditions } from "../expression/evaluate.ts";
import type { Condition } from "../expression/expression.ts";
import { ANY } from "../kube/field-type.ts";
import { isStandIn } from "../metadata/job-records.ts";
import { JOB } from "../metadata/marks.ts";
import { type Candidate, KindMissing, scopeOf } from "./candidates.ts";
import { isDecisive } from "./certainty.ts";
import type { Resolution } from "./resolve.ts";

/** `unwanted`: the child is ruled out. `withheld`: it is for now, which blocks creation but never prunes. */
export type Skip = "unwanted" | "withheld";

export function findSkips(candidates: Resolution["candidates"], scope: Scope): Map<Candidate, Skip> {
  const skips = new Map<Candidate, Skip>();
  /** Those that count only because their child exists. */
  const lingering = new Map<Candidate, Skip>();
  function areSkipped(declarations: readonly LinkedChild[]): boolean {
    const found = declarations.flatMap((child) => candidates.get(child) ?? []);
    return found.length > 0 && found.every((candidate) => skips.has(candidate));
  }
  for (const [child, elements] of candidates) {
    const readsSkipped = child.suppliers.some(areSkipped);
    for (const candidate of elements) {
      const own = scopeOf(candidate, scope);
      const skip = ownSkip(candidate, own) ?? (readsSkipped && lacksValue(candidate, own) ? "withheld" : undefined);
      if (skip) (countsAnyway(candidate, skip) ? lingering : skips).set(candidate, skip);
    }
  }
  if (lingering.size === 0) return skips;
  // Declarations with opposite conditions may name one child, which then belongs to the one that holds.
  const slotOf = ({ target, groupKind, declaration }: Candidate) =>
    `${target?.key} ${groupKind === JOB || declaration.block}`;
  const taken = new Set(
    [...candidates.values()].flat().filter((one) => !skips.has(one) && !lingering.has(one)).map(slotOf),
  );
  for (const [candidate, skip] of lingering) {
    if (taken.has(slotOf(candidate))) skips.set(candidate, skip);
    taken.add(slotOf(candidate));
  }
  return skips;
}

/** A Job that has been started is no less running, or failed, because its condition has turned false. */
function countsAnyway({ target, obstacle }: Candidate, skip: Skip): boolean {
  if (!target?.live) return false;
  return skip === "withheld" || (target.groupKind === JOB && !isStandIn(target.live) && !obstacle);
}

/** Whether its condition is false. A condition that fails to render counts as true. */
export function isSwitchedOff(candidate: Candidate, scope: Scope): boolean {
  return recover(() => !!ownSkip(candidate, scopeOf(candidate, scope)), RenderError, () => false);
}

function ownSkip({ declaration, obstacle, isWholeLoop }: Candidate, scope: Scope): Skip | undefined {
  if (declaration.optional && obstacle instanceof KindMissing) return "withheld";
  const failed = conditionsAgainst(declaration, scope);
  if (failed.length === 0) return hasNoSource(declaration, scope) ? "unwanted" : undefined;
  if (isWholeLoop) return "withheld";
  const isKnown = (condition: Condition) => isDecisive(condition, scope);
  const failedWhen = failed.filter((condition) => declaration.guard.when.includes(condition));
  const failedAnyOf = failed.filter((condition) => declaration.guard.anyOf.includes(condition));
  return failedWhen.some(isKnown) || (failedAnyOf.length > 0 && failedAnyOf.every(isKnown)) ? "unwanted" : "withheld";
}

/** The conditions that rule a child out. There are none while that depends on a hook that has not run. */
export function conditionsAgainst({ guard }: LinkedChild, scope: Scope): Condition[] {
  return recover(() => unmetConditions(guard, scope), AwaitsHook, () => []);
}

/** Whether it would wait for a value, which a read with a `default` doesn't. Rendering reports any other fault. */
export function lacksValue({ declaration, obstacle }: Candidate, scope: Scope): boolean {
  if (obstacle instanceof Pending) return !(obstacle instanceof AwaitsHook);
  try {
    for (const value of [declaration.body, declaration.patch]) evaluate(value, ANY, scope);
    return false;
  } catch (error) {
    if (error instanceof AwaitsHook || error instanceof RenderError) return false;
    if (error instanceof Pending) return true;
    throw error;
  }
}

function hasNoSource({ source }: LinkedChild, scope: Scope): boolean {
  return !!source && recover(() => !evaluateText(source.name, scope), Pending, () => false);
}
