// Works out which roles and bindings a CR is still given. They hold no data, and one that lingers is a risk. So in doubt
// they go, where other children stay.
import type { KubeObject } from "../kube/objects.ts";
import { childReads, type LinkedChild } from "./child-graph.ts";
import { Stall } from "./errors.ts";
import { objections, type Scope } from "./evaluate.ts";
import { partOf, type Path } from "./expression.ts";
import { grantsAccess, isRole } from "./marks.ts";
import type { Plan } from "./plan.ts";
import { type Child, render, type Rendering } from "./render.ts";
import { lacksValue, scopeOf } from "./skipping.ts";
import { literalGroupKind, type Slot } from "./slots.ts";
import type { Extras } from "./survey.ts";
import type { World } from "./world.ts";

export interface Grants {
  readonly children: readonly Child[];
  /** Kinds with a declaration that waits for a sibling or a hook before it can be named. Undefined is any kind. */
  readonly unnamedKinds: ReadonlySet<string | undefined>;
}

export function grantsIn(...renderings: Rendering[]): Grants {
  const children = renderings.flatMap(({ children, scope }) =>
    children.filter(({ groupKind, slots }) => grantsAccess(groupKind) && slots.some((slot) => isGiven(slot, scope)))
  );
  const unnamed = renderings.flatMap(({ slots, unplaced, scope }) =>
    [...slots.values()].flat().filter((slot) =>
      !slot.target && unplaced.some(({ key }) => key === slot.plan.field) && isGiven(slot, scope)
    )
  );
  return { children, unnamedKinds: new Set(unnamed.map(({ groupKind }) => groupKind)) };
}

/**
 * For a CR that can't be rendered whole. Each declaration is rendered apart, so that a fault elsewhere neither costs
 * access nor shields it. One that fails itself gives none.
 */
export function grantsApart(plan: Plan, cr: KubeObject, world: World, values: Extras["values"]): Grants {
  const declared = plan.children.filter((child) => !literalGroupKind(child) || grantsAccess(literalGroupKind(child)));
  return grantsIn(...declared.flatMap((child) => {
    try {
      return render(planFor(child, plan), cr, world, { values });
    } catch (error) {
      if (error instanceof Stall) return [];
      throw error;
    }
  }));
}

function isGiven(slot: Slot, outer: Scope): boolean {
  const { plan, isWholeLoop } = slot;
  const scope = scopeOf(slot, outer);
  const isKnown = ({ reads }: { reads: readonly Path[] }) =>
    scope.data.hook !== undefined || !reads.some(([root]) => root === "hook");
  const failed = isWholeLoop ? [] : objections(plan.guard, scope);
  if (failed.length > 0 && failed.every(isKnown)) return false;
  // The object that said who gets the access has gone, or says so no longer. A sibling that is missing comes back.
  const reads = childReads(plan);
  const roots = new Set(reads.map(([root]) => root));
  return !(roots.has("cross") && !roots.has("children") && isKnown({ reads }) && lacksValue(slot, scope));
}

/** One declaration, with the variables, reads and siblings that it needs. */
function planFor(child: LinkedChild, plan: Plan): Plan {
  const kind = literalGroupKind(child);
  const takesOnlyRole = !!child.shorthand && !isRole(kind) && !partOf(child.body, ["roleRef"]);
  const needed = new Set(
    plan.children.filter((other) =>
      other === child || (other.block !== child.block && literalGroupKind(other) === kind) ||
      (takesOnlyRole && isRole(literalGroupKind(other)))
    ),
  );
  for (const { inputs } of needed) inputs.forEach((input) => needed.add(input));
  const reads = [...needed].flatMap(childReads);
  const isRead = (root: string, key: string) =>
    reads.some((path) => (path[0] ?? root) === root && (path[1] ?? key) === key);
  // Each read may use the ones before it.
  for (const read of plan.cross.toReversed()) if (isRead("cross", read.as)) reads.push(...read.reads);
  return {
    ...plan,
    vars: plan.vars.filter(({ name }) => isRead("vars", name)),
    cross: plan.cross.filter(({ as }) => isRead("cross", as)),
    children: plan.children.filter((other) => needed.has(other)),
    order: plan.order.filter((other) => needed.has(other)),
  };
}
