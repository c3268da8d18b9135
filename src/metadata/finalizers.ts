import type { KubeObject } from "../kube/objects.ts";
import type { Marks } from "./marks.ts";
import { readState } from "./state.ts";

/** The CR's finalizers that aren't this runtime's. */
export function foreignFinalizers(cr: KubeObject, marks: Marks, declared: readonly string[] | false): string[] {
  const ours = [marks.finalizer, ...declared || [], ...readState(cr, marks).finalizers];
  return (cr.metadata.finalizers ?? []).filter((name) => !ours.includes(name));
}

export function hasOurFinalizer(cr: KubeObject, marks: Marks, declared: readonly string[] | false): boolean {
  return foreignFinalizers(cr, marks, declared).length < (cr.metadata.finalizers?.length ?? 0);
}
