import type { KubeObject } from "../kube/objects.ts";
import type { Read } from "../render/reads.ts";
import type { Child } from "../render/child.ts";
import { isGone, isWrite, keysOf, type Result } from "./change.ts";

/** What a reconcile saw and did apart from its CR. It tells a status that answers others from one that spins. */
export interface Circumstances {
  /** Of each child by key, and of all that was read. */
  readonly versions: ReadonlyMap<string, { readonly version: string; readonly isWritten?: boolean }>;
  /** The status is rendered from before a child went, so it may have yet to notice. */
  readonly hasPruned: boolean;
}

export function circumstancesOf(
  cr: KubeObject,
  children: readonly Child[],
  reads: readonly Read[],
  results: readonly Result[],
): Circumstances {
  const written = keysOf(results, ({ change }) => isWrite(change));
  const others = reads.flatMap((read) => read.is === "objects" ? read.found : [])
    .filter(({ metadata }) => metadata.uid !== cr.metadata.uid);
  const versions = new Map(
    children.map((
      { key, live },
    ) => [key, { version: live?.metadata.resourceVersion ?? "", isWritten: written.has(key) }]),
  );
  versions.set("read", { version: others.map(({ metadata }) => metadata.resourceVersion).join(), isWritten: false });
  return { versions, hasPruned: results.some(isGone) };
}
