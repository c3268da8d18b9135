// Tells a deletion that orphans the children from one that takes them along.
import type { KubeObject } from "../../kube/objects.ts";
import { RETAIN_ANNOTATION } from "../../metadata/marks.ts";
import { anchorOf, hasReference } from "../../metadata/references.ts";
import { readState } from "../../metadata/state.ts";
import type { Owned } from "../change.ts";
import type { Facts } from "./facts.ts";
import { findOwned } from "./owned.ts";
import { couldRefer, hasOnlyAnchor, isOrphan } from "./ownership.ts";

/** Such a child has no reference to lose, so only the CR's record shows an orphaning, whatever its state says. */
export function hasExposedChild(facts: Facts): boolean {
  const { owned } = findOwned(facts);
  return owned.some(({ live }) => !couldRefer(facts, live) && !live.metadata.annotations?.[RETAIN_ANNOTATION]);
}

/** Whether the children that could refer to a deleted CR show an orphaning. Anchored ones leave that to the record. */
export function missedOrphaning(facts: Facts, children: readonly Owned[]): boolean {
  return children.some(({ live }) => !couldRefer(facts, live)) &&
    !children.some(({ live }) => anchorOf(facts.cr.metadata.namespace, live)) && areOrphans(facts, children);
}

/** For the child of a deleted CR. One that doesn't refer to it goes only if something shows that it should. */
export function mayBeOrphan(facts: Facts, child: KubeObject): boolean {
  const { cr, marks, state, record } = facts;
  if (isOrphan(facts, child)) return true;
  if (hasReference(cr, child)) return false;
  const isUnservedCopy = state.origin !== undefined && readState(cr, marks).uid !== cr.metadata.uid;
  const isForeground = record.deletion === "cascade" || !!cr.metadata.finalizers?.includes("foregroundDeletion");
  return isUnservedCopy || (hasOnlyAnchor(facts, child) && !isForeground);
}

/**
 * Kubernetes may have finished an orphaning before we looked, and then only the missing references tell of it. The
 * cache may not show that yet, so the server is asked about one child that still seems to have its reference.
 * `children` has none that is retained.
 */
export function areOrphans(facts: Facts, children: readonly Owned[]): boolean {
  const { cr, lookups } = facts;
  // An anchored child loses its reference in a foreground deletion too.
  const referable = children.filter(({ live }) => couldRefer(facts, live) && !anchorOf(cr.metadata.namespace, live));
  const witness = referable.find(({ live }) => hasReference(cr, live));
  if (!witness) return referable.length > 0;
  if (witness.live.metadata.deletionTimestamp) return false;
  const fresh = lookups.get(witness.resource, witness.live.metadata);
  return !!fresh && fresh.metadata.uid === witness.live.metadata.uid && !hasReference(cr, fresh);
}
