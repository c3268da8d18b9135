// Calls a CR's hooks.
import { whenLoaded } from "../cache/not-loaded.ts";
import { trimOwnership } from "../cache/trim.ts";
import { messageOf } from "../common/errors.ts";
import type { HookView } from "../hooks/client.ts";
import type { KubeObject } from "../kube/objects.ts";
import { crossForHook, readForHook, unknownCross } from "../render/hook-view.ts";
import type { HookAnswer } from "../render/pipeline.ts";
import { type Read, recordingReads } from "../render/reads.ts";
import type { World } from "../render/world.ts";
import { protect } from "./cr/cr-writer.ts";
import { findOwned } from "./decide/owned.ts";
import { CutShort } from "./render-meter.ts";
import { type Run, withFacts } from "./run.ts";

/** Returns nothing where there is no hook to call, as in a dry run. */
export async function runHook(run: Run, cr: KubeObject): Promise<HookAnswer | undefined> {
  const { context: { hooks }, writer, memory } = run;
  if (!writer.hasHooks) writer.stage({ hookChildren: undefined, hookStatus: undefined });
  if (!hooks) return undefined;
  // The CR is new, or the hook is.
  if (!writer.state.hookChildren && !writer.state.unmarked) writer.stage({ hookChildren: [] });
  await protect(writer, []);
  const output = memory.shown.hookOutput = await callReconcile(run, cr);
  for (const resource of output.resources ?? []) writer.mask.note((resource.manifest ?? resource) as KubeObject);
  if (output.status) writer.stage({ hookStatus: true });
  return output;
}

/** Only calls it. */
export async function callReconcile(run: Run, cr: KubeObject): Promise<HookAnswer> {
  const reads: Read[] = [];
  const { view, fault } = await viewOf(run, cr, reads);
  try {
    return { ...await run.context.hooks!.reconcile(cr, await childrenForHook(run), run.signal, view), reads };
  } catch (error) {
    // The render would end on that fault too, and it says whether a retry can help.
    throw error instanceof CutShort ? error : fault ?? error;
  }
}

export async function callFinalize(run: Run, cr: KubeObject): Promise<void> {
  const { view } = await viewOf(run, cr, []);
  await run.context.hooks!.finalize(cr, await childrenForHook(run), run.signal, view);
}

/** A `fault` in `cross` stops only a hook that reads it, since a CR is often deleted because of one. */
async function viewOf(run: Run, cr: KubeObject, reads: Read[]): Promise<{ view: HookView; fault?: unknown }> {
  const { writer: { revision }, signal } = run;
  const recorded = <T>(compute: (world: World) => T) =>
    whenLoaded(() => {
      const own: Read[] = [];
      const result = compute(recordingReads(run.world, own));
      reads.push(...own);
      return result;
    }, signal);
  const read: HookView["read"] = (query) => recorded((world) => readForHook(revision, cr, world, query));
  try {
    return { view: { cross: await recorded((world) => crossForHook(revision, cr, world)), read } };
  } catch (fault) {
    if (fault instanceof CutShort || signal.aborted) throw fault;
    return { view: { cross: unknownCross(revision, messageOf(fault)), read }, fault };
  }
}

async function childrenForHook(run: Run): Promise<KubeObject[]> {
  // Until they are labelled, the children that it put in other namespaces can't be told from copies.
  const { owned } = await withFacts(run, (facts) => findOwned(facts, { has: () => !!facts.state.unmarked }));
  return owned.sort((a, b) => a.key < b.key ? -1 : 1).map(({ live }) => trimOwnership(live));
}
