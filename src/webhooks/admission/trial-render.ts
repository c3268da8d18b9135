// Renders a CR's children only to see whether that can be done, knowing nothing of any other object.
import type { Revision } from "../../compile/revision.ts";
import { catchStall, RenderError } from "../../expression/errors.ts";
import { apiVersionOf, type KubeObject } from "../../kube/objects.ts";
import { groupKindOf, JOB } from "../../metadata/marks.ts";
import { childKey } from "../../render/candidates.ts";
import { type Admission, type HookRun, runPipeline } from "../../render/pipeline.ts";
import { resolveChildren } from "../../render/resolve.ts";
import { findSkips } from "../../render/skipping.ts";
import type { World } from "../../render/world.ts";

/** Why the children can't be rendered, in the reconciler's words. `old` is the CR before an update. */
export function renderProblem(
  revision: Revision,
  admission: Admission,
  old: KubeObject | undefined,
  empty: World,
): string | undefined {
  // An entry that reads `.hook` and names no module gets its hook from the program that embeds the runtime.
  const mayExist = !!revision.entry.hooks || revision.reads.some(([root]) => root === "hook");
  const hook: HookRun = { is: "not run", mayExist };
  if (!admission.render(hook, empty).stall) return undefined;
  const world = old ? withOnceChildren(revision, old, empty, mayExist) : empty;
  const [first, second] = [1, 2].map(() => admission.render(hook, world).stall);
  // Only a random function can make two renders differ.
  if (first instanceof RenderError && first.message !== second?.message) {
    return new RenderError(first.place, "A value made with a random function doesn't fit here").message;
  }
  return first?.message;
}

/** A `once` child is never rendered again, so an update may drop the fields that it was made from. */
function withOnceChildren(revision: Revision, old: KubeObject, world: World, awaitsHook: boolean): World {
  const made = new Set<string>();
  // The update may be what repairs the CR, so the old one needn't pass the rules or render whole.
  catchStall(() => {
    const subject = { entry: revision.entry, cr: runPipeline(revision, old, world).cr, world };
    const { scope, candidates } = resolveChildren(revision, subject, { awaitsHook });
    const skips = findSkips(candidates, scope);
    for (const candidate of [...candidates.values()].flat()) {
      const isOnce = candidate.declaration.options.once || candidate.groupKind === JOB;
      if (isOnce && candidate.target && !skips.has(candidate)) made.add(candidate.target.key);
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
