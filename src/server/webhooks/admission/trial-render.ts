// Renders a CR's children only to see whether that can be done, knowing nothing of any other object.
import { apiVersionOf, type KubeObject } from "../../../kube/objects.ts";
import { childReads, identityReads, type LinkedChild } from "../../../plan/child-graph.ts";
import { RenderError, Stall } from "../../../plan/errors.ts";
import { guardReads, type Path, type Value } from "../../../plan/expression.ts";
import { groupKindOf, JOB } from "../../../plan/marks.ts";
import type { Plan } from "../../../plan/plan.ts";
import { render } from "../../../plan/render.ts";
import { findSkips } from "../../../plan/skipping.ts";
import { childKey } from "../../../plan/slots.ts";
import { survey } from "../../../plan/survey.ts";
import type { World } from "../../../plan/world.ts";
import { Budget } from "../../../template/mod.ts";

/** Why the children can't be rendered, in the reconciler's words. `cr` and `old` are as their mutations leave them. */
export function renderProblem(
  declared: Plan,
  cr: KubeObject,
  old: KubeObject | undefined,
  empty: World,
): string | undefined {
  const plan = declared.entry.hooks || declared.reads.some(isHookPath) ? waitingForHook(declared) : declared;
  if (!stallOf(() => render(plan, cr, empty))) return undefined;
  const world = old ? withOnceChildren(plan, old, empty) : empty;
  const [first, second] = [1, 2].map(() => stallOf(() => render(plan, cr, world)));
  // Only a random function can make two renders differ.
  if (first instanceof RenderError && first.message !== second?.message) {
    return new RenderError(first.place, "A value made with a random function doesn't fit here").message;
  }
  return first?.message;
}

export function stallOf(work: () => unknown): Stall | undefined {
  try {
    work();
    return undefined;
  } catch (error) {
    if (error instanceof Stall) return error;
    throw error;
  }
}

/** A `once` child is never rendered again, so an update may drop the fields that it was made from. */
function withOnceChildren(plan: Plan, old: KubeObject, world: World): World {
  const made = new Set<string>();
  stallOf(() => {
    const { scope, slots } = survey(plan, { entry: plan.entry, cr: old, world }, new Budget(world.meter));
    const skips = findSkips(slots, scope);
    for (const slot of [...slots.values()].flat()) {
      if (slot.target && !skips.has(slot) && (slot.plan.options.once || slot.groupKind === JOB)) {
        made.add(slot.target.key);
      }
    }
  });
  return {
    ...world,
    child: ({ resource }, name) =>
      made.has(childKey(groupKindOf(resource), name))
        ? { apiVersion: apiVersionOf(resource), kind: resource.kind, metadata: { ...name } }
        : undefined,
  };
}

function isHookPath([root]: Path): boolean {
  return root === "hook";
}

/** Hooks don't run at admission, so whatever reads `.hook` is made to wait, as if for another object. */
function waitingForHook(plan: Plan): Plan {
  const copies = new Map<LinkedChild, LinkedChild>();
  const copied = (children: readonly LinkedChild[]) => children.map((child) => copies.get(child) ?? child);
  const unplaced = plan.order.filter((child) => [...identityReads(child), ...guardReads(child.guard)].some(isHookPath));
  for (const child of plan.order) {
    const path = ["cross", ""];
    const waiting: Value = { kind: "path", path, reads: [], liveAliases: [], field: child.field, origin: child.origin };
    // A Service and the like take their defaults from a sibling, which may be one that the hook decides on.
    const mayNeedSibling = unplaced.length > 0 && child.shorthand && !child.shorthand.isWorkload;
    copies.set(child, {
      ...child,
      awaited: copied(child.awaited),
      inputs: copied(child.inputs),
      suppliers: child.suppliers.map(copied),
      ...(mayNeedSibling || childReads(child).some(isHookPath)) && { body: waiting, source: undefined },
      ...unplaced.includes(child) && { apiVersion: waiting, forEach: undefined, guard: { when: [], anyOf: [] } },
    });
  }
  return {
    ...plan,
    vars: plan.vars.filter(({ value }) => !value.reads.some(isHookPath)),
    cross: plan.cross.filter(({ reads }) => !reads.some(isHookPath)),
    children: copied(plan.children),
    order: copied(plan.order),
  };
}
