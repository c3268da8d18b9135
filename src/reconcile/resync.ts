// Rendering is pure, so a resync needn't repeat a reconcile that wrote nothing while its inputs are the same.
import { isBuiltinGroup } from "../kube/builtin-kinds.ts";
import type { Report } from "./report.ts";
import type { Run } from "./run.ts";

/** The revision, the kind, the CR and its children. Cached objects are never changed, so identity is version. */
export type Inputs = readonly object[];

export function inputsOf({ context, writer: { kind, cr, owner } }: Run): Inputs {
  const children = context.cache.childWatches.filter(({ usable }) => usable)
    .map(({ informer }) => [informer, ...informer.store.indexed(owner.hash)]);
  return ([context, kind, cr] as object[]).concat(...children);
}

export function areSame(a: Inputs | undefined, b: Inputs): boolean {
  return a?.length === b.length && a.every((part, index) => part === b[index]);
}

/** Whether a reconcile that began on `inputs` would do nothing if it were run again on the same. */
export function isRepeatable(run: Run, report: Report, inputs: Inputs): boolean {
  const { writer, lookups, reporter, memory } = run;
  if (report.error || report.stall || writer.cr.metadata.deletionTimestamp) return false;
  const dependsOnTime = report.recheckMs !== undefined || !memory.fights.isEmpty;
  // A reload may change whether a custom child is expected to have a status.
  const dependsOnMore = writer.hasHooks || report.reads.length + lookups.reads.length > 0 || lookups.hasAsked ||
    !!report.children?.some(({ kind }) => !isBuiltinGroup(kind.resource.group));
  return !dependsOnTime && !dependsOnMore && reporter.warnings.length === 0 && areSame(inputs, inputsOf(run));
}
