import { ANY } from "../kube/field-type.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import type { LinkedChild } from "../compile/child-graph.ts";
import { readOne, sourceNamespace } from "./cross.ts";
import { AwaitsHook, Pending, RenderError } from "../expression/errors.ts";
import { bind, evaluate, evaluateText, mayBeUnknown, type Scope, unmetConditions } from "../expression/evaluate.ts";
import type { Condition } from "../expression/expression.ts";
import { type Candidate, KindMissing, type Subject } from "./candidates.ts";
import type { Resolution } from "./resolve.ts";

/** `unwanted`: the CR rules the child out. `withheld`: a missing value does, which blocks creation but never prunes. */
export type Skip = "unwanted" | "withheld";

export function scopeOf(candidate: Candidate, scope: Scope): Scope {
  return candidate.bindings ? bind(scope, candidate.bindings) : scope;
}

export function findSkips(candidates: Resolution["candidates"], scope: Scope): Map<Candidate, Skip> {
  const skips = new Map<Candidate, Skip>();
  function areSkipped(declarations: readonly LinkedChild[]): boolean {
    const found = declarations.flatMap((child) => candidates.get(child) ?? []);
    return found.length > 0 && found.every((candidate) => skips.has(candidate));
  }
  for (const [child, elements] of candidates) {
    const readsSkipped = child.suppliers.some(areSkipped);
    for (const candidate of elements) {
      const own = scopeOf(candidate, scope);
      const skip = ownSkip(candidate, own) ?? (readsSkipped && lacksValue(candidate, own) ? "withheld" : undefined);
      if (skip === "unwanted" || (skip && !candidate.target?.live)) skips.set(candidate, skip);
    }
  }
  return skips;
}

/** Whether its condition is false. A condition that fails to render counts as true. */
export function isSwitchedOff(candidate: Candidate, scope: Scope): boolean {
  try {
    return !!ownSkip(candidate, scopeOf(candidate, scope));
  } catch (error) {
    if (error instanceof RenderError) return false;
    throw error;
  }
}

function ownSkip({ declaration, obstacle, isWholeLoop }: Candidate, scope: Scope): Skip | undefined {
  if (declaration.optional && obstacle instanceof KindMissing) return "withheld";
  const failed = conditionsAgainst(declaration, scope);
  if (failed.length === 0) return hasNoSource(declaration, scope) ? "unwanted" : undefined;
  if (isWholeLoop) return "withheld";
  const isKnown = ({ reads }: Condition) => !reads.some((path) => mayBeUnknown(path, scope.data));
  const failedWhen = failed.filter((condition) => declaration.guard.when.includes(condition));
  const failedAnyOf = failed.filter((condition) => declaration.guard.anyOf.includes(condition));
  return failedWhen.some(isKnown) || (failedAnyOf.length > 0 && failedAnyOf.every(isKnown)) ? "unwanted" : "withheld";
}

/** The conditions that rule a child out. There are none while that depends on a hook that has not run. */
export function conditionsAgainst({ guard }: LinkedChild, scope: Scope): Condition[] {
  try {
    return unmetConditions(guard, scope);
  } catch (error) {
    if (error instanceof AwaitsHook) return [];
    throw error;
  }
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
  try {
    return !!source && !evaluateText(source.name, scope);
  } catch (error) {
    if (error instanceof Pending) return false;
    throw error;
  }
}

/** The object that a child copies, if it is a copy. Throws `Pending` while that is missing. */
export function sourceOf({ declaration, target }: Candidate, scope: Scope, subject: Subject): KubeObject | undefined {
  if (!declaration.source || !target) return undefined;
  const name = evaluateText(declaration.source.name, scope)!;
  const namespace = sourceNamespace(target.kind, declaration.source.namespace, declaration, scope, subject);
  const source = readOne(target.kind, { name, namespace }, declaration.source.name, subject);
  if (!source) throw new Pending(`its source, ${target.kind.resource.kind} ${keyOf({ name, namespace })}`);
  return source;
}
