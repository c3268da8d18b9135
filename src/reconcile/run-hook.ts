// Calls a CR's hooks.
import { trimOwnership } from "../cache/trim.ts";
import type { HookOutput } from "../hooks/runner.ts";
import type { KubeObject } from "../kube/objects.ts";
import { protect } from "./cr/cr-writer.ts";
import { findOwned } from "./decide/owned.ts";
import { type Run, withFacts } from "./run.ts";

/** Returns nothing where there is no hook to call, as in a dry run. */
export async function runHook(run: Run, cr: KubeObject): Promise<HookOutput | undefined> {
  const { context: { hooks }, writer, memory, signal } = run;
  if (!writer.hasHooks) writer.stage({ hookChildren: undefined, hookStatus: undefined });
  if (!hooks) return undefined;
  // The CR is new, or the hook is.
  if (!writer.state.hookChildren && !writer.state.unmarked) writer.stage({ hookChildren: [] });
  await protect(writer, []);
  const output = memory.shown.hookOutput = await hooks.reconcile(cr, await childrenForHook(run), signal);
  for (const resource of output.resources ?? []) writer.mask.note((resource.manifest ?? resource) as KubeObject);
  if (output.status) writer.stage({ hookStatus: true });
  return output;
}

export async function childrenForHook(run: Run): Promise<KubeObject[]> {
  // Until they are labelled, the children that it put in other namespaces can't be told from copies.
  const { owned } = await withFacts(run, (facts) => findOwned(facts, { has: () => !!facts.state.unmarked }));
  return owned.sort((a, b) => a.key < b.key ? -1 : 1).map(({ live }) => trimOwnership(live));
}
