import { ANY } from "../kube/field-type.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import type { LinkedChild } from "./child-graph.ts";
import { readOne, sourceNamespace } from "./cross.ts";
import { Pending, RenderError } from "./errors.ts";
import { bind, evaluate, evaluateText, mayBeUnknown, objections, type Scope } from "./evaluate.ts";
import type { Condition } from "./expression.ts";
import { KindMissing, type Slot, type Subject } from "./slots.ts";
import type { Survey } from "./survey.ts";

/** `unwanted`: the CR itself rules the child out. `withheld`: something missing does, and that never costs a live child. */
export type Skip = "unwanted" | "withheld";

export function scopeOf(slot: Slot, scope: Scope): Scope {
  return slot.bindings ? bind(scope, slot.bindings) : scope;
}

export function findSkips(slots: Survey["slots"], scope: Scope): Map<Slot, Skip> {
  const skips = new Map<Slot, Skip>();
  function areSkipped(declarations: readonly LinkedChild[]): boolean {
    const found = declarations.flatMap((child) => slots.get(child) ?? []);
    return found.length > 0 && found.every((slot) => skips.has(slot));
  }
  for (const [child, elements] of slots) {
    const readsSkipped = child.suppliers.some(areSkipped);
    for (const slot of elements) {
      const own = scopeOf(slot, scope);
      const skip = ownSkip(slot, own) ?? (readsSkipped && lacksValue(slot, own) ? "withheld" : undefined);
      if (skip === "unwanted" || (skip && !slot.target?.live)) skips.set(slot, skip);
    }
  }
  return skips;
}

/** Whether its condition is false. One that fails to render isn't. */
export function isSwitchedOff(slot: Slot, scope: Scope): boolean {
  try {
    return !!ownSkip(slot, scopeOf(slot, scope));
  } catch (error) {
    if (error instanceof RenderError) return false;
    throw error;
  }
}

function ownSkip({ plan, obstacle, isWholeLoop }: Slot, scope: Scope): Skip | undefined {
  if (plan.optional && obstacle instanceof KindMissing) return "withheld";
  const failed = objections(plan.guard, scope);
  if (failed.length === 0) return hasNoSource(plan, scope) ? "unwanted" : undefined;
  if (isWholeLoop) return "withheld";
  const isKnown = ({ reads }: Condition) => !reads.some((path) => mayBeUnknown(path, scope.data));
  const failedWhen = failed.filter((condition) => plan.guard.when.includes(condition));
  const failedAnyOf = failed.filter((condition) => plan.guard.anyOf.includes(condition));
  return failedWhen.some(isKnown) || (failedAnyOf.length > 0 && failedAnyOf.every(isKnown)) ? "unwanted" : "withheld";
}

/** Whether it would wait for a value, which a read with a `default` doesn't. Rendering reports any other fault. */
export function lacksValue({ plan, obstacle }: Slot, scope: Scope): boolean {
  if (obstacle instanceof Pending) return true;
  try {
    for (const value of [plan.body, plan.patch]) evaluate(value, ANY, scope);
    return false;
  } catch (error) {
    if (error instanceof Pending || error instanceof RenderError) return error instanceof Pending;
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

/** The object that a slot copies, if it is a copy. Throws `Pending` while that is missing. */
export function sourceOf({ plan, target }: Slot, scope: Scope, subject: Subject): KubeObject | undefined {
  if (!plan.source || !target) return undefined;
  const name = evaluateText(plan.source.name, scope)!;
  const namespace = sourceNamespace(target.kind, plan.source.namespace, plan, scope, subject);
  const source = readOne(target.kind, { name, namespace }, plan.source.name, subject);
  if (!source) throw new Pending(`its source, ${target.kind.resource.kind} ${keyOf({ name, namespace })}`);
  return source;
}
