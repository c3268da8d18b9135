// Tells a deletion that orphans the children from one that takes them along.
import type { KubeObject } from "../kube/objects.ts";
import { RETAIN_ANNOTATION } from "../metadata/marks.ts";
import { anchorOf, hasReference } from "../metadata/references.ts";
import { readState } from "../metadata/state.ts";
import { findOwned, type Owned } from "./owned.ts";
import { couldRefer, isAdrift, isOrphan } from "./ownership.ts";
import type { Pass } from "./pass.ts";

/** Such a child has no reference to lose, so only the CR's record shows an orphaning, whatever its state says. */
export async function hasExposedChild(pass: Pass): Promise<boolean> {
  const { owned } = await findOwned(pass);
  return owned.some(({ live }) => !couldRefer(pass, live) && !live.metadata.annotations?.[RETAIN_ANNOTATION]);
}

/** Whether the children that could refer to a deleted CR show an orphaning. Anchored ones leave that to the record. */
export async function missedOrphaning(pass: Pass, children: readonly Owned[]): Promise<boolean> {
  return children.some(({ live }) => !couldRefer(pass, live)) &&
    !children.some(({ live }) => anchorOf(pass.cr.metadata.namespace, live)) && await areOrphans(pass, children);
}

/** For the child of a deleted CR. One that doesn't refer to it goes only if something shows that it should. */
export function mayBeOrphan(pass: Pass, child: KubeObject): boolean {
  const { cr, marks, state, record } = pass;
  if (isOrphan(pass, child)) return true;
  if (hasReference(cr, child)) return false;
  const isUnservedCopy = state.origin !== undefined && readState(cr, marks).uid !== cr.metadata.uid;
  const isForeground = record.deletion === "cascade" || !!cr.metadata.finalizers?.includes("foregroundDeletion");
  return isUnservedCopy || (isAdrift(pass, child) && !isForeground);
}

/**
 * Kubernetes may have finished an orphaning before we looked, and then only the missing references tell of it. The
 * cache may not show that yet, so the server is asked about one child that still seems to have its reference.
 * `children` has none that is retained.
 */
export async function areOrphans(pass: Pass, children: readonly Owned[]): Promise<boolean> {
  const { cr, context: { client }, signal } = pass;
  // An anchored child loses its reference in a foreground deletion too.
  const referable = children.filter(({ live }) => couldRefer(pass, live) && !anchorOf(cr.metadata.namespace, live));
  const witness = referable.find(({ live }) => hasReference(cr, live));
  if (!witness) return referable.length > 0;
  if (witness.live.metadata.deletionTimestamp) return false;
  const fresh = await client.get(witness.resource, witness.live.metadata, { signal });
  return !!fresh && fresh.metadata.uid === witness.live.metadata.uid && !hasReference(cr, fresh);
}
