import { keyOf, type KubeObject } from "../kube/objects.ts";
import type { LinkedChild } from "./child-graph.ts";
import { readOne, sourceNamespace } from "./cross.ts";
import { Pending } from "./errors.ts";
import { bind, evaluateText, objections, type Scope } from "./evaluate.ts";
import { isLivePath } from "./expression.ts";
import { KindMissing, type Slot, type Subject } from "./slots.ts";
import type { Survey } from "./survey.ts";

/** `unwanted`: the CR itself rules the child out. `withheld`: other objects do, and that never costs a live child. */
export type Skip = "unwanted" | "withheld";

export function scopeOf(slot: Slot, scope: Scope): Scope {
  return slot.bindings ? bind(scope, slot.bindings) : scope;
}

export function findSkips(slots: Survey["slots"], scope: Scope): Map<Slot, Skip> {
  const skips = new Map<Slot, Skip>();
  function skipOfAll(declarations: readonly LinkedChild[]): Skip | undefined {
    const found = declarations.flatMap((child) => slots.get(child) ?? []).map((slot) => skips.get(slot));
    if (found.length === 0 || found.includes(undefined)) return undefined;
    return found.includes("withheld") ? "withheld" : "unwanted";
  }
  for (const [child, elements] of slots) {
    const inherited = child.suppliers.map(skipOfAll);
    for (const slot of elements) {
      const reasons = inherited.includes("unwanted") ? inherited : [...inherited, ownSkip(slot, scopeOf(slot, scope))];
      if (reasons.includes("unwanted")) skips.set(slot, "unwanted");
      else if (reasons.includes("withheld") && !slot.target?.live) skips.set(slot, "withheld");
    }
  }
  return skips;
}

function ownSkip({ plan, obstacle, isWholeLoop }: Slot, scope: Scope): Skip | undefined {
  if (plan.optional && obstacle instanceof KindMissing) return "withheld";
  const failed = objections(plan.guard, scope);
  if (failed.length === 0) return hasNoSource(plan, scope) ? "unwanted" : undefined;
  if (isWholeLoop) return "withheld";
  const failedWhen = failed.filter((condition) => plan.guard.when.includes(condition));
  const failedAnyOf = failed.filter((condition) => plan.guard.anyOf.includes(condition));
  const isSettled = failedWhen.some(({ reads }) => !reads.some(isLivePath)) ||
    (failedAnyOf.length > 0 && failedAnyOf.every(({ reads }) => !reads.some(isLivePath)));
  return isSettled ? "unwanted" : "withheld";
}

function hasNoSource({ source }: LinkedChild, scope: Scope): boolean {
  try {
    return !!source && !evaluateText(source.name, scope);
  } catch (error) {
    if (error instanceof Pending) return false;
    throw error;
  }
}

/** The object that a slot copies, if it is a copy. Throws `Pending` while that is missing. */
export function sourceOf({ plan, target }: Slot, scope: Scope, subject: Subject): KubeObject | undefined {
  if (!plan.source || !target) return undefined;
  const name = evaluateText(plan.source.name, scope)!;
  const namespace = sourceNamespace(target.kind, plan.source.namespace, plan, scope, subject);
  const source = readOne(target.kind, name, namespace, plan, subject.world);
  if (!source) throw new Pending(`its source, ${target.kind.resource.kind} ${keyOf({ name, namespace })}`);
  return source;
}
