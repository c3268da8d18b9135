// Renders a CR's children only to see whether that can be done, knowing nothing of any other object.
import { apiVersionOf, type KubeObject } from "../../kube/objects.ts";
import { childReads, identityReads, type LinkedChild } from "../../compile/child-graph.ts";
import { RenderError, Stall } from "../../expression/errors.ts";
import { guardReads, type Path, type Value } from "../../expression/expression.ts";
import { groupKindOf, JOB } from "../../metadata/marks.ts";
import type { Revision } from "../../compile/revision.ts";
import { render } from "../../render/render.ts";
import { findSkips } from "../../render/skipping.ts";
import { childKey } from "../../render/candidates.ts";
import { resolveChildren } from "../../render/resolve.ts";
import type { World } from "../../render/world.ts";
import { Budget } from "../../template/mod.ts";

/** Why the children can't be rendered, in the reconciler's words. `cr` and `old` are as their mutations leave them. */
export function renderProblem(
  declared: Revision,
  cr: KubeObject,
  old: KubeObject | undefined,
  empty: World,
): string | undefined {
  const revision = declared.entry.hooks || declared.reads.some(isHookPath) ? waitingForHook(declared) : declared;
  if (!stallOf(() => render(revision, cr, empty))) return undefined;
  const world = old ? withOnceChildren(revision, old, empty) : empty;
  const [first, second] = [1, 2].map(() => stallOf(() => render(revision, cr, world)));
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
function withOnceChildren(revision: Revision, old: KubeObject, world: World): World {
  const made = new Set<string>();
  stallOf(() => {
    const { scope, candidates } = resolveChildren(
      revision,
      { entry: revision.entry, cr: old, world },
      new Budget(world.meter),
    );
    const skips = findSkips(candidates, scope);
    for (const candidate of [...candidates.values()].flat()) {
      if (
        candidate.target && !skips.has(candidate) && (candidate.declaration.options.once || candidate.groupKind === JOB)
      ) {
        made.add(candidate.target.key);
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
function waitingForHook(revision: Revision): Revision {
  const copies = new Map<LinkedChild, LinkedChild>();
  const copied = (children: readonly LinkedChild[]) => children.map((child) => copies.get(child) ?? child);
  const unplaced = revision.order.filter((child) =>
    [...identityReads(child), ...guardReads(child.guard)].some(isHookPath)
  );
  for (const child of revision.order) {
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
    ...revision,
    vars: revision.vars.filter(({ value }) => !value.reads.some(isHookPath)),
    cross: revision.cross.filter(({ reads }) => !reads.some(isHookPath)),
    children: copied(revision.children),
    order: copied(revision.order),
  };
}
