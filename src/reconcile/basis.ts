// Rendering is pure, so a resync needn't repeat a pass that found nothing to do while all that it read is unchanged.
import type { Pass } from "./pass.ts";

/** What a pass goes by. Cached objects are replaced and never changed, so their identity is their version. */
export type Basis = readonly object[];

export function basisOf({ context, kind, cr, owner }: Pass): Basis {
  const children = context.cache.childWatches.filter(({ usable }) => usable)
    .map(({ informer }) => [informer, ...informer.store.indexed(owner.hash)]);
  return ([context, kind, cr] as object[]).concat(...children);
}

export function isSameBasis(a: Basis | undefined, b: Basis): boolean {
  return a?.length === b.length && a.every((part, index) => part === b[index]);
}

/** Whether a pass that began on `basis` and didn't fail would do nothing if it were run again on the same. */
export function isRepeatable(pass: Pass, basis: Basis): boolean {
  const { context: { hooks, cache }, memory, key } = pass;
  const dependsOnTime = pass.requeueAfterMs !== undefined || !!memory.fights?.size;
  const looksFurther = pass.looksFurther || !!hooks || cache.hasReader(key) || !!pass.cr.metadata.deletionTimestamp;
  return !dependsOnTime && !looksFurther && isSameBasis(basis, basisOf(pass));
}
